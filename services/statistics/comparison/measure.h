// The ways to say how alike two RDMs are. Each is a product of the two, over the root of the
// product of their spreads.
#pragma once

#include <limits>
#include <string_view>

namespace likeness::statistics {

// The value of anything undefined. Its cause travels beside it.
inline constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();

struct Measure {
  enum Product {
    kOfValues,
    kOfCentredValues,
    kOfCentredRanks,
    kOfOrders,  // Concordant less discordant pairs of pairs.
  };

  bool ranks() const { return product == kOfCentredRanks || product == kOfOrders; }
  // Two unrelated RDMs score zero on average.
  bool is_correlation() const { return product != kOfValues; }

  std::string_view name;
  Product product;
  // The spread is that of an RDM without ties, so that predicting ties earns nothing.
  bool untied_spread;
  // For a methods section.
  std::string_view description;
};

inline constexpr Measure kMeasures[] = {
    {"rho-a", Measure::kOfCentredRanks, true,
     "Spearman's rank correlation under random tie-breaking (rho-a; Schütt et al., 2023)"},
    {"pearson", Measure::kOfCentredValues, false, "Pearson's correlation"},
    {"spearman", Measure::kOfCentredRanks, false, "Spearman's rank correlation"},
    {"tau-a", Measure::kOfOrders, true, "Kendall's tau-a"},
    {"tau-b", Measure::kOfOrders, false, "Kendall's tau-b"},
    {"cosine", Measure::kOfValues, false, "cosine similarity"},
};

}  // namespace likeness::statistics
