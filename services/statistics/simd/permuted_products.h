#pragma once

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "services/statistics/memory/buffer.h"

namespace likeness::statistics {

// Dot products of a few RDMs with one whose stimuli are permuted. Thread-safe.
class PermutedProducts {
 public:
  // The number of permutations in one call, and the most RDMs.
  static constexpr int kBatch = 8;
  using Products = double[kBatch][kBatch];

  // `permuted` holds that one's pairs, and value(rdm, pair) gives the others'.
  PermutedProducts(std::span<const double> permuted, int stimuli, int rdms,
                   absl::FunctionRef<double(int rdm, int64_t pair)> value);

  // products[p][r] = the sum, over a < b, of permuted(orders[a][p], orders[b][p]) * value(r, (a,
  // b)). `orders` is [stimuli, kBatch].
  void Compute(const uint16_t* orders, Buffer<double>& scratch, Products& products) const;

 private:
  int stimuli_;
  int stride_;  // Of the square's rows: whole vectors.
  int rdms_;
  Buffer<double> square_, packed_;
};

}  // namespace likeness::statistics
