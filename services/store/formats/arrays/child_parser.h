// The store's side of likeness-parse.
#pragma once

#include <string>
#include <vector>

#include "services/store/formats/arrays/tensor.h"
#include "services/store/formats/files.h"

namespace likeness::store {

// An array in a MATLAB or npz file.
struct Variable {
  std::string name;
  // UNIMPLEMENTED if it is of a kind that is not read; another error if it cannot be read.
  absl::StatusOr<Tensor> tensor;
  // So many of its first axes index the cells or structs that it was joined from.
  int container_axes = 0;
};

// Reads all variables in a child process, under caps on memory and time. Thread-safe.
absl::StatusOr<std::vector<Variable>> ReadVariables(const v1::File& file, FileFormat format,
                                                    Context& context);

}  // namespace likeness::store
