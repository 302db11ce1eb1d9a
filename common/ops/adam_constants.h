// Those of Adam (Kingma & Ba 2015), as PyTorch has them.
#pragma once

namespace likeness {

inline constexpr double kAdamBeta1 = 0.9;
inline constexpr double kAdamBeta2 = 0.999;
inline constexpr double kAdamEpsilon = 1e-8;

}  // namespace likeness
