#include "services/statistics/neural/rdms/pattern_distances.h"

#include <cblas.h>

#include <algorithm>
#include <cmath>

#include "common/numerics/buffer.h"
#include "common/numerics/vectors.h"
#include "services/statistics/comparison/measure.h"

namespace likeness::statistics {
namespace {

// Of u, in one product with all of v.
constexpr int kRowsAtOnce = 96;

// Rows of conditions without trials are zero.
Matrix MeansOf(Matrix sums, std::span<const int> counts) {
  for (int row = 0; row < sums.rows(); ++row) {
    const int count = counts[row % counts.size()];
    ShiftAndScale(sums.row(row), 0, count > 0 ? 1.0 / count : 0, sums.row(row));
  }
  return sums;
}

// A row that has no direction becomes NaN.
void Normalise(Matrix& rows, bool centre) {
  const std::vector<int32_t> ones(rows.columns(), 1);
  for (int i = 0; i < rows.rows(); ++i) {
    const std::span<double> row = rows.row(i);
    const double squares = centre ? Centre(ones, rows.columns(), row) : Dot(row, row);
    ShiftAndScale(row, 0, squares > 0 ? 1 / std::sqrt(squares) : kUndefined, row);
  }
}

// What the conditions share at a time is far larger than their differences, and would cost digits.
Matrix LessOneCondition(Matrix rows, std::span<const int> counts) {
  std::vector<double> shared(rows.columns());
  const int conditions = std::ssize(counts);
  for (int first = 0; first < rows.rows(); first += conditions) {
    int chosen = 0;
    while (chosen < conditions && (counts[chosen] == 0 || std::isnan(rows(first + chosen, 0)))) {
      ++chosen;
    }
    if (chosen == conditions) continue;
    std::ranges::copy(rows.row(first + chosen), shared.begin());
    for (int row = first; row < first + conditions; ++row) {
      AddScaled(rows.row(row), -1, shared, rows.row(row));
    }
  }
  return rows;
}

struct Pair {
  int a, b;
  int64_t index;
};

class DistanceSums {
 public:
  DistanceSums(int conditions, bool cross_temporal, std::span<double> rdms)
      : conditions_(conditions),
        cross_temporal_(cross_temporal),
        rdms_(rdms),
        terms_(PairCount(conditions)) {
    std::ranges::fill(rdms, 0);
  }

  // The next terms are for the pairs of conditions that have trials on both sides.
  void Choose(std::span<const int> training, std::span<const int> test) {
    pairs_.clear();
    const auto has = [&](int condition) { return training[condition] > 0 && test[condition] > 0; };
    for (int a = 0; a < conditions_; ++a) {
      for (int b = a + 1; b < conditions_; ++b) {
        if (!has(a) || !has(b)) continue;
        pairs_.push_back({a, b, PairIndex(a, b, conditions_)});
        ++terms_[pairs_.back().index];
      }
    }
  }

