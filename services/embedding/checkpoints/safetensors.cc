#include "services/embedding/checkpoints/safetensors.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "common/errors/wording.h"

namespace likeness::embedding {
namespace {

using Json = nlohmann::json;

constexpr uint64_t kMostHeaderBytes = 16 << 20;
constexpr uint64_t kMostTensorBytes = uint64_t{1} << 50;

std::optional<std::vector<int64_t>> Sizes(const Json& entry, const char* key) {
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array()) return std::nullopt;
  const bool valid = std::ranges::all_of(*list, [](const Json& size) {
    return size.is_number_unsigned() && size.get<uint64_t>() <= kMostTensorBytes;
  });
  return valid ? std::optional(list->get<std::vector<int64_t>>()) : std::nullopt;
}

absl::Status CheckLayout(const TensorIndex& index, int64_t data_start, int64_t file_size) {
  std::vector<std::pair<int64_t, int64_t>> extents;
  for (const auto& [name, tensor] : index) extents.emplace_back(tensor.offset, tensor.bytes);
  std::ranges::sort(extents);
  int64_t end = data_start;
  for (const auto& [offset, bytes] : extents) {
    if (offset != end) return BadInput("Its tensors overlap or leave a gap at byte ", end, ".");
    end += bytes;
  }
  if (end == file_size) return absl::OkStatus();
  return BadInput(end > file_size ? "It is truncated" : "It is too long", ": it has ", file_size,
                  " bytes, where its header calls for ", end, ". Copy or download it again.");
}

}  // namespace

absl::StatusOr<TensorIndex> ReadSafetensorsIndex(const ByteSource& file) {
  uint64_t length = 0;
  if (file.size >= 8) RETURN_IF_ERROR(file.read(0, {reinterpret_cast<char*>(&length), 8}));
  if (length == 0 || length > kMostHeaderBytes) {
    return BadInput("It is not a safetensors file. If it came from Git, run `git lfs pull`.");
  }
  const int64_t data_start = 8 + length;
  if (data_start > file.size) return BadInput("It is truncated. Copy or download it again.");
  std::string text(length, '\0');
  RETURN_IF_ERROR(file.read(8, text));
  const Json header = Json::parse(text, nullptr, false);
  if (!header.is_object()) return BadInput("Its header is damaged. Copy or download it again.");

  TensorIndex index;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    const auto shape = Sizes(entry, "shape");
    const auto range = Sizes(entry, "data_offsets");
    if (!shape || shape->size() > 16 || !range || range->size() != 2 ||
        range->front() > range->back() || !entry.contains("dtype") || !entry["dtype"].is_string()) {
      return BadInput("Its header has no valid type, shape and place for ", Quoted(name), ".");
    }
    index[name] = {entry["dtype"].get<std::string>(), *shape, data_start + range->front(),
                   range->back() - range->front()};
  }
  RETURN_IF_ERROR(CheckLayout(index, data_start, file.size));
  return index;
}

}  // namespace likeness::embedding
