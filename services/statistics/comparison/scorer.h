// Compares two RDMs on the pairs that both have, ranking or centring each within those pairs.
#pragma once

#include <cstdint>

#include "services/statistics/comparison/measure.h"
#include "services/statistics/comparison/pair_sample.h"
#include "services/statistics/comparison/rdm.h"
#include "services/statistics/simd/concordance.h"

namespace likeness::statistics {

// Two pairs always correlate perfectly.
inline constexpr int kFewestPairs = 3;

// An RDM on those pairs of a sample that it has, ready to be compared. The RDM and the sample must
// outlive it. Each buffer has an element for each pair of sample().
struct Profile {
  // An upper bound, for an RDM with missing pairs or without.
  static double BytesPerPair(const Measure& measure, bool complete);

  const PairSample& sample() const { return whole_sample ? *whole_sample : own_sample; }
  bool defined() const { return sample().size() >= kFewestPairs && spread > 0; }

  const Rdm* rdm = nullptr;                  // Null for a pool of participants.
  const PairSample* whole_sample = nullptr;  // Null if the RDM lacks some of its pairs.
  PairSample own_sample;
  // The values, centred values or twice the centred ranks (which are whole numbers).
  Buffer<double> values;
  double spread = 0;  // Zero for a constant RDM (for the cosine, an RDM of zeros).
  // For Kendall's tau. A pool has no `sorted`.
  Buffer<int32_t> levels;
  int32_t level_count = 0;
  Buffer<SortedEntry> sorted;
};

struct Score {
  enum Cause { kDefined, kTooFewPairs, kFirstIsFlat, kSecondIsFlat };

  double value = kUndefined;
  int32_t pairs = 0;
  Cause cause = kTooFewPairs;
};

// Holds scratch space, so each thread needs its own.
class Scorer {
 public:
  static constexpr double kBytesPerPair = 96;  // At most.

  explicit Scorer(const Measure& measure) : measure_(measure) {}
  const Measure& measure() const { return measure_; }

  void Restrict(const Rdm& rdm, const PairSample& sample, Profile& profile);

  // Completes a profile whose `values` the caller has filled, one for each pair of `sample`. If
  // the measure ranks them, they must be whole numbers no further than `bound` from zero.
  void AdoptPool(const PairSample& sample, int64_t bound, Profile& pool);

  // Both must come from one sample. A pool must be the second, and be on the pairs of the first.
  Score Compare(const Profile& first, const Profile& second);

 private:
  void Rank(const Rdm& rdm, Profile& profile);
  void Sort(const Rdm& rdm, Profile& profile);
  template <typename Key>
  void RankPool(int64_t bound, Buffer<Key>& keys, Profile& pool);
  void FindSpread(Profile& profile);
  Score CompareAligned(const Profile& first, const Profile& second);

  const Measure& measure_;
  Buffer<int32_t> tally_;
  Buffer<uint32_t> short_keys_;
  Buffer<uint64_t> long_keys_;
  Profile first_, second_;
};

}  // namespace likeness::statistics
