#pragma once

#include <cmath>

namespace likeness::statistics {

// Infinite for a correlation that is perfect but for rounding.
inline double FisherZ(double r) { return std::atanh(std::abs(r) > 1 - 1e-14 ? std::round(r) : r); }

}  // namespace likeness::statistics
