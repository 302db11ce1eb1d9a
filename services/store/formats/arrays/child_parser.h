// What likeness-parse reads from a file.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "services/store/formats/arrays/child_process.h"
#include "services/store/formats/arrays/tensor.h"
#include "services/store/formats/files.h"
#include "services/store/formats/parser/protocol.h"

namespace likeness::store {

// All of it is thread-safe, and runs the child under caps on memory and time.

struct ParsedRecord {
  Record header;
  std::string name;
  std::string_view content;
};

struct ParsedFile {
  std::vector<ParsedRecord> records;
  std::shared_ptr<const void> owner;  // Of their contents.
};

absl::StatusOr<ParsedFile> ParseInChild(std::string_view job, const Bytes& file, Context& context);

// An array in a MATLAB, npz or HDF5 file.
struct Variable {
  std::string name;
  // UNIMPLEMENTED if it is of a kind that is not read; another error if it cannot be read.
  absl::StatusOr<Tensor> tensor;
  // So many of its first axes index the cells or structs that it was joined from.
  int container_axes = 0;
};

absl::StatusOr<std::vector<Variable>> ReadVariables(const v1::File& file, FileFormat format,
                                                    Context& context);

}  // namespace likeness::store
