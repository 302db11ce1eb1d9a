#include "common/models/file_choice.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/data/json.h"
#include "common/errors/wording.h"
#include "common/models/mapper_record.h"

namespace likeness {
namespace {

using Json = nlohmann::json;
using Paths = std::vector<std::string>;

constexpr size_t kMostShards = 1000;
constexpr size_t kMostModules = 16;
constexpr char kConfig[] = "config.json";
constexpr char kOpenClipConfig[] = "open_clip_config.json";
constexpr char kModules[] = "modules.json";

// The endings of weights that stand alone under a name of their own, by preference.
constexpr std::string_view kReadEndings[] = {".safetensors", ".pt",  ".pth", ".pth.tar",
                                             ".ckpt",        ".bin", ".onnx"};
constexpr std::string_view kUnreadEndings[] = {".h5", ".msgpack", ".ot", ".pickle", ".pkl"};
// What the Trainer of transformers saves beside the weights.
constexpr std::string_view kTrainingState[] = {"optimizer.", "rng_state", "scaler.", "scheduler.",
                                               "training_args."};

// It becomes a part of a URL, and of a path in the cache.
bool IsPlainName(std::string_view name) {
  return !name.empty() && name.size() < 200 && name[0] != '.' &&
         std::ranges::all_of(
             name,
             [](char c) { return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-'; });
}

bool EndsWithAny(std::string_view path, std::span<const std::string_view> endings) {
  return std::ranges::any_of(endings,
                             [&](auto end) { return absl::EndsWithIgnoreCase(path, end); });
}

std::string TextAt(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

class Chooser {
 public:
  Chooser(ModelFolder& folder, bool with_weights) : folder_(folder), with_weights_(with_weights) {}

  absl::StatusOr<ChosenFiles> Choose() {
    ASSIGN_OR_RETURN(std::string configuration, ChooseConfiguration());
    if (with_weights_) RETURN_IF_ERROR(ChooseWeights(configuration));
    if (with_weights_ && chosen_.type.name == kMapperArchitecture) {
      RETURN_IF_ERROR(TakeFirst({kTrainingStateFile}, chosen_.weights).status());
    }
    if (!configuration.empty()) {
      chosen_.descriptions.push_back(configuration);
    }
    RETURN_IF_ERROR(ChooseDescriptions());
    return std::move(chosen_);
  }

 private:
  // Adds the first of `paths` that is there, and returns it.
  absl::StatusOr<std::string> TakeFirst(const Paths& paths, Paths& taken) {
    for (const std::string& path : paths) {
      ASSIGN_OR_RETURN(const bool present, folder_.Has(path));
      if (!present) continue;
      if (!chosen_.Contains(path)) taken.push_back(path);
      return path;
    }
    return "";
  }

  absl::Status TakeEach(const Paths& paths) {
    for (const std::string& path : paths) {
      RETURN_IF_ERROR(TakeFirst({path}, chosen_.descriptions).status());
    }
    return absl::OkStatus();
  }

  // `lister` is the file that names them.
  absl::Status TakeNeeded(const Paths& paths, std::string_view lister, Paths& taken) {
    ASSIGN_OR_RETURN(const std::string found, TakeFirst(paths, taken));
    if (!found.empty()) return absl::OkStatus();
    return BadInput("It has no ", paths[0], ", which ", lister,
                    " calls for. Copy the whole folder again.");
  }

  absl::StatusOr<Json> ReadJson(const std::string& path) {
    ASSIGN_OR_RETURN(const std::string text, folder_.Read(path));
    return ParseJson(text);
  }

  // Empty if there is none.
  absl::StatusOr<std::string> ChooseConfiguration() {
    ASSIGN_OR_RETURN(const bool has_config, folder_.Has(kConfig));
    if (has_config) {
      ASSIGN_OR_RETURN(const std::string text, folder_.Read(kConfig));
      chosen_.type = TypeIn(text);
      // timm's form of a CLIP has no text tower, and open_clip's beside it has both.
      if (!chosen_.type.is_variant || !absl::StrContains(chosen_.type.name, "clip")) return kConfig;
    }
    ASSIGN_OR_RETURN(const bool has_open_clip, folder_.Has(kOpenClipConfig));
    if (!has_open_clip) return has_config ? kConfig : "";
    chosen_.type = {"open_clip"};
    return kOpenClipConfig;
  }

  // Weights of another layout bring their own configuration.
  absl::Status ChooseWeights(std::string& configuration) {
    Paths names = {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
                   "pytorch_model.bin.index.json"};
    if (chosen_.type.name == "clip") {
      names.insert(names.begin() + 2, "open_clip_model.safetensors");
    } else if (configuration == kOpenClipConfig) {
      names.insert(names.begin(), {"open_clip_model.safetensors", "open_clip_pytorch_model.bin"});
    }
    ASSIGN_OR_RETURN(const std::string found, TakeFirst(names, chosen_.weights));
    if (found.empty()) return ChooseLoneWeights();
    if (found.starts_with("open_clip") != (configuration == kOpenClipConfig)) {
      const char* other = found.starts_with("open_clip") ? kOpenClipConfig : kConfig;
      ASSIGN_OR_RETURN(const bool has_other, folder_.Has(other));
      if (has_other) {
        configuration = other;
        ASSIGN_OR_RETURN(const std::string text, folder_.Read(other));
        chosen_.type = TypeIn(text);
      }
    }
    return found.ends_with(".json") ? TakeShards(found) : absl::OkStatus();
  }

  absl::Status TakeShards(const std::string& index_name) {
    ASSIGN_OR_RETURN(const Json index, ReadJson(index_name));
    const auto places = index.find("weight_map");
    if (places == index.end() || !places->is_object() || places->empty()) {
      return BadInput(index_name, " has no \"weight_map\". Is it truncated?");
    }
    std::set<std::string> shards;
    for (const Json& place : *places) {
      const std::string shard = place.is_string() ? place.get<std::string>() : "";
      if (!IsPlainName(shard) || !LooksLikeWeights(shard)) {
        return BadInput(index_name, " names ", Quoted(shard), ", which is no shard beside it.");
      }
      shards.insert(shard);
    }
    if (shards.size() > kMostShards) {
      return BadInput(index_name, " names more than ", kMostShards, " shards.");
    }
    for (const std::string& shard : shards) {
      RETURN_IF_ERROR(TakeNeeded({shard}, index_name, chosen_.weights));
    }
    return absl::OkStatus();
  }

  absl::Status ChooseLoneWeights() {
    Paths beside = folder_.Listed();
    const Paths mtcnn = {"onet.pt", "pnet.pt", "rnet.pt"};
    if (std::ranges::find_first_of(beside, mtcnn) != beside.end()) {
      chosen_.architecture = "mtcnn";
      for (const std::string& net : mtcnn) {
        RETURN_IF_ERROR(TakeNeeded({net}, "MTCNN", chosen_.weights));
      }
      return absl::OkStatus();
    }
    const bool is_one_file = beside.size() == 1;
    std::erase_if(beside, [](const std::string& path) {
      const auto starts = [&](std::string_view start) { return path.starts_with(start); };
      return absl::StrContains(path, '/') || path.starts_with('.') ||
             std::ranges::any_of(kTrainingState, starts);
    });
    // Safetensors, then PyTorch's own files under any ending, then ONNX.
    const std::span<const std::string_view> all(kReadEndings);
    for (const auto endings : {all.subspan(0, 1), all.subspan(1, all.size() - 2), all.last(1)}) {
      std::ranges::copy_if(beside, std::back_inserter(chosen_.weights),
                           [&](const std::string& path) { return EndsWithAny(path, endings); });
      if (!chosen_.weights.empty()) break;
    }
    if (chosen_.weights.size() > 1) {
      return BadInput("It holds several sets of weights: ", QuotedList(chosen_.weights),
                      ". Give one of them, or a folder with only one.");
    }
    if (chosen_.weights.empty() && is_one_file && !beside.empty() &&
        !beside[0].ends_with(".json")) {
      chosen_.weights = beside;  // Its content will tell.
    } else if (chosen_.weights.empty() && !chosen_.type.is_variant) {
      RETURN_IF_ERROR(TakeFirst({"model.onnx", "onnx/model.onnx"}, chosen_.weights).status());
    }
    if (!chosen_.weights.empty() && absl::EndsWithIgnoreCase(chosen_.weights[0], ".onnx")) {
      chosen_.architecture = "onnx";
    }
    return absl::OkStatus();
  }

  absl::Status ChooseDescriptions() {
    if (!chosen_.architecture.empty()) chosen_.type = {chosen_.architecture, true};
    // A hub is asked only for the files that this kind of network can have.
    const bool listed = !folder_.Listed().empty();
    const absl::StatusOr<const Family*> family = FindFamily(chosen_.type);
    const bool has_processor = chosen_.architecture == "onnx" ||
                               (!chosen_.type.is_variant && chosen_.type.name != "open_clip");
    if (listed || (family.ok() && (*family)->takes_images && has_processor)) {
      RETURN_IF_ERROR(
          TakeFirst({"preprocessor_config.json", "processor_config.json"}, chosen_.descriptions)
              .status());
    }
    if (!listed && !(family.ok() && (*family)->takes_texts)) return absl::OkStatus();
    RETURN_IF_ERROR(TakeEach({"tokenizer.json", "tokenizer_config.json"}));
    // CLIP has its own way from tokens to one vector.
    if (!listed && absl::StrContains(chosen_.type.name, "clip")) return absl::OkStatus();
    RETURN_IF_ERROR(TakeEach({kModules}));
    return chosen_.Contains(kModules) ? TakeModules() : absl::OkStatus();
  }

  // The steps of a sentence-transformers model keep their files in subfolders.
  absl::Status TakeModules() {
    RETURN_IF_ERROR(TakeEach({"sentence_bert_config.json", "config_sentence_transformers.json"}));
    ASSIGN_OR_RETURN(const Json modules, ReadJson(kModules));
    if (!modules.is_array() || modules.size() > kMostModules) {
      return BadInput(kModules, " is not a list of up to ", kMostModules,
                      " modules. Is it truncated?");
    }
    for (const Json& module : modules) {
      const std::string path = TextAt(module, "path"), type = TextAt(module, "type");
      if (path.empty()) continue;
      if (!IsPlainName(path)) {
        return BadInput(kModules, " names ", Quoted(path), ", which is no folder beside it.");
      }
      const bool dense = type.ends_with(".Dense");
      if (dense || type.ends_with(".Pooling")) {
        RETURN_IF_ERROR(TakeNeeded({path + "/config.json"}, kModules, chosen_.descriptions));
      } else if (!type.ends_with(".Normalize") || !folder_.Listed().empty()) {
        RETURN_IF_ERROR(TakeEach({path + "/config.json"}));
      }
      if (dense && !chosen_.weights.empty()) {
        RETURN_IF_ERROR(TakeNeeded({path + "/model.safetensors", path + "/pytorch_model.bin"},
                                   kModules, chosen_.weights));
      }
    }
    return absl::OkStatus();
  }

  ModelFolder& folder_;
  const bool with_weights_;
  ChosenFiles chosen_;
};

}  // namespace

absl::StatusOr<bool> ListedFolder::Has(const std::string& path) {
  return std::ranges::count(paths_, path) > 0;
}

bool ChosenFiles::Contains(std::string_view path) const {
  return std::ranges::count(descriptions, path) + std::ranges::count(weights, path) > 0;
}

absl::StatusOr<ChosenFiles> ChooseModelFiles(ModelFolder& folder, bool with_weights) {
  return Chooser(folder, with_weights).Choose();
}

bool LooksLikeWeights(std::string_view path) {
  return EndsWithAny(path, kReadEndings) || EndsWithAny(path, kUnreadEndings);
}

}  // namespace likeness
