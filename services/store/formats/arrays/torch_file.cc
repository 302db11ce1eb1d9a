#include "services/store/formats/arrays/torch_file.h"

#include <utf8_validity.h>

#include <algorithm>
#include <array>
#include <map>

#include "common/checkpoints/pytorch.h"
#include "common/errors/wording.h"
#include "services/store/formats/arrays/stack.h"

namespace likeness::store {
namespace {

constexpr int kDeepestDict = 2;
constexpr int64_t kMostEntries = 200'000;
// Of names and texts, which a few bytes of a pickle can repeat.
constexpr int64_t kMostTextBytes = 32'000'000;
// Views may share their values, as W does when it is expanded to W+.
constexpr double kMostValuesPerByte = 32;

// By the names that a TensorIndex has for them.
const std::map<std::string_view, std::pair<char, int64_t>> kElements = {
    {"F16", {'f', 2}}, {"F32", {'f', 4}}, {"F64", {'f', 8}}, {"I32", {'i', 4}}, {"I64", {'i', 8}}};

bool IsText(const Pickled* value) { return value->kind == Pickled::kText; }

size_t LongestText(const Pickled& list) {
  size_t longest = 1;
  for (const Pickled* item : list.items) longest = std::max(longest, item->text.size());
  return longest;
}

Tensor TensorOfTexts(const Pickled& list) {
  const size_t width = LongestText(list);
  const auto padded = std::make_shared<std::string>();
  for (const Pickled* item : list.items) {
    padded->append(item->text).append(width - item->text.size(), '\0');
  }
  return {.bytes = BytesOf(*padded, padded),
          .kind = 'S',
          .element_bytes = static_cast<int64_t>(width),
          .shape = {std::ssize(list.items)},
          .strides = {1}};
}

absl::StatusOr<Tensor> TensorAt(const StoredTensor& stored, const Bytes& file) {
  if (stored.bytes == 0) return absl::UnimplementedError("empty");
  const auto element = kElements.find(stored.type);
  if (element == kElements.end()) {
    return absl::UnimplementedError(absl::StrCat(stored.type, "; convert it with float()"));
  }
  Tensor tensor{.bytes = file,
                .offset = stored.offset,
                .kind = element->second.first,
                .element_bytes = element->second.second,
                .shape = stored.shape,
                .strides = stored.strides};
  if (stored.strides.empty()) tensor.SetStrides(/*column_major=*/false);
  return tensor;
}

// Where a tensor's values lie is known only after the pickle has gone, so this takes two steps.
class Contents {
 public:
  absl::StatusOr<PickledTensors> Survey(const Pickled& root) {
    RETURN_IF_ERROR(Visit(root, root.kind == Pickled::kDict ? "" : "data", 0));
    return std::move(tensors_);
  }

  std::vector<Variable> Place(const TensorIndex& index, const Bytes& file) {
    for (const Entry& entry : entries_) {
      variables_[entry.variable].tensor = TensorOfEntry(entry, index, file);
    }
    return std::move(variables_);
  }

 private:
  struct Entry {
    size_t variable;
    bool is_list;
    std::vector<std::string> keys;  // In the index.
  };

  static absl::StatusOr<Tensor> TensorOfEntry(const Entry& entry, const TensorIndex& index,
                                              const Bytes& file) {
    std::vector<Tensor> parts;
    for (const std::string& key : entry.keys) {
      ASSIGN_OR_RETURN(parts.emplace_back(), TensorAt(index.at(key), file));
      if (parts.back().shape != parts[0].shape) {
        return absl::UnimplementedError("tensors of several shapes; join them with torch.cat");
      }
    }
    if (parts.size() > 1) return Stack(parts, parts[0].shape);
    // A stack is read a part at a time, and the only part may hold any number of latents.
    if (entry.is_list) {
      parts[0].shape.insert(parts[0].shape.begin(), 1);
      parts[0].strides.insert(parts[0].strides.begin(), 0);
    }
    return parts[0];
  }

