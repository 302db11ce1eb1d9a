// The names that a checkpoint's pickle may use: those of tensors and of plain data.
#pragma once

#include <string>
#include <string_view>

#include "common/errors/status.h"

namespace likeness {

// Its dotted name as today's Python, NumPy and PyTorch for the CPU spell it, if it is allowed.
absl::StatusOr<std::string> AllowGlobal(std::string_view module, std::string_view name);

bool MakesDict(std::string_view global);

// That the file holds code. `evidence` continues "it ".
absl::Status HoldsCode(std::string_view evidence);

struct ValueType {
  std::string_view torch_name;  // As in torch.FloatStorage and torch.FloatTensor.
  std::string_view name;        // In safetensors.
  int bytes;
};

// The type of a class such as "torch.FloatStorage", if its name has this ending; or null.
const ValueType* TypeOfClass(std::string_view global, std::string_view ending);

}  // namespace likeness
