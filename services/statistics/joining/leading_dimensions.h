// The RDMs or feature matrices that an Array holds along the dimensions before their own.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "likeness/v1/data.pb.h"

namespace likeness::statistics {

// `array` must outlive it. Thread-safe.
class LeadingDimensions {
 public:
  // `own` is 1 for [..., pair], and 2 for [..., stimulus, unit].
  LeadingDimensions(const v1::Array& array, int own);

  // The number of matrices.
  int64_t count() const { return count_; }
  // The names of the dimensions that are longer than 1. The others tell nothing apart.
  std::vector<std::string> names() const;
  // Such as "ann/2": a matrix's labels, or its places counted from 1, except along `ignored`.
  std::string LabelOf(int64_t index, std::span<const std::string> ignored = {}) const;

 private:
  std::vector<const v1::Dimension*> dimensions_;
  int64_t count_ = 1;
};

}  // namespace likeness::statistics
