#include "services/embedding/analyses/models.h"

#include <algorithm>

#include "common/checkpoints/face_checkpoints.h"
#include "common/errors/wording.h"
#include "common/models/aliases.h"
#include "common/models/families.h"
#include "common/models/mapper_record.h"
#include "common/models/weights_to_run.h"
#include "services/embedding/analyses/outlines.h"
#include "services/embedding/analyses/own_preprocessing.h"
#include "services/embedding/faces/detector.h"
#include "services/embedding/networks/load.h"
#include "services/embedding/networks/presets.h"

namespace likeness::embedding {
namespace {

constexpr size_t kLongestLicence = 200;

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
  if (!IsPixelModel(model)) RETURN_IF_ERROR(AboutModel(input, RequireWeightsToRun(model, context)));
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
  ASSIGN_OR_RETURN(const bool has_own_preprocessing, SetOwnPreprocessing(request, model, context));
  ASSIGN_OR_RETURN(v1::Result result, Checked(request.model(), model, models, context));
  if (is_told)
    RETURN_IF_ERROR(AboutModel(request.model(), CheckUsualPreprocessing(model, context)));
  if (const v1::File* own = ConfigurationOf(model);
      is_told && own != nullptr && PresetConfig(architecture).ok()) {
    result.add_notes(absl::StrCat("Its ", own->path(), " is not read, since ", Quoted(architecture),
                                  " takes its place. To follow it, name no architecture."));
  }
  // The two generations of weights have the same tensors, so only the user can tell them apart.
  if (!has_own_preprocessing && PresetConfig(model.architecture() + "-v2").ok()) {
    result.add_notes(
        absl::StrCat("torchvision's IMAGENET1K_V2 weights, which are its DEFAULT, are "
                     "meant for images resized to 232. Add those as ",
                     model.architecture(), "-v2."));
  }
  return result;
}

}  // namespace likeness::embedding
