#include "common/checkpoints/state_dict.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "common/errors/wording.h"

namespace likeness {
namespace {

constexpr int kDeepestStateDict = 4;
constexpr size_t kMostTensors = 100'000;
constexpr size_t kMostNamedCandidates = 8;

bool Calls(const Pickled& value, std::string_view start) {
  return value.kind == Pickled::kCall && value.text.starts_with(start);
}

// What a parameter wraps; or anything else, as it is.
const Pickled& DataOf(const Pickled& value) {
  if (Calls(value, "torch._utils._rebuild_parameter")) return value[0];
  // Before PyTorch 0.4, a parameter was made empty and then given its state.
  const bool old = Calls(value, "torch.nn.parameter.") || Calls(value, "torch.autograd.variable.");
  if (!old) return value;
  return value.state != nullptr ? (*value.state)[0] : value[0];
}

// Those of a tensor: its storage, start, shape and strides, and perhaps more. Or null.
const Pickled* ArgumentsOf(const Pickled& value) {
  if (value.kind != Pickled::kCall) return nullptr;
  if (Calls(value, "torch._utils._rebuild_tensor")) return &value;
  if (Calls(value, "torch._tensor._rebuild_from_type")) return &value[2];  // It has attributes.
  return TypeOfClass(value.text, "Tensor") ? value.state : nullptr;
}

bool IsTensor(const Pickled& value) {
  // A reference by a list is to a storage.
  return ArgumentsOf(value) || (value.kind == Pickled::kReference && value[0].items.empty());
}

// Training also keeps dicts of tensors, such as scores, whose keys are not those of a network.
bool IsStateDict(const Pickled& dict) {
  for (size_t i = 0; i < dict.items.size(); i += 2) {
    const Pickled& value = DataOf(dict[i + 1]);
    if (!IsTensor(value)) continue;
    const Pickled* arguments = ArgumentsOf(value);
    if (arguments != nullptr && (*arguments)[2].items.empty()) continue;
    if (dict[i].text == "weight" || dict[i].text.find('.') != std::string::npos) return true;
  }
  return false;
}

class Search {
 public:
  void Visit(const Pickled& value, const std::string& path, int depth) {
    const bool dict = value.kind == Pickled::kDict;
    if (!seen_.insert(&value).second) return;
    if (value.Find("param_groups") != nullptr) return;  // An optimizer's state.
    if (dict && IsStateDict(value)) {
      found = &value;
      paths.push_back(path.empty() ? "the top level" : path);
    }
    const size_t step = dict ? 2 : 1;
    for (size_t i = step - 1; i < value.items.size() && depth < kDeepestStateDict; i += step) {
      if (paths.size() == kMostNamedCandidates) return;
      if (value[i].kind != Pickled::kDict && value[i].kind != Pickled::kList) continue;
      const std::string key = dict ? KeyOf(value[i - 1]).substr(0, 40) : absl::StrCat(i);
      Visit(value[i], absl::StrCat(path, path.empty() ? "" : "/", key), depth + 1);
    }
  }

  const Pickled* found = nullptr;
  std::vector<std::string> paths;

 private:
  std::set<const Pickled*> seen_;
};

std::optional<std::vector<int64_t>> Integers(const Pickled& value) {
  const Pickled& list = Calls(value, "torch.Size") ? value[0] : value;
  if (list.kind != Pickled::kList || list.items.size() > 64) return std::nullopt;
  std::vector<int64_t> integers;
  for (const Pickled* item : list.items) {
    if (item->kind != Pickled::kInteger) return std::nullopt;
    integers.push_back(item->integer);
  }
  return integers;
}

// A GAN's training saves its averaged generator beside the raw one and the discriminator, and e4e's
// saves its network beside a discriminator of latents.
const Pickled& PartInUse(const Pickled& root) {
  const Pickled* part = root.Find(root.Find("opts") != nullptr ? "state_dict" : "g_ema");
  return part != nullptr && part->kind == Pickled::kDict ? *part : root;
}

}  // namespace

const Pickled* AsTensor(const Pickled& value) {
  return IsTensor(DataOf(value)) ? &DataOf(value) : nullptr;
}

absl::StatusOr<PickledTensors> FindStateDict(const Pickled& root) {
  Search search;
  search.Visit(PartInUse(root), "", 0);
  if (search.paths.size() > 1) {
    return BadInput("It holds several state dicts: ", QuotedList(search.paths),
                    ". Save the one that you mean alone, with torch.save(checkpoint[KEY], FILE).");
  }
  const Pickled& dict = search.found != nullptr ? *search.found : root;
  if (dict.items.size() > 2 * kMostTensors) {
    return BadInput("It holds over ", kMostTensors, " entries, which is more than a network has.");
  }
  PickledTensors tensors;
  for (size_t i = 0; dict.kind == Pickled::kDict && i < dict.items.size(); i += 2) {
    if (const Pickled* tensor = AsTensor(dict[i + 1])) tensors[KeyOf(dict[i])] = tensor;
  }
  if (tensors.empty()) {
    return BadInput(
        "It holds no state dict of tensors. Save one with torch.save(model.state_dict(), FILE).");
  }
  // A generator's mean latent lies beside its state dict.
  if (const Pickled* mean = root.Find("latent_avg"); mean != nullptr && AsTensor(*mean)) {
    tensors["latent_avg"] = AsTensor(*mean);
  }
  return tensors;
}

absl::StatusOr<TensorView> ViewOf(const Pickled& tensor) {
  const absl::Status damaged = Damaged("a tensor has no valid storage, shape and strides");
  if (ArgumentsOf(tensor) == nullptr) return damaged;
  const Pickled& arguments = *ArgumentsOf(tensor);
  // "storage", its class, its key, its device, its size, and perhaps the part that is in view.
  const Pickled& storage = arguments[0][0];
  const ValueType* type = TypeOfClass(storage[1].text, "Storage");
  const auto shape = Integers(arguments[2]);
  const auto strides = Integers(arguments[3]);
  int64_t start = 0;
  if (arguments[0].kind != Pickled::kReference || type == nullptr || !shape || !strides ||
      arguments[1].kind != Pickled::kInteger ||
      __builtin_add_overflow(arguments[1].integer, storage[5][1].integer, &start)) {
    return damaged;
  }
  // The flag of a view whose values are the negatives of those stored.
  if (arguments[6].items.size() > 4 || arguments[6].Find("neg") != nullptr) {
    return BadInput("It holds a negated view. Call resolve_neg() on its tensors before saving.");
  }
  return TensorView{KeyOf(storage[2]), type, start, *shape, *strides};
}

std::string KeyOf(const Pickled& key) {
  return key.kind == Pickled::kInteger ? absl::StrCat(key.integer) : key.text;
}

}  // namespace likeness
