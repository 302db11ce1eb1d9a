#include "common/models/families.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "common/data/json.h"
#include "common/errors/wording.h"

namespace likeness {
namespace {

constexpr std::string_view kVit = "embeddings, block1…, tokens, mean, cls";
constexpr std::string_view kClip = "block1…, embedding";
constexpr std::string_view kText = "block0…, mean, embedding";

// A variant belongs to the first family whose mark it has.
constexpr Family kFamilies[] = {
    {"alexnet", "alexnet", true, false, "conv1…conv5, fc6…fc8"},
    {"vgg", "vgg", true, false, "conv1_1…, fc6…fc8"},
    {"resnet", "resnet", true, false, "stem, stage1…, pool, logits"},
    {"resmem", "resmem", true, false, "conv1…conv5, fc6…fc11, memorability"},
    {"dinov2", "_dinov2", true, false, kVit},
    {"clip", "", true, true, kClip},
    {"open_clip", "clip_vit_", true, true, kClip},
    {"vit", "vit_", true, false, kVit},
    {"clip_vision_model", "", true, false, kClip},
    {"clip_text_model", "", false, true, kClip},
    {"bert", "", false, true, kText},
    {"distilbert", "", false, true, kText},
    {"roberta", "", false, true, kText},
    {"mpnet", "", false, true, kText},
    {"gpt2", "", false, true, kText},
    {"gpt_neo", "", false, true, kText},
    {"onnx", "onnx", true, true, "its outputs"},
    {"mtcnn", "mtcnn", true, false, "none: it finds faces"},
    {"stylegan2", "stylegan2", false, false, "none: it draws faces"},
    {"e4e", "e4e", false, false, "none: it turns faces into latents, and back"},
    {"face-mapper", "face-mapper", false, false, "none: it turns features into latents"},
};

}  // namespace

absl::StatusOr<const Family*> FindFamily(const NetworkType& type) {
  std::vector<std::string> known;
  for (const Family& family : kFamilies) {
    const std::string_view mark = family.variant_mark;
    const bool marked = !mark.empty() && type.name.find(mark) != std::string::npos;
    if (type.is_variant ? marked : type.name == family.model_type) return &family;
    known.emplace_back(family.model_type);
  }
  return BadInput("config.json: The architecture is ", Quoted(type.name),
                  ", and Likeness implements only ", QuotedList(known, known.size()), ".");
}

NetworkType TypeIn(std::string_view configuration) {
  const auto options = ParseJson(configuration);
  if (options.contains("model_cfg")) return {"open_clip"};
  const bool from_timm = options.contains("architecture");
  const auto name = options.find(from_timm ? "architecture" : "model_type");
  if (name == options.end() || !name->is_string()) return {};
  return {name->get<std::string>(), from_timm};
}

const v1::File* ConfigurationOf(const v1::Model& model) {
  for (const std::string_view name : {"open_clip_config.json", "config.json"}) {
    const auto file = std::ranges::find(model.files(), name, &v1::File::path);
    if (file != model.files().end()) return &*file;
  }
  return nullptr;
}

absl::StatusOr<NetworkType> TypeOfModel(const v1::Model& model, ChunkStore& chunks) {
  if (!model.architecture().empty()) return NetworkType{model.architecture(), true};
  const v1::File* file = ConfigurationOf(model);
  if (file == nullptr) return BadInput("It has no config.json.");
  const ChunkReader reader(file->chunks(), chunks);
  std::string text(std::min(reader.size(), kMostDescriptionBytes), '\0');
  RETURN_IF_ERROR(reader.Read(0, text));
  return TypeIn(text);
}

bool IsGenerator(const v1::Model& model) {
  return model.architecture() == "stylegan2" || model.architecture() == "e4e";
}

absl::StatusOr<Family> FamilyOf(const v1::Model& model, ChunkStore& chunks) {
  ASSIGN_OR_RETURN(const NetworkType type, TypeOfModel(model, chunks));
  ASSIGN_OR_RETURN(const Family* whole, FindFamily(type));
  Family family = *whole;
  if (family.takes_images && family.takes_texts) {
    const auto has = [&](std::string_view path) {
      return std::ranges::count(model.files(), path, &v1::File::path) > 0;
    };
    family.takes_texts = has("tokenizer.json");
    family.takes_images =
        type.name != "onnx" || !family.takes_texts || has("preprocessor_config.json");
  }
  return family;
}

}  // namespace likeness
