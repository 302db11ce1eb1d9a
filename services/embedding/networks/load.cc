#include <algorithm>
#include <utility>

#include "common/checkpoints/clip_layouts.h"
#include "common/checkpoints/hollow_weights.h"
#include "common/checkpoints/processors.h"
#include "common/checkpoints/untrained.h"
#include "common/errors/wording.h"
#include "common/models/aliases.h"
#include "common/models/families.h"
#include "common/models/weights_to_run.h"
#include "services/embedding/networks/architecture.h"
#include "services/embedding/networks/placed.h"
#include "services/embedding/networks/presets.h"
#include "services/embedding/onnx/load_onnx.h"

namespace likeness::embedding {
namespace {

struct Architecture {
  std::string_view model_type;       // Of its Family.
  std::string_view usual_processor;  // In transformers.
  Loader* images;
  Loader* texts;
  Initialisation untrained;
};

using enum Initialisation;

constexpr Architecture kArchitectures[] = {
    {"resnet", "ConvNextImageProcessor", LoadResNet, nullptr, kResNet},
    {"alexnet", "", LoadAlexNetOrVgg, nullptr, kPyTorch},
    {"vgg", "", LoadAlexNetOrVgg, nullptr, kVgg},
    {"resmem", "", LoadResMem, nullptr, kResMem},
    {"vit", "ViTImageProcessor", LoadVisionTransformer, nullptr, kTransformer},
    {"dinov2", "BitImageProcessor", LoadVisionTransformer, nullptr, kTransformer},
    {"clip", "CLIPImageProcessor", LoadVisionTransformer, LoadClipText, kClip},
    {"clip_vision_model", "CLIPImageProcessor", LoadVisionTransformer, nullptr, kClip},
    {"open_clip", "", LoadVisionTransformer, LoadClipText, kClip},
    {"clip_text_model", "", nullptr, LoadClipText, kClip},
    {"bert", "", nullptr, LoadBert, kTransformer},
    {"roberta", "", nullptr, LoadBert, kTransformer},
    {"distilbert", "", nullptr, LoadBert, kTransformer},
    {"mpnet", "", nullptr, LoadBert, kTransformer},
    {"gpt2", "", nullptr, LoadGpt, kGpt2},
    {"gpt_neo", "", nullptr, LoadGpt, kTransformer},
};

absl::StatusOr<const Architecture*> FindArchitecture(const std::string& type, bool from_timm) {
  ASSIGN_OR_RETURN(const Family* family, FindFamily({type, from_timm}));
  const auto* found =
      std::ranges::find(kArchitectures, family->model_type, &Architecture::model_type);
  if (found != std::end(kArchitectures)) return found;
  return BadInput("config.json: The architecture ", Quoted(type), " has no layers to embed.");
}

// Options that describe the model, its training or the form of a library's output.
void IgnoreDescriptions(Config& config) {
  config.Ignore({"architectures", "dtype", "finetuning_task", "id2label", "label2id", "num_labels",
                 "problem_type", "torch_dtype", "transformers_version"});
  config.Ignore({"label_descriptions", "label_names", "num_classes", "num_features",
                 "model_args.num_classes", "model_args.drop_rate", "model_args.drop_path_rate"});
  config.Ignore({"attention_probs_dropout_prob", "drop_path_rate", "gradient_checkpointing",
                 "hidden_dropout_prob", "initializer_range", "layerscale_value", "use_mask_token"});
  config.Ignore({"apply_layernorm", "encoder_stride", "out_features", "out_indices",
                 "output_attentions", "output_hidden_states", "reshape_hidden_states",
                 "return_dict", "stage_names"});
}

absl::StatusOr<Preprocessing> ReadPreprocessing(const Architecture& architecture, Config& config,
                                                const ModelFiles& files, bool is_preset) {
  const bool from_timm = config.Has("architecture");
  const char* channels = from_timm ? "model_args.in_chans" : "num_channels";
  config.Require(config.Count(channels, 3, kMostChannels) == 3, channels, "must be 3");
  std::optional<Preprocessing> configured;
  if (from_timm || architecture.model_type == "open_clip") {
    ASSIGN_OR_RETURN(configured, (from_timm ? ReadTimmTransform : ReadOpenClipTransform)(config));
    if (!files.contains("preprocessor_config.json")) return *configured;
  }
  ASSIGN_OR_RETURN(Config processor, ReadProcessorOptions(files));
  // timm and open_clip pay no heed to a processor beside their configuration.
  if (configured && !is_preset && !processor.Flag(kAsTorchvision, false)) return *configured;
  return ReadImageProcessor(processor, architecture.usual_processor);
}

// Puts what is read on the current device, counts it, and refuses more than the job may hold.
class MeteredWeights : public Weights {
 public:
  MeteredWeights(Weights& weights, Context& context) : weights_(weights), context_(context) {}

