// RDMs as text.
#pragma once

#include <optional>
#include <string_view>

#include "services/store/formats/arrays/tensor.h"
#include "services/store/formats/text/sheet.h"

namespace likeness::store {

// The last columns of an exported long table. Each column before them is a dimension.
inline constexpr std::string_view kLongColumns[] = {"stimulus_a", "stimulus_b", "dissimilarity"};

// A square matrix, a triangle, lists of pairs or a long table.
absl::StatusOr<LabelledTensor> ReadRdmTable(const v1::File& file, Importing& importing);

// A row for each pair, which names its two stimuli. Nothing if the sheet is not of that kind.
absl::StatusOr<std::optional<LabelledTensor>> ReadLongRdms(const Sheet& sheet,
                                                           Importing& importing);

}  // namespace likeness::store
