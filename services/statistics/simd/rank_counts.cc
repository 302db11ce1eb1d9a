// Entries go, in the order of x, into a trie over the digits of y. Slot j of a node
// holds the sum of count * sign(j - digit) over the entries that passed through it. Two values of y
// first differ in exactly one node, so the slots along a path add up to the sum of
// count * sign(y - earlier y): a look-up is one load for each digit, and an insertion one vector.
#include "services/statistics/simd/rank_counts.h"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "services/statistics/simd/rank_counts.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace likeness::statistics::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// A node is a cache line of slots.
template <typename Slot>
struct SignTable {
  static constexpr uint32_t kSlots = 64 / sizeof(Slot);
  constexpr SignTable() {
    for (uint32_t digit = 0; digit < kSlots; ++digit) {
      for (uint32_t slot = 0; slot < kSlots; ++slot)
        of[digit][slot] = (slot > digit) - (slot < digit);
    }
  }
  alignas(64) Slot of[kSlots][kSlots];
};

template <typename Slot, int kDigits>
int64_t CountInTrie(std::span<const SortedEntry> by_x, std::span<const int32_t> y, int32_t total,
                    Buffer<Slot>& trie) {
  static constexpr SignTable<Slot> kSigns;
  constexpr uint32_t kSlots = kSigns.kSlots, kDigitBits = std::countr_zero(kSlots);
  size_t starts[kDigits] = {};
  for (int d = 1; d < kDigits; ++d)
    starts[d] = starts[d - 1] + ((total >> d * kDigitBits) + 1) * kSlots;
  trie.assign(starts[kDigits - 1], 0);
  Slot* const slots = trie.data();

  // Every insertion passes through the root. It stays in registers, so that none waits for a store.
  constexpr hn::CappedTag<Slot, kSlots> kTag;
  constexpr size_t kLanes = hn::MaxLanes(kTag), kVectors = kSlots / kLanes;
  hn::Vec<decltype(kTag)> root[kVectors];
  for (auto& vector : root) vector = hn::Zero(kTag);
  alignas(64) Slot root_slots[kSlots] = {};
  constexpr int kRootShift = (kDigits - 1) * kDigitBits;

  constexpr bool kOutgrowsCache = kDigits > 4;
  constexpr size_t kAhead = 16;
  int64_t concordance = 0;
  for (size_t i = 0, inserted = 0; i < by_x.size(); ++i) {
    if (kOutgrowsCache && i + 2 * kAhead < by_x.size()) {
      __builtin_prefetch(&y[by_x[i + 2 * kAhead].position]);
      __builtin_prefetch(slots + (y[by_x[i + kAhead].position] >> 1));
    }
    const SortedEntry entry = by_x[i];
    const uint32_t level = y[entry.position] >> 1;
    int64_t signs = root_slots[level >> kRootShift];
    HWY_UNROLL(8)
    for (int d = 0; d < kDigits - 1; ++d) signs += slots[starts[d] + (level >> d * kDigitBits)];
    concordance += signs * entry.count;
    if (!entry.ends_tie) continue;

    const auto insert = [&](uint32_t path, Slot count) HWY_ATTR {
      HWY_UNROLL(4)
      for (size_t v = 0; v < kVectors; ++v) {
        const auto step = [&](uint32_t digit) HWY_ATTR {
          return hn::Load(kTag, kSigns.of[digit] + v * kLanes) * hn::Set(kTag, count);
        };
        root[v] += step(path >> kRootShift);
        hn::Store(root[v], kTag, root_slots + v * kLanes);
        HWY_UNROLL(8)
        for (int d = 0; d < kDigits - 1; ++d) {
          const uint32_t prefix = path >> d * kDigitBits;
          Slot* const node = slots + starts[d] + prefix / kSlots * kSlots + v * kLanes;
          hn::Store(hn::Load(kTag, node) + step(prefix % kSlots), kTag, node);
        }
      }
    };
    for (; inserted < i; ++inserted) insert(y[by_x[inserted].position] >> 1, by_x[inserted].count);
    insert(level, entry.count);
    ++inserted;
  }
  return concordance;
}

int64_t Concordance(std::span<const SortedEntry> by_x, std::span<const int32_t> y, int32_t total,
                    Trie& trie) {
  if (total <= 1 << 10) return CountInTrie<int16_t, 2>(by_x, y, total, trie.short_slots);
  if (total < 1 << 15) return CountInTrie<int16_t, 3>(by_x, y, total, trie.short_slots);
  if (total <= 1 << 20) return CountInTrie<int32_t, 5>(by_x, y, total, trie.long_slots);
  if (total <= 1 << 24) return CountInTrie<int32_t, 6>(by_x, y, total, trie.long_slots);
  return CountInTrie<int32_t, 7>(by_x, y, total, trie.long_slots);
}

void CountsToRanks(std::span<int32_t> counts) {
  constexpr hn::ScalableTag<int32_t> kTag;
  constexpr size_t kLanes = hn::MaxLanes(kTag);
  auto before = hn::Set(kTag, -1);
  for (size_t at = 0; at < counts.size(); at += kLanes) {
    const auto own = hn::LoadN(kTag, &counts[at], counts.size() - at);
    auto running = own + own;
    HWY_UNROLL(4)
    for (size_t by = 1; by < kLanes; by *= 2) running += hn::SlideUpLanes(kTag, running, by);
    hn::StoreN(before + running - own, kTag, &counts[at], counts.size() - at);
    before += hn::BroadcastLane<kLanes - 1>(running);
  }
}

}  // namespace likeness::statistics::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace likeness::statistics {

int64_t Concordance(std::span<const SortedEntry> by_x, std::span<const int32_t> y, int32_t total,
                    Trie& trie) {
  HWY_EXPORT(Concordance);
  return HWY_DYNAMIC_DISPATCH(Concordance)(by_x, y, total, trie);
}

void CountsToRanks(std::span<int32_t> counts) {
  HWY_EXPORT(CountsToRanks);
  HWY_DYNAMIC_DISPATCH(CountsToRanks)(counts);
}

}  // namespace likeness::statistics
#endif
