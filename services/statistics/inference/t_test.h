// Student's t, for a mean over participants or for any estimate with a standard error.
#pragma once

#include <span>

#include "services/statistics/comparison/measure.h"

namespace likeness::statistics {

// The mean and spread of those values that are not NaN.
struct Moments {
  static Moments Of(std::span<const double> values);
  double sem() const;
  // Cohen's d against zero. Undefined where the values do not vary.
  double cohens_d() const;

  int count = 0;
  double mean = kUndefined;
  double variance = kUndefined;  // With n - 1.
};

struct TTest {
  // One tail tests for a value above zero. The interval has two tails, and covers 1 - alpha.
  // All that follows from an undefined `se` is undefined. So are t and p if `se` is zero.
  static TTest Of(double value, double se, double df, bool two_tails, double alpha);

  double value = kUndefined;
  double se = kUndefined;
  double df = kUndefined;
  double lower = kUndefined;
  double upper = kUndefined;
  double t = kUndefined;
  double p = kUndefined;
  double p_corrected = kUndefined;  // For the caller, who knows the family.
};

}  // namespace likeness::statistics