  void Add(const std::string& name, std::span<const Pickled* const> tensors, bool is_list) {
    entries_.push_back({variables_.size(), is_list});
    variables_.push_back({name, Tensor()});
    for (const Pickled* tensor : tensors) {
      entries_.back().keys.push_back(absl::StrCat("#", tensors_.size() + 1));
      tensors_[entries_.back().keys.back()] = AsTensor(*tensor);
    }
  }

  absl::Status Visit(const Pickled& value, const std::string& name, int depth) {
    const bool is_list = value.kind == Pickled::kList && !value.items.empty();
    visited_ += is_list ? std::ssize(value.items) : 1;
    if (visited_ > kMostEntries) {
      return BadInput("It holds over ", kMostEntries, " entries. Join them into one tensor.");
    }
    const bool is_texts = is_list && std::ranges::all_of(value.items, IsText);
    text_bytes_ += name.size() + (is_texts ? value.items.size() * LongestText(value) : 0);
    if (text_bytes_ > kMostTextBytes) {
      return BadInput("Its keys and texts take over ", HumanBytes(kMostTextBytes),
                      ". Save the tensors alone, with their ids.");
    }
    const auto is_tensor = [](const Pickled* item) { return AsTensor(*item) != nullptr; };
    if (is_tensor(&value)) {
      Add(name, std::array{&value}, false);
    } else if (is_list && std::ranges::all_of(value.items, is_tensor)) {
      Add(name, value.items, true);
    } else if (is_texts) {
      variables_.push_back({name, TensorOfTexts(value)});
    } else if (value.kind == Pickled::kDict && depth < kDeepestDict) {
      return VisitDict(value, depth == 0 ? "" : name + ".", depth + 1);
    } else {
      variables_.push_back(
          {name, absl::UnimplementedError("no tensor; convert numbers with torch.as_tensor")});
    }
    return absl::OkStatus();
  }

  absl::Status VisitDict(const Pickled& dict, const std::string& prefix, int depth) {
    for (size_t i = 0; i < dict.items.size(); i += 2) {
      const std::string key = KeyOf(dict[i]);
      if ((!IsText(&dict[i]) && dict[i].kind != Pickled::kInteger) ||
          !utf8_range::IsStructurallyValid(key)) {
        return BadInput("It has a key that is no text or whole number. Convert keys with str().");
      }
      RETURN_IF_ERROR(Visit(dict[i + 1], prefix + key, depth));
    }
    return absl::OkStatus();
  }

  std::vector<Variable> variables_;
  std::vector<Entry> entries_;
  PickledTensors tensors_;
  int64_t visited_ = 0;
  int64_t text_bytes_ = 0;
};

absl::Status CheckSharing(const TensorIndex& index, int64_t file_bytes) {
  double values = 0;
  for (const auto& [key, tensor] : index) {
    double own = 1;
    for (const int64_t size : tensor.shape) own *= size;
    values += own;
  }
  if (values <= kMostValuesPerByte * file_bytes) return absl::OkStatus();
  return BadInput("Its tensors repeat a few values many times. Save a contiguous() copy.");
}

}  // namespace

absl::StatusOr<std::vector<Variable>> ReadTorchVariables(const v1::File& file, Context& context) {
  ASSIGN_OR_RETURN(const std::string start, ReadStart(file, context));
  PyTorchReader* const read = PyTorchReaderFor(start);
  if (read == nullptr) return BadInput("It is not a file that torch.save wrote. Save it again.");
  const Bytes bytes = BytesOf(file, context);
  Contents contents;
  const auto survey = [&](const Pickled& root) { return contents.Survey(root); };
  ASSIGN_OR_RETURN(const TensorIndex index,
                   read({bytes.size, bytes.read}, survey, context.memory_budget()));
  RETURN_IF_ERROR(CheckSharing(index, bytes.size));
  return contents.Place(index, bytes);
}

}  // namespace likeness::store
