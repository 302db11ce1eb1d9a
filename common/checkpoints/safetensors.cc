#include "common/checkpoints/safetensors.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "common/data/chunks.h"
#include "common/errors/wording.h"

namespace likeness {
namespace {

using Json = nlohmann::json;

constexpr uint64_t kMostHeaderBytes = 16 << 20;
constexpr int64_t kMostBrackets = 1 << 19;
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

bool StartsLikeSafetensors(std::string_view start) {
  uint64_t length = 0;
  return start.copy(reinterpret_cast<char*>(&length), 8) == 8 && length > 0 &&
         length <= kMostHeaderBytes;
}

absl::StatusOr<TensorIndex> ReadSafetensorsIndex(const ByteSource& file) {
  uint64_t length = 0;
  RETURN_IF_ERROR(file.read(0, {reinterpret_cast<char*>(&length), 8}));
  const int64_t data_start = 8 + length;
  if (data_start > file.size) return BadInput("It is truncated. Copy or download it again.");
  std::string text(length, '\0');
  RETURN_IF_ERROR(file.read(8, text));
  // Parsed, each bracket would take a hundred bytes.
  const bool modest = std::ranges::count(text, '[') + std::ranges::count(text, '{') < kMostBrackets;
  const Json header = modest ? Json::parse(text, nullptr, false) : Json();
  if (!header.is_object()) return BadInput("Its header is damaged. Copy or download it again.");

  TensorIndex index;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    const auto shape = Sizes(entry, "shape");
    const auto range = Sizes(entry, "data_offsets");
    if (!shape || shape->size() > kMostDimensions || !range || range->size() != 2 ||
        range->front() > range->back() || !entry.contains("dtype") || !entry["dtype"].is_string()) {
      return BadInput("Its header has no valid type, shape and place for ", Quoted(name), ".");
    }
    index[name] = {entry["dtype"].get<std::string>(), *shape, data_start + range->front(),
                   range->back() - range->front()};
  }
  RETURN_IF_ERROR(CheckLayout(index, data_start, file.size));
  return index;
}

absl::StatusOr<v1::File> WriteSafetensors(std::string_view path,
                                          const std::map<std::string, at::Tensor>& tensors,
                                          Context& context) {
  Json header = {{"__metadata__", {{"format", "pt"}}}};  // Without it, transformers refuses.
  int64_t end = 0;
  for (const auto& [name, tensor] : tensors) {
    const int64_t start = std::exchange(end, end + tensor.numel() * int64_t{sizeof(float)});
    header[name] = {
        {"dtype", "F32"}, {"shape", tensor.sizes().vec()}, {"data_offsets", {start, end}}};
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');  // Aligned, for readers that map the file.
  const uint64_t length = text.size();
  ChunkWriter writer(context);
  RETURN_IF_ERROR(writer.Append(std::string(reinterpret_cast<const char*>(&length), 8) + text));
  for (const auto& [name, tensor] : tensors) {
    const at::Tensor values = tensor.detach().to(at::kCPU, at::kFloat).contiguous();
    RETURN_IF_ERROR(writer.Append({static_cast<const char*>(values.data_ptr()), values.nbytes()}));
  }
  v1::File file;
  file.set_path(path);
  ASSIGN_OR_RETURN(*file.mutable_chunks(), writer.Finish());
  return file;
}

}  // namespace likeness
