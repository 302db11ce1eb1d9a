#include "services/embedding/analyses/models.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_join.h"
#include "common/checkpoints/face_checkpoints.h"
#include "common/checkpoints/processors.h"
#include "common/data/chunks.h"
#include "common/data/table.h"
#include "common/data/table_builder.h"
#include "common/errors/wording.h"
#include "common/models/aliases.h"
#include "common/models/families.h"
#include "common/models/mapper_record.h"
#include "services/embedding/faces/detector.h"
#include "services/embedding/networks/load.h"
#include "services/embedding/networks/presets.h"

namespace likeness::embedding {
namespace {

constexpr size_t kLongestLicence = 200;

using Outlines = std::map<Modality, Network::Outline>;

bool IsPixelModel(const v1::Model& model) {
  return model.source() == kPixelModel && model.files().empty();
}

using Build = absl::FunctionRef<absl::StatusOr<std::shared_ptr<const Network>>(Modality)>;

// Builds each of the model's networks, one at a time. MTCNN has none.
absl::StatusOr<Outlines> OutlinesOf(const v1::Model& model, Build build, Context& context) {
  Outlines outlines;
  if (IsPixelModel(model)) {
    outlines[Modality::kImages] = MakePixelModel({224, 224})->outline();
  } else if (model.architecture() != "mtcnn") {
    for (const Modality modality : ModalitiesOf(model, context)) {
      ASSIGN_OR_RETURN(const std::shared_ptr<const Network> network, build(modality));
      outlines[modality] = network->outline();
    }
  }
  return outlines;
}

absl::Status AboutModel(const v1::Input& input, const absl::Status& status) {
  const std::string& source = input.value().model().source();
  return AtField("model",
                 Within("Model " + Quoted(source.empty() ? input.label() : source), status));
}

// How each of the networks takes its stimuli.
std::string Preparation(const Outlines& outlines) {
  std::vector<std::string> sentences;
  for (const auto& [modality, outline] : outlines) {
    sentences.push_back(modality == Modality::kImages
                            ? absl::StrCat("Images are ", Describe(outline.preprocessing), ".")
                            : absl::StrCat("Texts are ", outline.reading.description, "."));
  }
  return absl::StrJoin(sentences, " ");
}

// A checkpoint that has lost its head loads like one that never had any. CLIP never has.
std::string AbsentHead(const Outlines& outlines) {
  if (!outlines.contains(Modality::kImages)) return "";
  const Network::Outline& outline = outlines.at(Modality::kImages);
  if (outline.head_tensor.empty() || outline.architecture == "CLIP" ||
      std::ranges::count(outline.layers, outline.head_layer, &Layer::name) > 0) {
    return "";
  }
  return absl::StrCat(" Its weights have no classifier, so it has no layer ",
                      Quoted(outline.head_layer), ".");
}

v1::Result AsResult(const v1::Model& model, std::string_view architecture) {
  v1::Result result;
  v1::Output& output = *result.add_outputs();
  output.set_title("Model");
  *output.mutable_data()->mutable_model() = model;
  result.set_methods(absl::StrCat("The weights of ", model.source(), " (", architecture,
                                  model.revision().empty() ? "" : ", revision " + model.revision(),
                                  model.licence().empty() ? "" : ", licence " + model.licence(),
                                  ") were checked against their architecture."));
  return result;
}

absl::StatusOr<v1::Result> CheckedGenerator(const v1::Input& input, const v1::Model& model,
                                            Context& context) {
  const absl::StatusOr<FaceCheckpoint> checkpoint = CheckFaceCheckpoint(model, context);
  RETURN_IF_ERROR(AboutModel(input, checkpoint.status()));
  v1::Result result = AsResult(model, checkpoint->architecture);
  result.set_finding(checkpoint->finding);
  result.mutable_notes()->Add(checkpoint->notes.begin(), checkpoint->notes.end());
  return result;
}

absl::StatusOr<v1::Result> CheckedMapper(const v1::Input& input, const v1::Model& model,
                                         Context& context) {
  RETURN_IF_ERROR(AtField("model", ReadMapperRecord(input, context).status()));
  v1::Result result = AsResult(model, kMapperArchitecture);
  result.set_finding("It is a face mapper.");
  result.set_methods("The mapper's record was checked. Its weights are checked when it is used.");
  return result;
}

// Gives the model as a result, if all of its weights are fit to run.
absl::StatusOr<v1::Result> Checked(const v1::Input& input, const v1::Model& model,
                                   ModelCache& models, Context& context) {
  if (!IsPixelModel(model)) RETURN_IF_ERROR(AboutModel(input, RequireWeights(model)));
  if (IsGenerator(model)) return CheckedGenerator(input, model, context);
  if (model.architecture() == kMapperArchitecture) return CheckedMapper(input, model, context);
  if (model.architecture() == "mtcnn") {
    RETURN_IF_ERROR(AboutModel(input, FaceDetector::Load(model, context).status()));
  }
  const auto build = [&](Modality modality) { return models.Get(model, {modality}, context); };
  const absl::StatusOr<Outlines> outlines = OutlinesOf(model, build, context);
  RETURN_IF_ERROR(AboutModel(input, outlines.status()));
  const std::string architecture =
      outlines->empty() ? "MTCNN" : outlines->begin()->second.architecture;
  v1::Result result = AsResult(model, architecture);
  result.set_finding(absl::StrCat("It loads as ", architecture, ".", AbsentHead(*outlines),
                                  outlines->empty() ? "" : " ", Preparation(*outlines)));
  return result;
}

absl::StatusOr<std::string> ThreeNumbers(const google::protobuf::RepeatedField<double>& numbers,
                                         std::string_view field, bool positive) {
  const auto is_fit = [&](double number) {
    return std::abs(number) <= 1 && (number > 0 || !positive);
  };
  if ((numbers.size() != 1 && numbers.size() != 3) || !std::ranges::all_of(numbers, is_fit)) {
    return AtField(field, BadInput(field, " must be three numbers, or one for all, ",
                                   positive ? "above 0 and " : "",
                                   "at most 1. Divide levels from 0 to 255 by 255."));
  }
  const auto at = [&](int channel) { return FormatNumber(numbers[channel % numbers.size()]); };
  return absl::StrCat("[", at(0), ", ", at(1), ", ", at(2), "]");
}

// The text of an image processor that transformers reads too. Empty if the request states none.
absl::StatusOr<std::string> OwnPreprocessing(const v1::AddModelRequest& request) {
  const int stated = request.has_size() + !request.mean().empty() + !request.deviation().empty();
  if (stated == 0 && !request.has_resize() && !request.stretch() && request.interpolation() == 0) {
    return "";
  }
  if (stated < 3) {
    return BadInput(
        "A preprocessing of your own needs all of `size`, `mean` and `std`, as the "
        "network had them in training.");
  }
  const int resize = request.has_resize() ? request.resize() : request.size();
  if (resize < request.size()) {
    return AtField("resize",
                   BadInput("resize must be at least the size of the crop, ", request.size(), "."));
  }
  ASSIGN_OR_RETURN(const std::string mean, ThreeNumbers(request.mean(), "mean", false));
  ASSIGN_OR_RETURN(const std::string deviation,
                   ThreeNumbers(request.deviation(), "deviation", true));
  const int pillow_filter = request.interpolation() == v1::INTERPOLATION_LANCZOS   ? 1
                            : request.interpolation() == v1::INTERPOLATION_BICUBIC ? 3
                                                                                   : 2;
  const auto square = [](int side) {
    return absl::StrCat(R"({"height": )", side, R"(, "width": )", side, "}");
  };
  return absl::StrCat(
      R"({"image_processor_type": "BitImageProcessor", ")", kAsTorchvision, R"(": true, "size": )",
      request.stretch() ? square(resize) : absl::StrCat(R"({"shortest_edge": )", resize, "}"),
      R"(, "crop_size": )", square(request.size()), R"(, "resample": )", pillow_filter,
      R"(, "image_mean": )", mean, R"(, "image_std": )", deviation, "}\n");
}

absl::Status SetProcessor(std::string_view text, v1::Model& model, Context& context) {
  const absl::StatusOr<Family> family = FamilyOf(model, context.chunks());
  if (family.ok() && (!family->takes_images || model.architecture() == "mtcnn")) {
    return BadInput("`size`, `mean` and `std` are for a network that embeds images.");
  }
  auto& files = *model.mutable_files();
  const auto is_processor = [](const v1::File& file) {
    return file.path().ends_with("processor_config.json");
  };
  files.erase(std::remove_if(files.begin(), files.end(), is_processor), files.end());
  ASSIGN_OR_RETURN(*files.Add(), WriteFile("preprocessor_config.json", text, context));
  std::ranges::sort(files, {}, &v1::File::path);
  return absl::OkStatus();
}

// True if the model's own configuration already says this, and in more detail.
bool IsConfiguredAs(const v1::Model& model, const std::string& architecture, Context& context) {
  if (!model.architecture().empty()) return false;
  const absl::StatusOr<NetworkType> type = TypeOfModel(model, context.chunks());
  if (!type.ok() || type->is_variant) return type.ok() && type->name == architecture;
  const Alias* alias = FindAlias(architecture);
  return type->name == architecture || (alias != nullptr && alias->model_type == type->name) ||
         (architecture == "clip" && type->name == "open_clip");
}

// For a model that takes the usual preprocessing of the architecture that it was given.
absl::Status CheckUsualPreprocessing(const v1::Model& model, Context& context) {
  const ModelFiles files = FilesOf(model, context);
  if (files.contains("preprocessor_config.json") || !PresetConfig(model.architecture()).ok()) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::string name, FindWeightsFile(files));
  ASSIGN_OR_RETURN(const TensorIndex tensors, ReadTensorIndex(files, name));
  return CheckMaker(model.architecture(), tensors);
}

void AddLayers(const Outlines& outlines, v1::Result& result) {
  struct Row : Layer {
    Modality modality;
    bool is_default;
  };
  std::vector<Row> rows;
  for (const auto& [modality, outline] : outlines) {
    for (const Layer& layer : outline.layers) {
      rows.push_back({layer, modality, layer.name == outline.default_layer});
    }
  }
  TableBuilder<Row> table(result, "", "Layers", rows);
  table.Texts("layer", "The layer's name, from the input onwards.", &Row::name);
  table.Texts("takes", "The stimuli that it is for.",
              [](const Row& row) { return row.modality == Modality::kImages ? "images" : "texts"; });
  table.Numbers("units", "The length of a stimulus's features.", &Row::units);
  table.Texts("kept", "When an embedding keeps it without being asked.", [](const Row& row) {
    return row.is_default ? "by default" : row.in_all ? "with all" : "if named";
  });
  table.Texts("description", "What it is.", &Row::description);
  table.listing();
}

void AddImageSize(const Preprocessing& steps, v1::Result& result) {
  TableBuilder<Preprocessing> table(result, "images", "The size of images", {&steps, 1});
  table.Numbers("resized", "The side in pixels to which a square image is resized, before any crop.",
                [](const Preprocessing& row) {
                  return std::max({row.shorter_side, row.stretched.width, row.stretched.height});
                });
}

}  // namespace

