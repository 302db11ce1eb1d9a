// The numerator of Kendall's tau, in O(n log n). Thread-safe.
#pragma once

#include <cstdint>
#include <span>

#include "services/statistics/memory/buffer.h"

namespace likeness::statistics {

// One observation, in a list that is sorted by x.
struct SortedEntry {
  int32_t position;  // Of its y.
  uint32_t count : 31;
  uint32_t ends_tie : 1;  // The next entry has a greater x, or there is none.
};

// The sum, over all pairs of entries, of count * count * sign(x - x) * sign(y - y).
// Each y is at least 0 and below `y_levels`. `tree` is scratch space.
int64_t Concordance(std::span<const SortedEntry> by_x, std::span<const int32_t> y, int32_t y_levels,
                    Buffer<int32_t>& tree);

}  // namespace likeness::statistics
