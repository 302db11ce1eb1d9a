#include <utility>

#include "common/errors/wording.h"
#include "services/embedding/checkpoints/processors.h"
#include "services/embedding/networks/architecture.h"

namespace likeness::embedding {
namespace {

struct Architecture {
  std::string_view model_type;       // In transformers.
  std::string_view usual_processor;  // In transformers.
  std::string_view timm_family;      // A part of the names of its variants in timm.
  absl::StatusOr<std::unique_ptr<Network>> (*load)(Checkpoint&, Context&);
};

constexpr Architecture kArchitectures[] = {
    {"resnet", "ConvNextImageProcessor", "resnet", LoadResNet},
    {"vit", "ViTImageProcessor", "vit_", LoadVisionTransformer},
    {"dinov2", "BitImageProcessor", "_dinov2", LoadVisionTransformer},
};

absl::StatusOr<const ByteSource*> FindFile(const ModelFiles& files, const std::string& name) {
  if (files.contains(name)) return &files.at(name);
  return BadInput("It has no ", name, ". A model's folder holds config.json, model.safetensors ",
                  "and, unless it is timm's, preprocessor_config.json.");
}

absl::StatusOr<Config> ReadConfig(const ModelFiles& files, const std::string& name) {
  ASSIGN_OR_RETURN(const ByteSource* file, FindFile(files, name));
  if (file->size > Config::kMostBytes) {
    return BadInput(name, " is larger than ", HumanBytes(Config::kMostBytes), ".");
  }
  std::string json(file->size, '\0');
  RETURN_IF_ERROR(file->read(0, json));
  return Config::Parse(name, json);
}

absl::StatusOr<const Architecture*> FindArchitecture(const std::string& type, bool from_timm) {
  std::vector<std::string> known;
  for (const Architecture& each : kArchitectures) {
    if (from_timm ? type.find(each.timm_family) != type.npos : type == each.model_type)
      return &each;
    known.emplace_back(each.model_type);
  }
  return BadInput("config.json: The architecture is ", Quoted(type),
                  ", and Likeness implements only ", QuotedList(known), ".");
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

}  // namespace

absl::StatusOr<Affine> ReadAffine(Weights& weights, const std::string& name,
                                  at::IntArrayRef shape) {
  Affine affine;
  ASSIGN_OR_RETURN(affine.weight, weights.Read(name + ".weight", shape));
  ASSIGN_OR_RETURN(affine.bias, weights.Read(name + ".bias", {shape[0]}));
  return affine;
}

absl::Status LoadInParallel(int64_t count, absl::FunctionRef<absl::Status(int64_t)> load,
                            Context& context) {
  context.BeginStage("Loading the model", count);
  return context.ParallelFor(count, [&](int64_t index, int) {
    KeepWorkOnThisThread();
    context.Advance();
    return load(index);
  });
}

absl::StatusOr<std::unique_ptr<Network>> LoadNetwork(const ModelFiles& files, Context& context) {
  ASSIGN_OR_RETURN(Config config, ReadConfig(files, "config.json"));
  const bool from_timm = config.Has("architecture");
  const std::string type = config.Text(from_timm ? "architecture" : "model_type", "");
  ASSIGN_OR_RETURN(const Architecture* architecture, FindArchitecture(type, from_timm));
  const char* channels = from_timm ? "model_args.in_chans" : "num_channels";
  config.Require(config.Count(channels, 3, kMostChannels) == 3, channels, "must be 3");
  IgnoreDescriptions(config);

  Preprocessing preprocessing;
  if (from_timm) {
    ASSIGN_OR_RETURN(preprocessing, ReadTimmTransform(config));
  } else {
    ASSIGN_OR_RETURN(Config processor, ReadConfig(files, "preprocessor_config.json"));
    ASSIGN_OR_RETURN(preprocessing, ReadImageProcessor(processor, architecture->usual_processor));
  }

  ASSIGN_OR_RETURN(const ByteSource* file, FindFile(files, "model.safetensors"));
  absl::StatusOr<TensorIndex> index = ReadSafetensorsIndex(*file);
  RETURN_IF_ERROR(Within("model.safetensors", index.status()));
  Weights weights(*file, *std::move(index));
  RETURN_IF_ERROR(context.RequireMemory(weights.Bytes(), "It"));

  KeepWorkOnThisThread();
  Checkpoint checkpoint{from_timm, type, config, weights, preprocessing};
  ASSIGN_OR_RETURN(std::unique_ptr<Network> network, architecture->load(checkpoint, context));
  RETURN_IF_ERROR(weights.CheckAllRead());
  return network;
}

}  // namespace likeness::embedding
