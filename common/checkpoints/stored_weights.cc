#include <algorithm>
#include <cmath>
#include <mutex>
#include <set>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/checkpoints/fresh_tensor.h"
#include "common/checkpoints/tensor_index.h"
#include "common/checkpoints/weights.h"
#include "common/errors/wording.h"

namespace likeness {
namespace {

struct StoredType {
  std::string_view name;
  at::ScalarType type;
};
constexpr StoredType kTypes[] = {
    {"F32", at::kFloat}, {"F16", at::kHalf}, {"BF16", at::kBFloat16}, {"F64", at::kDouble}};

template <typename... Pieces>
absl::Status Fault(const std::string& file, const std::string& name, const Pieces&... pieces) {
  return BadInput(file, ": The tensor ", Quoted(name), " ", pieces...);
}

absl::StatusOr<at::Tensor> ReadValues(const ByteSource& file, const std::string& name,
                                      const StoredTensor& stored) {
  const StoredType* type = std::ranges::find(kTypes, stored.type, &StoredType::name);
  if (type == std::end(kTypes)) {
    return Fault(stored.file, name, "has the type ", Quoted(stored.type),
                 ". Save the weights as F32, F16, BF16 or F64.");
  }
  const int64_t width = static_cast<int64_t>(c10::elementSize(type->type));
  double bytes = width;
  for (const int64_t size : stored.shape) bytes *= size;
  if (stored.strides.empty() && bytes != stored.bytes) {
    return Fault(stored.file, name, "has ", stored.bytes, " bytes, which its shape belies.");
  }
  // All that a view spans is read, and the memory budget knows only of the view.
  if (stored.bytes > 8 * bytes + (1 << 20)) {
    return Fault(stored.file, name, "is a thin slice of a far larger one. Save a clone() of it.");
  }
  const at::Tensor span = FreshTensor({stored.bytes / width}, type->type);
  RETURN_IF_ERROR(file.read(stored.offset, {static_cast<char*>(span.data_ptr()), span.nbytes()}));
  at::Tensor values = stored.strides.empty() ? span.view(stored.shape)
                                             : span.as_strided(stored.shape, stored.strides);
  if (type->type != at::kFloat || !stored.strides.empty()) {
    values = FreshTensor(stored.shape).copy_(values);
  }
  // A ReLU may turn NaN into 0, so the features would not show it.
  if (!std::isfinite(values.sum().item<float>())) {
    return Fault(stored.file, name, "holds NaN or infinite values.");
  }
  return values;
}

class StoredWeights : public Weights {
 public:
  StoredWeights(const ModelFiles& files, std::string file, TensorIndex index, Missing missing)
      : files_(files), file_(std::move(file)), index_(std::move(index)), policy_(missing) {}

  std::optional<std::vector<int64_t>> Shape(const std::string& name) const override {
    return index_.contains(name) ? std::optional(index_.at(name).shape) : std::nullopt;
  }
  absl::StatusOr<at::Tensor> Read(const std::string& name, at::IntArrayRef shape) override;
  void Skip(std::string_view part) override {
    const std::lock_guard lock(mutex_);
    skipped_.emplace(part);
  }
  absl::Status CheckAllRead() const override;

 private:
  // These two need the mutex.
  std::vector<std::string> Unread() const;
  absl::Status Lacks(std::vector<std::string> missing) const;

  const ModelFiles& files_;
  const std::string file_;
  const TensorIndex index_;
  const Missing policy_;
  mutable std::mutex mutex_;
  std::set<std::string> read_;
  std::set<std::string> missing_;
  std::set<std::string> skipped_ = {"num_batches_tracked", "mask_token"};  // For training.
};

absl::StatusOr<at::Tensor> StoredWeights::Read(const std::string& name, at::IntArrayRef shape) {
  const auto found = index_.find(name);
  std::unique_lock lock(mutex_);
  if (found == index_.end() && policy_ == Missing::kFails) return Lacks({name});
  (found == index_.end() ? missing_ : read_).insert(name);
  lock.unlock();
  if (found == index_.end()) return FreshTensor(shape).fill_(1);
  const StoredTensor& stored = found->second;
  if (!shape.equals(stored.shape)) {
    return Fault(stored.file, name, "has the shape [", absl::StrJoin(stored.shape, ", "),
                 "], where the configuration calls for [", absl::StrJoin(shape, ", "), "].");
  }
  return ReadValues(files_.at(stored.file), name, stored);
}

std::vector<std::string> StoredWeights::Unread() const {
  std::vector<std::string> unread;
  for (const auto& [name, tensor] : index_) {
    const auto is_in_it = [&](const std::string& part) {
      return part.starts_with('^') ? name.starts_with(part.substr(1))
                                   : name.find(part) != name.npos;
    };
    if (!read_.contains(name) && std::ranges::none_of(skipped_, is_in_it)) unread.push_back(name);
  }
  return unread;
}

absl::Status StoredWeights::Lacks(std::vector<std::string> missing) const {
  const std::string& first = missing.front();
  const std::vector<std::string> unread = Unread();
  std::string words = "is missing";
  if (missing.size() > 1) {
    absl::StrAppend(&words, ", as are ", QuotedList(std::span(missing).subspan(1), 2), " (",
                    missing.size(), " of the ", missing.size() + read_.size(),
                    " that the network needs)");
  }
  const auto prefixed = std::ranges::find_if(
      unread, [ending = "." + first](const std::string& name) { return name.ends_with(ending); });
  if (prefixed != unread.end()) {
    return Fault(file_, first, words, ". The file has ", Quoted(*prefixed),
                 ": save the state dict of the module ",
                 Quoted(prefixed->substr(0, prefixed->size() - first.size() - 1)), " alone.");
  }
  if (!unread.empty()) absl::StrAppend(&words, ". The file has instead ", QuotedList(unread, 3));
  return Fault(file_, first, words, ". Are these weights for this architecture?");
}

absl::Status StoredWeights::CheckAllRead() const {
  const std::lock_guard lock(mutex_);
  if (!missing_.empty()) return Lacks({missing_.begin(), missing_.end()});
  const std::vector<std::string> unread = Unread();
  if (unread.empty()) return absl::OkStatus();
  // Only its weight shows that a network has a head.
  if (std::string_view layer = unread[0];
      unread.size() == 1 && absl::ConsumeSuffix(&layer, ".bias")) {
    const std::string weight = absl::StrCat(layer, ".weight");
    if (!index_.contains(weight)) return Lacks({weight});
  }
  return BadInput(file_, ": The network has no place for ", QuotedList(unread, 3),
                  ". The weights are another network's, or a variant's that Likeness lacks.");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Weights>> OpenWeights(const ModelFiles& files, Missing missing) {
  ASSIGN_OR_RETURN(const std::string name, FindWeightsFile(files));
  return OpenWeights(files, name, missing);
}

absl::StatusOr<std::unique_ptr<Weights>> OpenWeights(const ModelFiles& files,
                                                     const std::string& name, Missing missing) {
  ASSIGN_OR_RETURN(TensorIndex index, ReadTensorIndex(files, name));
  return std::make_unique<StoredWeights>(files, name, std::move(index), missing);
}

}  // namespace likeness
