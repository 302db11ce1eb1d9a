// Entries go, in the order of x, into a trie over the hexadecimal digits of y. Slot j of a node
// holds the sum of count * sign(j - digit) over the entries that passed through it. Two values of y
// first differ in exactly one node, so the slots along a path add up to the sum of
// count * sign(y - earlier y): a look-up is one load for each digit, and an insertion one vector.
#include "services/statistics/simd/concordance.h"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "services/statistics/simd/concordance.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace likeness::statistics::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr int kDigitBits = 4, kSlots = 1 << kDigitBits, kMostDigits = 8;

struct SignTable {
  constexpr SignTable() {
    for (int digit = 0; digit < kSlots; ++digit) {
      for (int slot = 0; slot < kSlots; ++slot) of[digit][slot] = (slot > digit) - (slot < digit);
    }
  }
  alignas(64) int32_t of[kSlots][kSlots];
};
constexpr SignTable kSigns;

template <int kDigits = 1>
int64_t CountInTrie(std::span<const SortedEntry> by_x, std::span<const int32_t> y, int32_t y_levels,
                    Buffer<int32_t>& tree) {
  if constexpr (kDigits < kMostDigits) {
    if (y_levels > 1 << kDigits * kDigitBits) {
      return CountInTrie<kDigits + 1>(by_x, y, y_levels, tree);
    }
  }
  size_t starts[kDigits + 1] = {};
  for (int d = 0; d < kDigits; ++d) {
    starts[d + 1] = starts[d] + ((y_levels >> d * kDigitBits) / kSlots + 1) * kSlots;
  }
  tree.assign(starts[kDigits], 0);
  int32_t* const slots = tree.data();

  constexpr hn::CappedTag<int32_t, kSlots> kTag;
  constexpr bool kOutgrowsCache = kDigits > 4;
  constexpr size_t kAhead = 16;
  int64_t concordance = 0;
  for (size_t i = 0, inserted = 0; i < by_x.size(); ++i) {
    if (kOutgrowsCache && i + 2 * kAhead < by_x.size()) {
      __builtin_prefetch(&y[by_x[i + 2 * kAhead].position]);
      __builtin_prefetch(slots + y[by_x[i + kAhead].position]);
    }
    const uint32_t level = y[by_x[i].position];
    int64_t signs = 0;
    HWY_UNROLL(8)
    for (int d = 0; d < kDigits; ++d) signs += slots[starts[d] + (level >> d * kDigitBits)];
    concordance += signs * by_x[i].count;
    if (!by_x[i].ends_tie) continue;
    for (; inserted <= i; ++inserted) {
      const auto count = hn::Set(kTag, by_x[inserted].count);
      const uint32_t path = y[by_x[inserted].position];
      HWY_UNROLL(8)
      for (int d = 0; d < kDigits; ++d) {
        const uint32_t prefix = path >> d * kDigitBits;
        int32_t* const node = slots + starts[d] + prefix / kSlots * kSlots;
        for (size_t lane = 0; lane < kSlots; lane += hn::Lanes(kTag)) {
          const auto step = hn::Load(kTag, kSigns.of[prefix % kSlots] + lane) * count;
          hn::Store(hn::Load(kTag, node + lane) + step, kTag, node + lane);
        }
      }
    }
  }
  return concordance;
}

}  // namespace likeness::statistics::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace likeness::statistics {

int64_t Concordance(std::span<const SortedEntry> by_x, std::span<const int32_t> y, int32_t y_levels,
                    Buffer<int32_t>& tree) {
  HWY_EXPORT_T(Table, CountInTrie<1>);
  return HWY_DYNAMIC_DISPATCH_T(Table)(by_x, y, y_levels, tree);
}

}  // namespace likeness::statistics
#endif