  // Where u is v, at one time. Near duplicates keep their accuracy.
  absl::Status AddSquares(const Matrix& u, Context& context) {
    for (int time = 0; time < u.rows() / conditions_; ++time) {
      RETURN_IF_ERROR(context.KeepGoing());
      const int64_t first = int64_t{time} * conditions_;
      for (const auto [a, b, index] : pairs_) {
        rdms_[time * terms_.size() + index] += SquaredDistance(u.row(first + a), u.row(first + b));
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddProducts(const Matrix& u, const Matrix& v, Context& context) {
    const int times = u.rows() / conditions_, channels = u.columns();
    const int at_once = cross_temporal_ ? std::max(kRowsAtOnce / conditions_, 1) : 1;
    const int tests = cross_temporal_ ? times : 1, width = tests * conditions_;
    Buffer<double> products(int64_t{at_once} * conditions_ * width);
    for (int first = 0; first < times; first += at_once) {
      RETURN_IF_ERROR(context.KeepGoing());
      const int trains = std::min(at_once, times - first);
      const int64_t first_row = int64_t{first} * conditions_;
      cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, trains * conditions_, width, channels, 1,
                  u.row(first_row).data(), channels, v.row(cross_temporal_ ? 0 : first_row).data(),
                  channels, 0, products.data(), width);
      for (int64_t train = 0; train < trains; ++train) {
        for (int64_t test = 0; test < tests; ++test) {
          const double* const block = &products[(train * width + test) * conditions_];
          const auto at = [&](int64_t a, int64_t b) { return block[a * width + b]; };
          double* const rdm = &rdms_[((first + train) * tests + test) * terms_.size()];
          for (const auto [a, b, index] : pairs_) {
            rdm[index] += (at(a, a) - at(a, b)) + (at(b, b) - at(b, a));
          }
        }
      }
    }
    return absl::OkStatus();
  }

  // Takes the mean of each pair's terms, times `scale`.
  void Finish(double scale) {
    for (double& terms : terms_) terms = terms > 0 ? scale / terms : kUndefined;
    for (size_t first = 0; first < rdms_.size(); first += terms_.size()) {
      const std::span<double> rdm = rdms_.subspan(first, terms_.size());
      std::ranges::transform(rdm, terms_, rdm.begin(), std::multiplies());
    }
  }

 private:
  const int conditions_;
  const bool cross_temporal_;
  const std::span<double> rdms_;
  std::vector<double> terms_;  // The number of each pair's.
  std::vector<Pair> pairs_;
};

absl::Status AddWhitenedProducts(Matrix training, Matrix test, const NoisePrecision& precision,
                                 DistanceSums& sums, Context& context) {
  ASSIGN_OR_RETURN(const Matrix weighted,
                   precision.Weighted(precision.Standardised(std::move(test)), context));
  return sums.AddProducts(precision.Standardised(std::move(training)), weighted, context);
}

// Each fold's differences, with those of all the other folds' trials.
absl::Status AddFolds(const Patterns& patterns, const TrialFolds& plan, DistanceSums& sums,
                      Context& context) {
  Matrix total = patterns.sums[0];
  for (const Matrix& fold : std::span(patterns.sums).subspan(1)) {
    AddScaled(total.values(), 1, fold.values(), total.values());
  }
  for (int fold = 0; fold < plan.folds; ++fold) {
    const std::span<const int> test =
        std::span(plan.in_cell).subspan(plan.cell(fold, 0), plan.conditions());
    std::vector<int> training(test.size());
    std::ranges::transform(plan.in_condition, test, training.begin(), std::minus());
    Matrix others = total;
    AddScaled(others.values(), -1, patterns.sums[fold].values(), others.values());
    sums.Choose(training, test);
    RETURN_IF_ERROR(
        AddWhitenedProducts(LessOneCondition(MeansOf(std::move(others), training), training),
                            LessOneCondition(MeansOf(patterns.sums[fold], test), test),
                            patterns.precision(fold), sums, context));
  }
  return absl::OkStatus();
}

}  // namespace

double PatternDistanceBytes(int64_t conditions, int64_t channels, int64_t times,
                            bool cross_temporal) {
  const double products =
      1.0 * std::max<int64_t>(conditions, kRowsAtOnce) * conditions * (cross_temporal ? times : 1);
  return sizeof(double) * (3.0 * times * conditions * channels + products) +
         (sizeof(Pair) + sizeof(double)) * 1.0 * PairCount(conditions);
}

absl::Status PatternDistances(const Patterns& patterns, const TrialFolds& plan,
                              const Distance& distance, bool cross_temporal, std::span<double> rdms,
                              Context& context) {
  DistanceSums sums(plan.conditions(), cross_temporal, rdms);
  const bool whitens = distance.noise == Distance::kGaussian;
  if (distance.crossvalidated) {
    RETURN_IF_ERROR(AddFolds(patterns, plan, sums, context));
  } else {
    Matrix means = MeansOf(patterns.sums[0], plan.in_condition);
    if (distance.normalise) Normalise(means, distance.centre);
    means = LessOneCondition(std::move(means), plan.in_condition);
    sums.Choose(plan.in_condition, plan.in_condition);
    RETURN_IF_ERROR(whitens
                        ? AddWhitenedProducts(means, means, patterns.precision(0), sums, context)
                    : cross_temporal ? sums.AddProducts(means, means, context)
                                     : sums.AddSquares(means, context));
  }
  sums.Finish(whitens ? 1.0 / patterns.sums[0].columns() : distance.normalise ? 0.5 : 1);
  if (distance.root) {
    for (double& value : rdms) value = std::sqrt(value);
  }
  return absl::OkStatus();
}

}  // namespace likeness::statistics
