#pragma once

#include <algorithm>

#include "common/api/commands.h"

namespace likeness::statistics {

// The row of kMeasures, kDistances or kCorrections that a request's enum names. The request's
// rules have been checked, and a test checks that every value has a row.
template <typename Row, size_t kRows, typename Enum>
const Row& Chosen(const Row (&table)[kRows], Enum choice) {
  return *std::ranges::find(table, Spelling(choice), &Row::name);
}

}  // namespace likeness::statistics
