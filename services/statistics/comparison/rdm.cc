#include "services/statistics/comparison/rdm.h"

#include <algorithm>
#include <bit>

#include "hwy/contrib/sort/vqsort.h"
#include "services/statistics/simd/vectors.h"

namespace likeness::statistics {
namespace {

// An integer that sorts as the number does. Adding zero makes -0 and +0 one.
uint64_t OrderedBits(double value) {
  const int64_t bits = std::bit_cast<int64_t>(value + 0.0);
  return bits ^ ((bits >> 63) | INT64_MIN);
}

// A key is a value's high bits with the pair's index in place of the low ones, which sorts twice
// as fast as both in full. Each run of keys with equal high bits is sorted again by the low ones.
void FindLevels(std::span<const double> pairs, Buffer<uint64_t>& keys, Rdm& rdm) {
  const int index_bits = std::bit_width(pairs.size());
  const uint64_t low = (uint64_t{1} << index_bits) - 1;
  keys.resize(pairs.size());
  size_t present = 0;
  for (size_t pair = 0; pair < pairs.size(); ++pair) {
    keys[present] = (OrderedBits(pairs[pair]) & ~low) | pair;
    present += !std::isnan(pairs[pair]);
  }
  rdm.complete = present == pairs.size();
  rdm.levels.resize(pairs.size());
  if (!rdm.complete) std::ranges::fill(rdm.levels, Rdm::kMissing);
  hwy::VQSort(keys.data(), present, hwy::SortAscending());

  int32_t level = 0;
  for (size_t first = 0, end = 1; first < present; first = end++) {
    while (end < present && (keys[end] ^ keys[first]) <= low) ++end;
    if (end == first + 1) {
      rdm.levels[keys[first] & low] = level++;
      continue;
    }
    const std::span run(&keys[first], end - first);
    for (uint64_t& key : run)
      key = (OrderedBits(pairs[key & low]) & low) << index_bits | (key & low);
    if (!std::ranges::is_sorted(run)) hwy::VQSort(run.data(), run.size(), hwy::SortAscending());
    for (size_t i = 0; i < run.size(); ++i) {
      rdm.levels[run[i] & low] = level;
      level += i + 1 == run.size() || (run[i] ^ run[i + 1]) > low;
    }
  }
  rdm.level_count = level;
}

}  // namespace

Rdm Rdm::For(const Measure& measure, std::span<const double> pairs, Buffer<uint64_t>& keys) {
  Rdm rdm;
  if (measure.ranks()) {
    FindLevels(pairs, keys, rdm);
    return rdm;
  }
  rdm.values.resize(pairs.size());
  ShiftAndScale(pairs, 0, PowerOfTwoScale(LargestMagnitude(pairs)), rdm.values);
  rdm.complete = FirstNotFinite(pairs) == pairs.size();
  return rdm;
}

}  // namespace likeness::statistics
