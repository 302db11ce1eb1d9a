#pragma once

#include <span>

#include "likeness/v1/data.pb.h"
#include "services/statistics/memory/buffer.h"

namespace likeness::statistics {

// The RDM of a column's `rows`, in that order. Numbers give their absolute difference; texts, and
// `categorical` numbers, give 0 if equal and 1 if not. The pairs of a missing value are missing.
Buffer<double> AttributeDistances(const v1::Column& column, std::span<const int> rows,
                                  bool categorical);

}  // namespace likeness::statistics
