#include "services/statistics/inference/t_test.h"

#include <boost/math/distributions/students_t.hpp>
#include <cmath>

namespace likeness::statistics {
namespace {

// Scores are of order 1, so a smaller spread is rounding error.
constexpr double kLeastSpread = 1e-14;

}  // namespace

Moments Moments::Of(std::span<const double> values) {
  Moments moments;
  double sum = 0, squares = 0;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    sum += value;
    ++moments.count;
  }
  if (moments.count == 0 || std::isinf(sum)) return moments;
  moments.mean = sum / moments.count;
  for (const double value : values) {
    if (!std::isnan(value)) squares += (value - moments.mean) * (value - moments.mean);
  }
  if (moments.count > 1) moments.variance = squares / (moments.count - 1);
  return moments;
}

double Moments::sem() const { return std::sqrt(variance / count); }

double Moments::cohens_d() const {
  return sem() > kLeastSpread ? mean / std::sqrt(variance) : kUndefined;
}

TTest TTest::Of(double value, double se, double df, bool two_tails, double alpha) {
  TTest test{.value = value};
  if (std::isnan(value) || std::isnan(se) || !(df >= 1)) return test;
  const boost::math::students_t student(df);
  const double margin = se * quantile(complement(student, alpha / 2));
  test.se = se;
  test.df = df;
  test.lower = value - margin;
  test.upper = value + margin;
  if (se <= kLeastSpread) return test;
  test.t = value / se;
  test.p = two_tails ? 2 * cdf(student, -std::abs(test.t)) : cdf(student, -test.t);
  return test;
}

}  // namespace likeness::statistics
