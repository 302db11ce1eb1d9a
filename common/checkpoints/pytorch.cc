#include "common/checkpoints/pytorch.h"

#include <algorithm>
#include <utility>

#include "common/checkpoints/archives.h"
#include "common/errors/wording.h"

namespace likeness {
namespace {

absl::StatusOr<StoredTensor> Place(const std::string& name, const TensorView& view,
                                   Extent storage) {
  const auto outside = [&] {
    return Damaged(absl::StrCat("the tensor ", Quoted(name), " does not lie within its storage"));
  };
  const int64_t width = view.type->bytes;
  if (view.start < 0 || view.shape.size() > kMostDimensions ||
      view.shape.size() != view.strides.size()) {
    return outside();
  }
  // Doubles do not overflow, and are exact for all that could fit in a file.
  double count = 1;
  double span = 1;
  bool in_order = true;
  for (size_t i = view.shape.size(); i-- > 0;) {
    if (view.shape[i] < 0 || view.strides[i] < 0) return outside();
    const auto size = static_cast<double>(view.shape[i]);
    const auto stride = static_cast<double>(view.strides[i]);
    in_order &= size == 1 || stride == count;
    span += (size - 1) * stride;
    count *= size;
  }
  StoredTensor tensor{std::string(view.type->name), view.shape, storage.offset, 0};
  if (count == 0) return tensor;
  if ((static_cast<double>(view.start) + span) * width > storage.bytes) return outside();
  tensor.offset += view.start * width;
  tensor.bytes = static_cast<int64_t>(span) * width;
  if (!in_order) tensor.strides = view.strides;
  return tensor;
}

using ViewReader = absl::FunctionRef<absl::StatusOr<TensorView>(const Pickled& tensor)>;
using StorageFinder = absl::FunctionRef<absl::StatusOr<Extent>(const std::string& key)>;

absl::StatusOr<TensorIndex> IndexOf(const Pickled& root, ChooseTensors choose, ViewReader view_of,
                                    StorageFinder find) {
  ASSIGN_OR_RETURN(const PickledTensors tensors, choose(root));
  TensorIndex index;
  for (const auto& [name, tensor] : tensors) {
    ASSIGN_OR_RETURN(const TensorView view, view_of(*tensor));
    ASSIGN_OR_RETURN(const Extent storage, find(view.storage));
    ASSIGN_OR_RETURN(index[name], Place(name, view, storage));
  }
  return index;
}

template <typename T>
absl::StatusOr<T> Part(const std::map<std::string, T>& parts, const std::string& key) {
  if (const auto part = parts.find(key); part != parts.end()) return part->second;
  return Damaged(absl::StrCat("its part ", Quoted(key), " is missing"));
}

absl::Status OtherArchive(std::string_view kind) {
  return BadInput("It is a ", kind, " archive, but not one that torch.save wrote. Unpack it, and ",
                  "give the checkpoint that is in it.");
}

absl::StatusOr<TensorIndex> ReadZipForm(const ByteSource& file, ChooseTensors choose,
                                        int64_t memory_budget) {
  ASSIGN_OR_RETURN(const auto entries, ReadZipDirectory(file));
  const auto pickle = std::ranges::find_if(entries, [](const auto& entry) {
    return entry.first.ends_with("/data.pkl") && std::ranges::count(entry.first, '/') == 1;
  });
  if (pickle == entries.end()) return OtherArchive("zip");
  const std::string folder = pickle->first.substr(0, pickle->first.find('/') + 1);
  if (entries.contains(folder + "constants.pkl")) return HoldsCode("is a TorchScript archive");
  const auto locate = [&](const std::string& name) -> absl::StatusOr<Extent> {
    ASSIGN_OR_RETURN(const ZipEntry entry, Part(entries, folder + name));
    return LocateZipEntry(file, entry);
  };
  if (entries.contains(folder + "byteorder")) {
    ASSIGN_OR_RETURN(const Extent order, locate("byteorder"));
    if (Cursor(file, order.offset).Text(3) == "big") {
      return BadInput("It was saved on a big-endian machine. Load it in Python and save it again.");
    }
  }
  ASSIGN_OR_RETURN(const Extent extent, locate("data.pkl"));
  Cursor in(file, extent.offset);
  Unpickler unpickler(memory_budget);
  ASSIGN_OR_RETURN(const Pickled* root, unpickler.Read(in));
  if (in.position() > extent.offset + extent.bytes) return Damaged("its pickle has no end");
  return IndexOf(*root, choose, ViewOf,
                 [&](const std::string& key) { return locate("data/" + key); });
}

// A count of values, and then those.
Extent SkipStorage(Cursor& in, const ValueType& type) {
  const uint64_t count = std::min(in.Unsigned(8), uint64_t{1} << 56);
  const int64_t offset = in.position();
  in.Skip(count * type.bytes);
  return {offset, in.position() - offset};
}

absl::StatusOr<TensorIndex> ReadLegacyForm(const ByteSource& file, ChooseTensors choose,
                                           int64_t memory_budget) {
  constexpr int64_t kMagicLowBits = static_cast<int64_t>(0xa86a20f9469cfc6c);
  Cursor in(file);
  Unpickler unpickler(memory_budget);
  ASSIGN_OR_RETURN(const Pickled* magic, unpickler.Read(in));
  if (magic->integer != kMagicLowBits) {
    return BadInput(
        "It is a pickle, but not one that torch.save wrote. Save the weights as tensors, with "
        "torch.save(model.state_dict(), FILE), or latents as one tensor.");
  }
  RETURN_IF_ERROR(unpickler.Read(in).status());  // The form's version, which never changed.
  RETURN_IF_ERROR(unpickler.Read(in).status());  // The machine. Values are little-endian on any.
  ASSIGN_OR_RETURN(const Pickled* root, unpickler.Read(in));
  ASSIGN_OR_RETURN(const Pickled* keys, unpickler.Read(in));

  std::map<std::string, const Pickled*> ids;
  for (const Pickled* reference : unpickler.references()) {
    ids.emplace(KeyOf((*reference)[0][2]), &(*reference)[0]);
  }
  std::map<std::string, Extent> storages;
  for (const Pickled* key : keys->items) {
    ASSIGN_OR_RETURN(const Pickled* id, Part(ids, KeyOf(*key)));
    const ValueType* type = TypeOfClass((*id)[1].text, "Storage");
    if (type == nullptr) return Damaged("a storage has no type");
    const Extent extent = storages[KeyOf(*key)] = SkipStorage(in, *type);
    RETURN_IF_ERROR(in.status());
    if (extent.bytes / type->bytes != (*id)[4].integer) {
      return Damaged("a storage has another size than its pickle states");
    }
  }
  return IndexOf(*root, choose, ViewOf,
                 [&](const std::string& key) { return Part(storages, key); });
}

// Its file "pickle" refers to tensors by key. "tensors" and "storages" each have a pickled count,
// and then a pickled tuple and some binary fields for each.
class TarForm {
 public:
  static absl::StatusOr<TensorIndex> Read(const ByteSource& file, ChooseTensors choose,
                                          int64_t memory_budget) {
    ASSIGN_OR_RETURN(const auto entries, ReadTarDirectory(file));
    for (const char* name : {"storages", "tensors", "pickle"}) {
      if (!entries.contains(name)) return OtherArchive("tar");
    }
    TarForm form(memory_budget);
    RETURN_IF_ERROR(form.ReadStorages(Cursor(file, entries.at("storages").offset)));
    RETURN_IF_ERROR(form.ReadTensors(Cursor(file, entries.at("tensors").offset)));
    Cursor in(file, entries.at("pickle").offset);
    ASSIGN_OR_RETURN(const Pickled* root, form.unpickler_.Read(in));
    return IndexOf(
        *root, choose, [&](const Pickled& tensor) { return Part(form.views_, KeyOf(tensor[0])); },
        [&](const std::string& key) { return form.storages_.at(key).extent; });
  }

