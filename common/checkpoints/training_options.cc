#include "common/checkpoints/training_options.h"

#include <algorithm>

#include "common/checkpoints/pytorch.h"
#include "common/checkpoints/safetensors.h"

namespace likeness {

absl::StatusOr<std::map<std::string, std::string>> ReadTrainingOptions(const ByteSource& file) {
  std::map<std::string, std::string> options;
  const auto look = [&](const Pickled& root) {
    const Pickled* opts = root.Find("opts");
    if (opts != nullptr && opts->state != nullptr) opts = opts->state;  // An argparse.Namespace.
    if (opts == nullptr || opts->kind != Pickled::kDict) return PickledTensors();
    for (size_t i = 0; i < opts->items.size(); i += 2) {
      const Pickled& value = (*opts)[i + 1];
      if (value.kind != Pickled::kText && value.kind != Pickled::kInteger) continue;
      options[KeyOf((*opts)[i])] = KeyOf(value);
    }
    return PickledTensors();
  };
  std::string start(std::min<int64_t>(file.size, 512), '\0');
  RETURN_IF_ERROR(file.read(0, start));
  PyTorchReader* const read = StartsLikeSafetensors(start) ? nullptr : PyTorchReaderFor(start);
  if (read != nullptr) RETURN_IF_ERROR(read(file, look, Unpickler::kMostBytes).status());
  return options;
}

}  // namespace likeness
