#include "services/statistics/inference/correction.h"

#include <algorithm>
#include <cmath>

namespace likeness::statistics {

std::vector<double> Correction::Apply(std::span<const double> p) const {
  std::vector<double> corrected(p.begin(), p.end());
  std::vector<double*> rising;
  for (double& value : corrected) {
    if (!std::isnan(value)) rising.push_back(&value);
  }
  std::ranges::sort(rising, [](const double* a, const double* b) { return *a < *b; });
  const int tests = rising.size();
  for (int i = 0; i < tests; ++i) *rising[i] = std::min(1.0, *rising[i] * factor(i + 1, tests));
  if (step_up) {
    for (int i = tests - 2; i >= 0; --i) *rising[i] = std::min(*rising[i], *rising[i + 1]);
  } else {
    for (int i = 1; i < tests; ++i) *rising[i] = std::max(*rising[i], *rising[i - 1]);
  }
  return corrected;
}

}  // namespace likeness::statistics