 private:
  explicit TarForm(int64_t memory_budget) : unpickler_(memory_budget) {}

  struct Storage {
    const ValueType* type;
    Extent extent;
  };

  absl::Status ReadStorages(Cursor in) {
    ASSIGN_OR_RETURN(const Pickled* count, unpickler_.Read(in));
    for (int64_t i = 0; i < count->integer; ++i) {
      ASSIGN_OR_RETURN(const Pickled* id, unpickler_.Read(in));  // Key, device and class.
      const ValueType* type = TypeOfClass((*id)[2].text, "Storage");
      if (type == nullptr) return Damaged("a storage has no type");
      storages_[KeyOf((*id)[0])] = {type, SkipStorage(in, *type)};
    }
    ASSIGN_OR_RETURN(const Pickled* slices, unpickler_.Read(in));
    for (const Pickled* slice : slices->items) {  // Key, the whole's key, start and size.
      ASSIGN_OR_RETURN(const Storage whole, Part(storages_, KeyOf((*slice)[1])));
      const int64_t width = whole.type->bytes;
      const int64_t start = (*slice)[2].integer;
      const int64_t size = (*slice)[3].integer;
      if (start < 0 || size < 0 || size > whole.extent.bytes / width - start) {
        return Damaged("a storage does not lie within the one that it is part of");
      }
      storages_[KeyOf((*slice)[0])] = {whole.type,
                                       {whole.extent.offset + start * width, size * width}};
    }
    return absl::OkStatus();
  }

  absl::Status ReadTensors(Cursor in) {
    const auto number = [&] { return static_cast<int64_t>(in.Unsigned(8)); };
    ASSIGN_OR_RETURN(const Pickled* count, unpickler_.Read(in));
    for (int64_t i = 0; i < count->integer; ++i) {
      ASSIGN_OR_RETURN(const Pickled* id, unpickler_.Read(in));  // Key, storage and class.
      TensorView& view = views_[KeyOf((*id)[0])] = {KeyOf((*id)[1])};
      ASSIGN_OR_RETURN(const Storage storage, Part(storages_, view.storage));
      view.type = storage.type;
      const auto dimensions = static_cast<uint32_t>(number());  // The high half is padding.
      if (dimensions > kMostDimensions) return Damaged("a tensor has too many dimensions");
      for (std::vector<int64_t>* list : {&view.shape, &view.strides}) {
        std::generate_n(std::back_inserter(*list), dimensions, number);
      }
      view.start = number();
    }
    return in.status();
  }

  Unpickler unpickler_;
  std::map<std::string, Storage> storages_;
  std::map<std::string, TensorView> views_;
};

}  // namespace

PyTorchReader* PyTorchReaderFor(std::string_view start) {
  if (start.starts_with("PK\3\4")) return ReadZipForm;
  if (start.size() >= 2 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) {
    return ReadLegacyForm;
  }
  return start.size() >= 262 && start.substr(257, 5) == "ustar" ? TarForm::Read : nullptr;
}

}  // namespace likeness
