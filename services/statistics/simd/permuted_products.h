// Dot products of several RDMs with one whose stimuli are permuted. Thread-safe.
#pragma once

#include <cstdint>

namespace likeness::statistics {

// The number of permutations, and of RDMs, in one call.
inline constexpr int kBatch = 8;

// products[p][r] = the sum, over a < b, of square[orders[a][p]][orders[b][p]] * rdms[(a, b)][r].
// `square` is [stimuli, stimuli], `orders` [stimuli, kBatch] and `rdms` [pair, kBatch].
void PermutedProducts(const double* square, int stimuli, const uint16_t* orders, const double* rdms,
                      double (*products)[kBatch]);

}  // namespace likeness::statistics
