// The linear model of a mixed design, with every interaction. Groups count equally, whatever their
// sizes, which makes the sums of squares type III. Memory grows as participants × cells.
#pragma once

#include <map>
#include <vector>

#include "common/compute/context.h"
#include "services/statistics/anova/design.h"
#include "services/statistics/inference/t_test.h"

namespace likeness::statistics::anova {

// How participants vary in one term of the within factors: the error of that term, and of its
// interactions with the between factors.
struct Stratum {
  double mean_square() const { return squares / df; }

  double squares = 0;  // Zero if they are only rounding error.
  double df = 0;
  std::vector<double> group_squares;  // Their share of `squares`.
  // Both are 1 for a term with one degree of freedom. Huynh and Feldt's has Lecoutre's (1991)
  // correction for groups, and may pass 1.
  double greenhouse_geisser = 1, huynh_feldt = 1;
  // Undefined there too, and where the covariance is singular.
  double mauchly_w = kUndefined, mauchly_p = kUndefined;
};

// A term's F, with its degrees of freedom before any correction for sphericity.
struct Ratio {
  double f = kUndefined, df = 0, error_df = 0;
};

// All figures are of the scores times `scale`, which brings them near 1. Thread-safe once fitted.
struct MixedModel {
  // Variances stay pooled if there is one group, or a group of one.
  static absl::StatusOr<MixedModel> Fit(const Design& design, bool separate_variances,
                                        Context& context);

  // A group's part of a row that has a value for each participant.
  template <typename Row>
  Row Of(int group, Row row) const {
    return row.subspan(group_starts[group], group_sizes[group]);
  }

  double scale;
  bool separate_variances = false;
  std::vector<int> group_sizes, group_starts;
  int error_df;                    // Participants less groups.
  Matrix means;                    // [within cell, group]
  Matrix residuals;                // [within cell, participant]
  std::map<Term, Stratum> strata;  // For each term of the within factors.
  std::vector<double> squares;     // For each term.
  std::vector<Ratio> ratios;       // For each term, with separate variances. Otherwise empty.
};

// Zero for a sum of `count` squares of scaled scores that is only rounding error.
inline double AboveRounding(double squares, double count) {
  return squares > 1e-28 * count ? squares : 0;
}

}  // namespace likeness::statistics::anova