absl::StatusOr<v1::Result> PullModel(const v1::PullModelRequest& request, ModelCache& models,
                                     Context& context) {
  return Checked(request.model(), request.model().value().model(), models, context);
}

absl::StatusOr<v1::Result> AddModel(const v1::AddModelRequest& request, ModelCache& models,
                                    Context& context) {
  v1::Model model = request.model().value().model();
  if (request.licence().size() > kLongestLicence) {
    return AtField("licence", BadInput("licence may have at most ", kLongestLicence,
                                       " bytes. Give its name or its address."));
  }
  if (!request.licence().empty()) model.set_licence(request.licence());
  const std::string& architecture = request.architecture();
  const bool is_told = !architecture.empty() && !IsConfiguredAs(model, architecture, context);
  if (is_told) model.set_architecture(architecture);
  ASSIGN_OR_RETURN(const std::string processor, OwnPreprocessing(request));
  if (!processor.empty()) RETURN_IF_ERROR(SetProcessor(processor, model, context));
  ASSIGN_OR_RETURN(v1::Result result, Checked(request.model(), model, models, context));
  if (is_told)
    RETURN_IF_ERROR(AboutModel(request.model(), CheckUsualPreprocessing(model, context)));
  if (const v1::File* own = ConfigurationOf(model);
      is_told && own != nullptr && PresetConfig(architecture).ok()) {
    result.add_notes(absl::StrCat("Its ", own->path(), " is not read, since ", Quoted(architecture),
                                  " takes its place. To follow it, name no architecture."));
  }
  // The two generations of weights have the same tensors, so only the user can tell them apart.
  if (processor.empty() && PresetConfig(model.architecture() + "-v2").ok()) {
    result.add_notes(
        absl::StrCat("torchvision's IMAGENET1K_V2 weights, which are its DEFAULT, are "
                     "meant for images resized to 232. Add those as ",
                     model.architecture(), "-v2."));
  }
  return result;
}

