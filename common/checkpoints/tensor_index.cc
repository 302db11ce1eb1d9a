#include "common/checkpoints/tensor_index.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/checkpoints/pytorch.h"
#include "common/checkpoints/safetensors.h"
#include "common/data/json.h"
#include "common/errors/wording.h"
#include "common/models/file_choice.h"

namespace likeness {
namespace {

// What a file is, and what to do, if its first bytes show that it holds no weights to read.
std::string_view Impostor(std::string_view start) {
  if (start.empty()) return "It is empty. Copy or download it again.";
  if (start.starts_with("version https://git-lfs")) {
    return "It is a Git LFS pointer, and not the weights. Run `git lfs pull`.";
  }
  if (absl::StripLeadingAsciiWhitespace(start).starts_with('<')) {
    return "It is a web page, which a download gave in place of the weights. Download them again "
           "in a browser.";
  }
  if (start.starts_with("\x1f\x8b")) return "It is compressed with gzip. Unpack it.";
  if (start.starts_with("\x89HDF")) {
    return "It is an HDF5 file, as Keras saves. Convert the weights to PyTorch's.";
  }
  return "It is neither a safetensors file nor a checkpoint that torch.save wrote.";
}

absl::StatusOr<TensorIndex> ReadByContent(const ByteSource& file) {
  std::string start(std::min<int64_t>(file.size, 512), '\0');
  RETURN_IF_ERROR(file.read(0, start));
  // First, since a header's length may start with the same bytes as a pickle.
  if (StartsLikeSafetensors(start)) return ReadSafetensorsIndex(file);
  if (PyTorchReader* read = PyTorchReaderFor(start))
    return read(file, FindStateDict, Unpickler::kMostBytes);
  return BadInput(Impostor(start));
}

absl::StatusOr<TensorIndex> ReadOneFile(const ModelFiles& files, const std::string& name) {
  RETURN_IF_ERROR(RequireFile(files, name));
  absl::StatusOr<TensorIndex> index = ReadByContent(files.at(name));
  RETURN_IF_ERROR(Within(name, index.status()));
  for (auto& [key, tensor] : *index) tensor.file = name;
  return index;
}

absl::StatusOr<TensorIndex> ReadShards(const ModelFiles& files, const std::string& list) {
  ASSIGN_OR_RETURN(const std::string text, ReadWhole(files, list, kMostDescriptionBytes));
  const auto root = ParseJson(text);
  const auto places = root.find("weight_map");
  if (places == root.end() || !places->is_object() || places->empty() ||
      !std::ranges::all_of(*places, &nlohmann::json::is_string)) {
    return BadInput(list,
                    ": It has no \"weight_map\" that names each tensor's file. Is it truncated?");
  }
  const std::string folder = list.substr(0, list.rfind('/') + 1);
  std::set<std::string> shards;
  for (const auto& shard : *places) shards.insert(folder + shard.get<std::string>());

  TensorIndex index;
  for (const std::string& shard : shards) {
    ASSIGN_OR_RETURN(TensorIndex part, ReadOneFile(files, shard));
    index.merge(part);
    if (part.empty()) continue;
    const std::string& twice = part.begin()->first;
    return BadInput(shard, ": The tensor ", Quoted(twice), " is in ", index.at(twice).file,
                    " too. Are the shards from one save?");
  }
  for (const auto& [name, shard] : places->items()) {
    if (index.contains(name)) continue;
    return BadInput(folder, shard.get<std::string>(), ": The tensor ", Quoted(name),
                    " is missing, though ", list, " lists it. Are the shards from one save?");
  }
  return index;
}

// DataParallel and torch.compile put a part in the names of all that they wrap, which may be one
// module of the network. Training frameworks keep the network as their "model".
absl::StatusOr<TensorIndex> Unwrapped(TensorIndex index) {
  const bool in_model = std::ranges::all_of(
      index, [](const auto& entry) { return entry.first.starts_with("model."); });
  TensorIndex plain;
  for (auto& [name, tensor] : index) {
    std::vector<std::string_view> parts = absl::StrSplit(name, '.');
    if (in_model) parts.erase(parts.begin());
    std::erase_if(parts, [](auto part) { return part == "module" || part == "_orig_mod"; });
    const auto [entry, added] = plain.try_emplace(absl::StrJoin(parts, "."), std::move(tensor));
    if (added) continue;
    return BadInput(entry->second.file, ": It holds ", Quoted(entry->first),
                    " twice, within different wrappers. Save the state dict of one network.");
  }
  return plain;
}

}  // namespace

absl::StatusOr<std::string> FindWeightsFile(const ModelFiles& files) {
  std::vector<std::string> paths;
  for (const auto& [path, file] : files) {
    if (path != "modules.json") paths.push_back(path);  // Its steps open their own weights.
  }
  ListedFolder folder(std::move(paths), [&](const std::string& path) {
    return ReadWhole(files, path, kMostDescriptionBytes);
  });
  ASSIGN_OR_RETURN(const ChosenFiles chosen, ChooseModelFiles(folder));
  if (!chosen.weights.empty()) return chosen.weights.front();
  return BadInput(
      "It has no model.safetensors, nor any other .safetensors, .bin, .pt, .pth or .ckpt file.");
}

absl::StatusOr<TensorIndex> ReadTensorIndex(const ModelFiles& files, const std::string& name) {
  ASSIGN_OR_RETURN(TensorIndex index, name.ends_with(".index.json") ? ReadShards(files, name)
                                                                    : ReadOneFile(files, name));
  return Unwrapped(std::move(index));
}

}  // namespace likeness