  int64_t bytes() const { return bytes_; }
  std::optional<std::vector<int64_t>> Shape(const std::string& name) const override {
    return weights_.Shape(name);
  }
  absl::StatusOr<at::Tensor> Read(const std::string& name, at::IntArrayRef shape) override {
    double bytes = sizeof(float);
    for (const int64_t size : shape) bytes *= size;
    RETURN_IF_ERROR(context_.RequireMemory(bytes_ + bytes, "It"));
    bytes_ += static_cast<int64_t>(bytes);
    ASSIGN_OR_RETURN(const at::Tensor tensor, weights_.Read(name, shape));
    return tensor.to(OnDevice::Current().place);
  }
  void Skip(std::string_view part) override { weights_.Skip(part); }
  absl::Status CheckAllRead() const override { return weights_.CheckAllRead(); }

 private:
  Weights& weights_;
  Context& context_;
  std::atomic<int64_t> bytes_ = 0;
};

}  // namespace

std::vector<Modality> ModalitiesOf(const v1::Model& model, Context& context) {
  const absl::StatusOr<Family> family = FamilyOf(model, context.chunks());
  if (!family.ok() || !family->takes_texts) return {Modality::kImages};
  if (!family->takes_images) return {Modality::kTexts};
  return {Modality::kImages, Modality::kTexts};
}

absl::StatusOr<Blueprint> ReadBlueprint(const v1::Model& model, const LoadOptions& options,
                                        Context& context) {
  if (!options.untrained_seed) RETURN_IF_ERROR(RequireWeightsToRun(model, context));
  ModelFiles files = FilesOf(model, context);
  if (model.architecture() == "mtcnn") {
    return BadInput("It finds faces, and has no layers to embed. See `likeness detect --help`.");
  }
  if (IsGenerator(model)) {
    return BadInput("It generates faces, and has no layers to embed. See `likeness faces --help`.");
  }
  const bool is_preset = !model.architecture().empty();
  if (!is_preset && ConfigurationOf(model) == nullptr) {
    return BadInput(
        "It has no config.json. Give the whole folder that the model was saved in, or name the "
        "architecture: `likeness models add FILE --architecture A --name NAME`.");
  }
  const std::string config_name = is_preset ? "" : ChooseLayout(files);
  ASSIGN_OR_RETURN(Config config, is_preset ? PresetConfig(model.architecture())
                                            : Config::Read(files, config_name));
  const bool from_timm = config.Has("architecture");
  const std::string type = TypeOf(config);
  ASSIGN_OR_RETURN(const Architecture* architecture, FindArchitecture(type, from_timm));
  const bool images = options.modality == Modality::kImages;
  Loader* const load = images ? architecture->images : architecture->texts;
  if (load == nullptr) {
    return BadInput(images ? kTakesOnlyTexts : "It takes images, and not texts.");
  }
  IgnoreDescriptions(config);
  if (type.find("clip") != type.npos && !from_timm) KeepClipTower(config, images);

  Preprocessing preprocessing;
  if (images) {
    ASSIGN_OR_RETURN(preprocessing, ReadPreprocessing(*architecture, config, files, is_preset));
  }

  const auto kept = std::make_shared<const ModelFiles>(std::move(files));
  const auto open_weights = [=](Context& job) -> absl::StatusOr<std::unique_ptr<Weights>> {
    if (!options.untrained_seed) return OpenWeights(*kept, Missing::kIsCounted);
    Config own = config;
    auto drawn =
        MakeUntrainedWeights(architecture->untrained, *options.untrained_seed, images, own, job);
    RETURN_IF_ERROR(own.status());
    return drawn;
  };
  const auto build = [=](Weights& stored,
                         Context& job) -> absl::StatusOr<std::unique_ptr<Network>> {
    KeepWorkOnThisThread();
    Config own = config;
    MeteredWeights metered(stored, job);
    Weights& weights = options.outline_only && !options.must_fit ? stored : metered;
    Checkpoint checkpoint{from_timm, type, own, weights, *kept, options, preprocessing};
    ASSIGN_OR_RETURN(std::unique_ptr<Network> network, load(checkpoint, job));
    RETURN_IF_ERROR(weights.CheckAllRead());
    network->HoldsAtLeast(metered.bytes());
    return std::make_unique<PlacedNetwork>(std::move(network), OnDevice::Current());
  };
  return Blueprint{config_name, open_weights, build};
}

absl::StatusOr<std::unique_ptr<Network>> LoadNetwork(const v1::Model& model,
                                                     const LoadOptions& options, Context& context) {
  KeepWorkOnThisThread();
  if (IsOnnx(model)) return LoadOnnx(FilesOf(model, context), options, context);
  ASSIGN_OR_RETURN(const Blueprint blueprint, ReadBlueprint(model, options, context));
  ASSIGN_OR_RETURN(std::unique_ptr<Weights> weights, blueprint.open_weights(context));
  if (options.outline_only) weights = std::make_unique<HollowWeights>(std::move(weights));
  const Device portable{.portable = true};
  const OnDevice scope(options.outline_only ? portable : ProcessDevice());
  return blueprint.build(*weights, context);
}

}  // namespace likeness::embedding
