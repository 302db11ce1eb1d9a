// The figure kind HeatMaps.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/data/chunks.h"

namespace likeness::studies {

// How many RDMs an Array [..., pair] holds.
int64_t RdmCount(const v1::Array& rdms);

// The labels of the RDM's place in the leading dimensions; empty if there are none.
std::string RdmLabel(const v1::Array& rdms, int64_t index);

// How to read these RDMs' heat maps.
std::string HeatMapKey(const v1::Array& rdms);

// One RDM as an SVG, a column wide. It is read a row at a time, and a large one is averaged in
// blocks, so neither memory nor the file grows with its pairs. Thread-safe.
absl::StatusOr<std::string> DrawHeatMap(const v1::Array& rdms, int64_t index,
                                        std::string_view title, Context& context);

}  // namespace likeness::studies
