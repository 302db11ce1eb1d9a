// Estimated marginal means and their pairwise differences, as in R's emmeans. Thread-safe.
#pragma once

#include <string>
#include <vector>

#include "likeness/v1/anova.pb.h"
#include "services/statistics/anova/mixed_model.h"

namespace likeness::statistics::anova {

// The means of one term's cells, each over all levels of the other factors with equal weights.
// `design` and `model` must outlive it.
class MarginalMeans {
 public:
  MarginalMeans(const Design& design, const MixedModel& model, Term term,
                const v1::AnovaRequest& request);

  // These are in the scores' own unit.
  TTest Mean(int cell) const;
  TTest Difference(int a, int b) const;
  // The difference over the standard deviation of participants' differences or, for separate
  // people, of their scores. Both are pooled over all groups.
  double CohensD(int a, int b) const;
  int Participants(int cell) const { return participants_[GroupOf(cell)]; }

 private:
  int GroupOf(int cell) const { return cell / residuals_.rows(); }
  int WithinOf(int cell) const { return cell % residuals_.rows(); }
  // Of one participant's score in a cell, and of the difference between two.
  double Variance(int cell) const;
  double Variance(int a, int b) const;
  // The same as the ANOVA's strata estimate them, with Satterthwaite's degrees of freedom. `b` may
  // be negative, for none.
  std::pair<double, double> Pooled(int a, int b) const;
  // The test of a's mean less b's, or of a's alone, by each group's own variance (Welch 1947).
  TTest Separate(double value, int a, int b) const;
  TTest Test(double value, double variance, double df) const;

  const Design& design_;
  const MixedModel& model_;
  const Term term_;
  const bool pooled_;
  const double alpha_;
  std::vector<double> means_;
  // For each cell of the term's between factors: its groups, its size, and what a participant's
  // variance is multiplied by in its mean.
  std::vector<std::vector<int>> groups_;
  std::vector<int> participants_;
  std::vector<double> weights_;
  Matrix residuals_;  // [cell of the term's within factors, participant]
};

// All pairs of the cells of `compared`, at each cell of `at`.
struct Effect {
  auto operator<=>(const Effect&) const = default;
  // Such as "model|task".
  std::string Name(const Design& design) const;

  Term compared, at;
};

struct Contrast {
  Effect effect;
  int at, a, b;  // Cells.
  TTest test;
  double cohens_d;
  int family_size;
};

// The request's post-hoc tests, corrected.
absl::StatusOr<std::vector<Contrast>> TestContrasts(const Design& design, const MixedModel& model,
                                                    const v1::AnovaRequest& request,
                                                    Context& context);

}  // namespace likeness::statistics::anova
