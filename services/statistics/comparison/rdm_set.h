#pragma once

#include <span>
#include <vector>

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "services/statistics/comparison/scorer.h"

namespace likeness::statistics {

// The RDMs of one analysis, each with its profile on all the pairs that it has. Thread-safe once
// loaded.
class RdmSet {
 public:
  // Fills in the dissimilarities of one RDM. Called from several threads.
  using Reader = absl::FunctionRef<absl::Status(int index, std::span<double> pairs)>;

  RdmSet(const Measure& measure, int stimuli) : measure_(measure), stimuli_(stimuli) {}
  RdmSet(const RdmSet&) = delete;  // The profiles point into it.

  // Every comparison must involve an RDM that `leads`, such as a participant. Pairs that none of
  // those has are left out at once.
  absl::Status Load(int count, absl::FunctionRef<bool(int index)> leads, Reader read,
                    Context& context);

  const Measure& measure() const { return measure_; }
  int stimuli() const { return stimuli_; }
  const PairSample& sample() const { return sample_; }
  bool has_every_pair() const { return observed_.empty(); }
  bool InSample(int32_t pair) const { return observed_.empty() || observed_[pair]; }
  const Profile& operator[](int index) const { return profiles_[index]; }
  // The memory that it holds, and the part of that which the profiles take.
  double bytes() const { return bytes_; }
  double profile_bytes() const { return profile_bytes_; }

  struct Comparison {
    int first, second;
  };
  absl::StatusOr<std::vector<Score>> Compare(std::span<const Comparison> comparisons,
                                             Context& context) const;
  // The scores [second, first].
  absl::StatusOr<std::vector<Score>> CompareEach(std::span<const int> firsts,
                                                 std::span<const int> seconds,
                                                 Context& context) const;

 private:
  const Measure& measure_;
  const int stimuli_;
  std::vector<Rdm> rdms_;
  std::vector<bool> observed_;  // Empty if a leading RDM is complete.
  PairSample sample_;
  std::vector<Profile> profiles_;
  double bytes_ = 0, profile_bytes_ = 0;
};

}  // namespace likeness::statistics
