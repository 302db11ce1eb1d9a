// RDMs as text.
#pragma once

#include <optional>
#include <string_view>

#include "services/store/formats/arrays/tensor.h"
#include "services/store/formats/text/sheet.h"

namespace likeness::store {

// The last columns of an exported long table. Those before them are its dimensions.
inline constexpr std::string_view kLongColumns[] = {"stimulus_a", "stimulus_b", "dissimilarity"};
// The same, where the stimuli have no ids and are numbered from 1.
inline constexpr std::string_view kUnlabelledLongColumns[] = {"position_a", "position_b",
                                                              "dissimilarity"};

// A square matrix, a triangle, lists of pairs or a long table.
absl::StatusOr<LabelledTensor> ReadRdmTable(const v1::File& file, Importing& importing);

// A row for each pair, which names its two stimuli. Nothing if the sheet is not of that kind.
absl::StatusOr<std::optional<LabelledTensor>> ReadLongRdms(const Sheet& sheet,
                                                           Importing& importing);

}  // namespace likeness::store