absl::StatusOr<v1::Result> ListLayers(const v1::ListLayersRequest& request, Context& context) {
  const v1::Model& model = request.model().value().model();
  const auto build = [&](Modality modality) {
    LoadOptions options{.modality = modality, .outline_only = true};
    if (!HasWeights(model)) options.untrained_seed = 0;
    return LoadNetwork(model, options, context);
  };
  const absl::StatusOr<Outlines> outlines = OutlinesOf(model, build, context);
  RETURN_IF_ERROR(AboutModel(request.model(), outlines.status()));
  v1::Result result;
  AddLayers(*outlines, result);
  if (outlines->contains(Modality::kImages)) {
    AddImageSize(outlines->at(Modality::kImages).preprocessing, result);
  }
  result.set_methods(absl::StrCat("The layers are those of ", model.source(), "."));
  if (IsPixelModel(model)) {
    result.add_notes("The pixel model has three units for each pixel; these are for 224 × 224.");
    return result;
  }
  result.set_finding(outlines->empty() ? "MTCNN finds faces, and has no layers to embed."
                                       : Preparation(*outlines));
  if (const Alias* alias = FindAlias(model.source()); !HasWeights(model)) {
    result.add_notes(
        alias != nullptr && !alias->on_hub()
            ? HowToAdd(*alias)
            : "Its weights are not stored, so a head that only they show is left out.");
  }
  return result;
}

}  // namespace likeness::embedding
