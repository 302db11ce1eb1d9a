#include "services/statistics/comparison/scorer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "hwy/contrib/sort/vqsort.h"
#include "services/statistics/simd/vectors.h"

namespace likeness::statistics {

double Profile::BytesPerPair(const Measure& measure, bool complete) {
  return sizeof(double) + (complete ? 0 : PairSample::kBytesPerPair) +
         (measure.product == Measure::kOfOrders ? sizeof(int32_t) + sizeof(SortedEntry) : 0);
}

void Scorer::Restrict(const Rdm& rdm, const PairSample& sample, Profile& profile) {
  profile.rdm = &rdm;
  profile.whole_sample = &sample;
  if (!rdm.complete) {
    profile.own_sample.Select(sample, [&](int32_t pair) { return rdm.Has(pair); });
    if (profile.own_sample.size() < sample.size()) profile.whole_sample = nullptr;
  }
  const std::span<const int32_t> pairs = profile.sample().pairs;
  profile.values.resize(pairs.size());
  if (measure_.ranks()) {
    Rank(rdm, profile);
  } else {
    for (size_t i = 0; i < pairs.size(); ++i) profile.values[i] = rdm.values[pairs[i]];
  }
  if (measure_.product == Measure::kOfOrders) Sort(rdm, profile);
  FindSpread(profile);
}

// Twice a centred rank is the count below less the count above.
void Scorer::Rank(const Rdm& rdm, Profile& profile) {
  const PairSample& sample = profile.sample();
  tally_.assign(rdm.level_count, 0);
  for (size_t i = 0; i < sample.size(); ++i)
    tally_[rdm.levels[sample.pairs[i]]] += sample.counts[i];
  int32_t balance = -sample.total;
  for (int32_t& tally : tally_) {
    const int32_t tied = std::exchange(tally, balance + tally);
    balance += 2 * tied;
  }
  for (size_t i = 0; i < sample.size(); ++i)
    profile.values[i] = tally_[rdm.levels[sample.pairs[i]]];
}

// A counting sort. Levels that the sample lacks are closed up, which makes Concordance faster.
void Scorer::Sort(const Rdm& rdm, Profile& profile) {
  const PairSample& sample = profile.sample();
  profile.levels.resize(sample.size());
  profile.sorted.resize(sample.size());
  tally_.assign(rdm.level_count + 1, 0);
  for (const int32_t pair : sample.pairs) ++tally_[rdm.levels[pair] + 1];
  std::partial_sum(tally_.begin(), tally_.end(), tally_.begin());
  for (size_t i = 0; i < sample.size(); ++i) {
    profile.sorted[tally_[rdm.levels[sample.pairs[i]]]++] = {
        static_cast<int32_t>(i), static_cast<uint32_t>(sample.counts[i]), false};
  }
  for (const int32_t end : tally_) {
    if (end > 0) profile.sorted[end - 1].ends_tie = true;
  }
  int32_t level = 0;
  for (const SortedEntry entry : profile.sorted) {
    profile.levels[entry.position] = level;
    level += entry.ends_tie;
  }
  profile.level_count = level;
}

void Scorer::AdoptPool(const PairSample& sample, int64_t bound, Profile& pool) {
  pool.whole_sample = &sample;
  if (measure_.ranks()) {
    const bool fits = std::bit_width<uint64_t>(2 * bound) + std::bit_width(sample.size()) <= 32;
    fits ? RankPool(bound, short_keys_, pool) : RankPool(bound, long_keys_, pool);
  }
  FindSpread(pool);
}

// Sorts keys that hold a value above its position.
template <typename Key>
void Scorer::RankPool(int64_t bound, Buffer<Key>& keys, Profile& pool) {
  using Signed = std::make_signed_t<Key>;
  const PairSample& sample = pool.sample();
  const size_t size = sample.size();
  const int position_bits = std::bit_width(size);
  const Key low = (Key{1} << position_bits) - 1;
  keys.resize(size);
  for (size_t i = 0; i < size; ++i) {
    keys[i] = static_cast<Key>(static_cast<Signed>(pool.values[i] + bound)) << position_bits | i;
  }
  hwy::VQSort(keys.data(), size, hwy::SortAscending());

  pool.levels.resize(size);
  tally_.resize(size + 1);
  int32_t* const below = tally_.data();  // The count of pairs below each level.
  int32_t level = 0, seen = below[0] = 0;
  Key previous = size > 0 ? keys[0] : 0;
  for (const Key key : keys) {
    level += (key ^ std::exchange(previous, key)) > low;
    pool.levels[key & low] = level;
    below[level + 1] = seen += sample.counts[key & low];
  }
  pool.level_count = level + 1;
  for (size_t i = 0; i < size; ++i) {
    pool.values[i] = below[pool.levels[i]] + below[pool.levels[i] + 1] - seen;
  }
}

void Scorer::FindSpread(Profile& profile) {
  const PairSample& sample = profile.sample();
  const double n = sample.total;
  if (measure_.product == Measure::kOfCentredValues) {
    profile.spread = Centre(sample.weights, n, profile.values);
  } else if (measure_.untied_spread) {
    const bool flat = std::ranges::all_of(profile.values, [](double rank) { return rank == 0; });
    const bool orders = measure_.product == Measure::kOfOrders;
    profile.spread = flat ? 0 : orders ? n * (n - 1) / 2 : n * (n * n - 1) / 3;
  } else if (measure_.product == Measure::kOfOrders) {
    tally_.assign(profile.level_count, 0);
    for (size_t i = 0; i < sample.size(); ++i) tally_[profile.levels[i]] += sample.counts[i];
    int64_t untied = 0;
    for (const int64_t tied : tally_) untied += tied * (sample.total - tied);
    profile.spread = untied / 2.0;
  } else {
    profile.spread = WeightedDot(sample.weights, profile.values, profile.values);
  }
}

Score Scorer::Compare(const Profile& first, const Profile& second) {
  if (&first.sample() == &second.sample()) return CompareAligned(first, second);
  Restrict(*second.rdm, first.sample(), second_);
  if (second_.whole_sample) return CompareAligned(first, second_);
  Restrict(*first.rdm, second_.sample(), first_);
  return CompareAligned(first_, second_);
}

Score Scorer::CompareAligned(const Profile& first, const Profile& second) {
  const int32_t pairs = first.sample().size();
  if (pairs < kFewestPairs) return {kUndefined, pairs, Score::kTooFewPairs};
  if (!first.defined()) return {kUndefined, pairs, Score::kFirstIsFlat};
  if (!second.defined()) return {kUndefined, pairs, Score::kSecondIsFlat};
  const double product = measure_.product == Measure::kOfOrders
                             ? Concordance(first.sorted, second.levels, second.level_count, tally_)
                             : WeightedDot(first.sample().weights, first.values, second.values);
  const double value = product / std::sqrt(first.spread * second.spread);
  return {std::clamp(value, -1.0, 1.0), pairs, Score::kDefined};
}

}  // namespace likeness::statistics
