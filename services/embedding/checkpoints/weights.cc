#include "services/embedding/checkpoints/weights.h"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_join.h"
#include "common/errors/wording.h"

namespace likeness::embedding {
namespace {

struct StoredType {
  std::string_view name;
  at::ScalarType type;
};
constexpr StoredType kTypes[] = {{"F32", at::kFloat}, {"F16", at::kHalf}, {"BF16", at::kBFloat16}};

// Tensors that only training uses.
constexpr std::string_view kTrainingOnly[] = {"num_batches_tracked", "mask_token"};

}  // namespace

int64_t Weights::Rows(const std::string& name) const {
  return Has(name) && !index_.at(name).shape.empty() ? index_.at(name).shape[0] : 0;
}

int64_t Weights::Bytes() const {
  int64_t bytes = 0;
  for (const auto& [name, tensor] : index_) bytes += tensor.bytes * (tensor.type == "F32" ? 1 : 2);
  return bytes;
}

absl::StatusOr<at::Tensor> Weights::Read(const std::string& name, at::IntArrayRef shape) {
  const auto fault = [&](const auto&... pieces) {
    return BadInput("model.safetensors: The tensor \"", name, "\" ", pieces...);
  };
  if (!Has(name)) return fault("is missing. Do these weights belong with this config.json?");
  const StoredTensor& stored = index_.at(name);
  if (!shape.equals(stored.shape)) {
    return fault("has the shape [", absl::StrJoin(stored.shape, ", "),
                 "], where the configuration calls for [", absl::StrJoin(shape, ", "), "].");
  }
  const StoredType* type = std::ranges::find(kTypes, stored.type, &StoredType::name);
  if (type == std::end(kTypes)) {
    return fault("has the type ", Quoted(stored.type), ". Save the weights as F32, F16 or BF16.");
  }
  double bytes = c10::elementSize(type->type);
  for (const int64_t size : shape) bytes *= size;
  if (bytes != stored.bytes) return fault("has ", stored.bytes, " bytes, which its shape belies.");
  const at::Tensor tensor = at::empty(shape, type->type);
  RETURN_IF_ERROR(
      file_.read(stored.offset, {static_cast<char*>(tensor.data_ptr()), tensor.nbytes()}));
  at::Tensor values = tensor.to(at::kFloat);
  // A ReLU may turn NaN into 0, so the features would not show it.
  if (!std::isfinite(values.sum().item<float>())) return fault("holds NaN or infinite values.");
  const std::lock_guard lock(mutex_);
  read_.insert(name);
  return values;
}

absl::Status Weights::CheckAllRead() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> unread;
  for (const auto& [name, tensor] : index_) {
    const auto ends_it = [&](std::string_view ending) { return name.ends_with(ending); };
    if (!read_.contains(name) && std::ranges::none_of(kTrainingOnly, ends_it)) {
      unread.push_back(name);
    }
  }
  if (unread.empty()) return absl::OkStatus();
  return BadInput("model.safetensors: The network of config.json has no place for ",
                  QuotedList(unread, 3),
                  ". The weights are another network's, or a variant's that Likeness lacks.");
}

}  // namespace likeness::embedding
