// Reads back the MATLAB files that Likeness exports. Values, labels and columns come from the
// variables that a user sees, so what was changed in MATLAB counts.
#pragma once

#include <optional>
#include <span>

#include "services/store/formats/arrays/child_parser.h"

namespace likeness::store {

// Both give nothing if the file is to be read as any other: Likeness did not write it, the request
// names another variable, or the array's sizes or times have changed.

// Refuses RDMs unless the request is for RDMs, and any other array if it is.
absl::StatusOr<std::optional<LabelledTensor>> ReadExportedArray(std::span<const Variable> variables,
                                                                Importing& importing);
absl::StatusOr<std::optional<v1::Table>> ReadExportedTable(std::span<const Variable> variables,
                                                           Importing& importing);

}  // namespace likeness::store
