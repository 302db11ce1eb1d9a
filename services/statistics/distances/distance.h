#pragma once

#include <string_view>

namespace likeness::statistics {

// A distance between feature vectors. Each follows from the squared Euclidean distance between
// the vectors, once they have been prepared as it says.
struct Distance {
  std::string_view name;
  bool centre;     // Subtract each vector's mean.
  bool normalise;  // Divide by its length, and halve the result, which gives 1 - cos.
  bool root;
  std::string_view description;
};

inline constexpr Distance kDistances[] = {
    {"cosine", false, true, false, "one minus the cosine"},
    {"correlation", true, true, false, "one minus Pearson's correlation"},
    {"euclidean", false, false, true, "the Euclidean distance"},
    {"sqeuclidean", false, false, false, "the squared Euclidean distance"},
};

}  // namespace likeness::statistics
