// An RDM as a square matrix, and as its pairs (the upper triangle, row by row). Thread-safe.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "common/errors/status.h"

namespace likeness {

// What a user may allow. By default nothing is folded or ignored.
struct CondenseOptions {
  // A pair is the mean of its two cells, however far apart they are, or the one that is there.
  bool average_halves = false;
  // The diagonal may hold anything, as that of similarities or of split-half distances does.
  bool ignore_diagonal = false;
};

// Which cells of a square matrix held its pairs.
enum class FilledHalves { kBoth, kUpper, kLower };

// Fills `pairs` (PairCount(stimuli) long) from the row-major `square`. NaN is a missing pair, and
// may stand on the diagonal. If one triangle is all NaN or all zero, the other is taken.
//
// Refuses infinities, cells that differ from their mirror images and a diagonal that is not zero,
// each by more than single precision explains. Errors name cells by `ids`, if there are any.
// Cells that agree that closely are averaged, so the order of the stimuli changes no bit.
absl::StatusOr<FilledHalves> CondenseRdm(std::span<const double> square, int64_t stimuli,
                                         std::span<const std::string> ids, std::span<double> pairs,
                                         const CondenseOptions& options = {});

// Fills `out` with whole rows of the square matrix, from `first_row` on. The diagonal is zero.
void ExpandRdm(std::span<const double> pairs, int64_t stimuli, int64_t first_row,
               std::span<double> out);

}  // namespace likeness
