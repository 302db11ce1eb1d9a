#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace likeness::statistics {

// A correction of p-values for the number of tests in their family.
struct Correction {
  // The corrected values, to be compared with alpha. An undefined test stays so, and is no member
  // of the family.
  std::vector<double> Apply(std::span<const double> p) const;

  std::string_view name;
  // What multiplies the p-value that is `rank`th from the smallest, counting from 1.
  double (*factor)(double rank, double tests);
  // Order is restored from the largest p-value down, not from the smallest up.
  bool step_up;
  // Follows "corrected by".
  std::string_view description;
};

inline constexpr Correction kCorrections[] = {
    {"none", [](double, double) { return 1.0; }, false, ""},
    {"bonferroni", [](double, double tests) { return tests; }, false, "Bonferroni's method"},
    {"holm", [](double rank, double tests) { return tests - rank + 1; }, false,
     "Holm's (1979) method"},
    {"fdr", [](double rank, double tests) { return tests / rank; }, true,
     "the false discovery rate (Benjamini & Hochberg, 1995)"},
};

}  // namespace likeness::statistics
