#include "common/data/square_rdm.h"

#include <algorithm>
#include <cmath>

#include "common/data/array.h"
#include "common/data/table.h"
#include "common/errors/wording.h"

namespace likeness {
namespace {

// Both are relative to the mean dissimilarity. A Euclidean distance taken from a float32 Gram
// matrix misses zero by the square root of that type's precision, hence the wider second.
constexpr double kMirrorTolerance = 1e-4;
constexpr double kDiagonalTolerance = 5e-3;

// Columns are walked this many rows at a time, which keeps the mirror cells in cache.
constexpr int64_t kTile = 32;

struct Triangle {
  void Add(std::span<const double> cells) {
    for (const double cell : cells) {
      const bool finite = std::isfinite(cell);
      sum += finite ? std::abs(cell) : 0;
      present += finite;
      infinite += std::isinf(cell);
    }
  }

  // Zeros are how triu and tril leave the other half.
  bool StandsInFor(const Triangle& other) const {
    return (other.present == 0 && present > 0) || (other.sum == 0 && sum > 0);
  }

  double sum = 0;
  int64_t present = 0;
  int64_t infinite = 0;
};

bool AgreeAsMirrorImages(double a, double b, double scale) {
  return std::abs(a - b) <= kMirrorTolerance * std::max({scale, std::abs(a), std::abs(b)});
}

}  // namespace

absl::StatusOr<FilledHalves> CondenseRdm(std::span<const double> square, int64_t stimuli,
                                         std::span<const std::string> ids, std::span<double> pairs,
                                         const CondenseOptions& options) {
  const auto at = [&](int64_t row, int64_t column) { return square[row * stimuli + column]; };
  const auto describe = [&](int64_t row, int64_t column) {
    const auto name = [&](int64_t i) { return ids.empty() ? absl::StrCat(i + 1) : Quoted(ids[i]); };
    return absl::StrCat("row ", name(row), ", column ", name(column), " is ",
                        std::isnan(at(row, column)) ? "missing" : FormatNumber(at(row, column)));
  };

  Triangle upper, lower;
  for (int64_t row = 0; row < stimuli; ++row) {
    const std::span cells = square.subspan(row * stimuli, stimuli);
    lower.Add(cells.first(row));
    upper.Add(cells.subspan(row + 1));
    for (int64_t column = 0; lower.infinite + upper.infinite > 0; ++column) {
      if (column == row || !std::isinf(cells[column])) continue;
      return BadInput("A dissimilarity must be finite, but ", describe(row, column),
                      ". Mark a missing pair with NaN.");
    }
  }
  const FilledHalves filled = upper.StandsInFor(lower)   ? FilledHalves::kUpper
                              : lower.StandsInFor(upper) ? FilledHalves::kLower
                                                         : FilledHalves::kBoth;
  const double scale = std::max(upper.sum / std::max<int64_t>(upper.present, 1),
                                lower.sum / std::max<int64_t>(lower.present, 1));

  for (int64_t tile = 0; tile < stimuli; tile += kTile) {
    for (int64_t b = tile + 1; b < stimuli; ++b) {
      for (int64_t a = tile; a < std::min(tile + kTile, b); ++a) {
        const double above = at(a, b), below = at(b, a);
        double& pair = pairs[PairIndex(a, b, stimuli)];
        if (filled != FilledHalves::kBoth || above == below) {
          pair = filled == FilledHalves::kLower ? below : above;
        } else if (options.average_halves || AgreeAsMirrorImages(above, below, scale) ||
                   (std::isnan(above) && std::isnan(below))) {
          pair = std::isnan(above) ? below : std::isnan(below) ? above : above / 2 + below / 2;
        } else {
          return BadInput("The matrix is not symmetric: ", describe(a, b), ", but ", describe(b, a),
                          ". Correct it, or import it with --average-halves.");
        }
      }
    }
  }

  for (int64_t i = 0; i < stimuli && !options.ignore_diagonal; ++i) {
    if (std::abs(at(i, i)) > kDiagonalTolerance * scale) {
      return BadInput("The diagonal is not zero: ", describe(i, i),
                      ". If these are similarities, import them with --highest-similarity (1 for "
                      "correlations); if they are dissimilarities, with --ignore-diagonal.");
    }
  }
  return filled;
}

void ExpandRdm(std::span<const double> pairs, int64_t stimuli, int64_t first_row,
               std::span<double> out) {
  for (int64_t row = first_row; !out.empty(); ++row, out = out.subspan(stimuli)) {
    for (int64_t column = 0; column < row; ++column) {
      out[column] = pairs[PairIndex(column, row, stimuli)];
    }
    out[row] = 0;
    std::ranges::copy(pairs.subspan(PairIndex(row, row + 1, stimuli), stimuli - row - 1),
                      out.begin() + row + 1);
  }
}

}  // namespace likeness
