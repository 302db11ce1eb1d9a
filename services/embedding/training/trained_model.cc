#include "services/embedding/training/trained_model.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/checkpoints/safetensors.h"
#include "common/data/chunks.h"
#include "common/errors/wording.h"

namespace likeness::embedding {
namespace {

// The text has been read as a Config, so it is an object of bounded depth.
std::string WithClasses(const std::string& text, const std::vector<std::string>& classes) {
  nlohmann::json config = nlohmann::json::parse(text);
  for (const char* key : {"id2label", "label2id", "num_labels", "label_descriptions"}) {
    config.erase(key);
  }
  if (config.contains("architecture")) {
    config["num_classes"] = classes.size();
    config["label_names"] = classes;
    if (config.contains("model_args") && config["model_args"].is_object()) {
      config["model_args"].erase("num_classes");
    }
  } else if (config.contains("model_type")) {
    for (size_t row = 0; row < classes.size(); ++row) {
      config["id2label"][std::to_string(row)] = classes[row];
      config["label2id"][classes[row]] = row;
    }
    config.erase("architectures");  // It may name a class that has no head.
    for (const char* key : {"dtype", "torch_dtype"}) {
      if (config.contains(key)) config[key] = "float32";
    }
  }
  return config.dump(2) + "\n";
}

}  // namespace

absl::StatusOr<v1::Model> StoreTrainedModel(const v1::FineTuneRequest& request,
                                            const Blueprint& blueprint, const Tensors& tensors,
                                            const std::vector<std::string>& classes,
                                            Context& context) {
  const v1::Input& start = request.model();
  const v1::Model& original = start.value().model();
  v1::Model model;
  model.set_source(absl::StrCat(kFineTuned, request.untrained() ? "randomly initialised " : "",
                                original.source().empty() ? start.label() : original.source()));
  model.set_architecture(original.architecture());
  model.set_licence(original.licence());
  for (const v1::File& file : original.files()) {
    if (file.path() == blueprint.config_name) {
      ASSIGN_OR_RETURN(const std::string text, ReadFile(file, context));
      ASSIGN_OR_RETURN(*model.add_files(),
                       WriteFile(file.path(), WithClasses(text, classes), context));
    } else if (file.path().ends_with("processor_config.json")) {
      *model.add_files() = file;
    }
  }
  ASSIGN_OR_RETURN(*model.add_files(), WriteSafetensors("model.safetensors", tensors, context));
  return model;
}

absl::Status CheckSameClasses(const v1::FineTuneRequest& request, const Blueprint& blueprint,
                              const std::vector<std::string>& classes, Context& context) {
  const v1::Model& model = request.model().value().model();
  const auto config = std::ranges::find(model.files(), blueprint.config_name, &v1::File::path);
  if (!model.source().starts_with(kFineTuned) || config == model.files().end()) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::string text, ReadFile(*config, context));
  if (nlohmann::json::parse(text) == nlohmann::json::parse(WithClasses(text, classes))) {
    return absl::OkStatus();
  }
  return BadInput("The model's own head was trained on other classes than ", QuotedList(classes),
                  ". Give the same, or leave out `keep_head` for a new one.");
}

}  // namespace likeness::embedding
