#include "services/statistics/anova/mixed_model.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/numerics/vectors.h"
#include "services/statistics/algebra/least_squares.h"
#include "services/statistics/inference/distributions.h"

namespace likeness::statistics::anova {
namespace {

constexpr double kLeastEigenvalueShare = 1e-12;

// Turns a row for each cell of `factors` into orthonormal Helmert contrasts of those rows, and
// sorts them by the term that they belong to.
std::map<Term, Matrix> ContrastsOf(Matrix rows, const Design& design, Term factors) {
  std::vector<Term> terms(rows.rows());
  std::vector<double> next(rows.columns());
  for (const int factor : design.FactorsOf(factors)) {
    const int stride = design.Stride(factors, factor);
    const int levels = design.factors[factor].levels.size();
    for (int first = 0; first < rows.rows(); ++first) {
      if (first / stride % levels != 0) continue;
      const std::span<double> sum = rows.row(first);
      for (int level = 1; level < levels; ++level) {
        const std::span<double> row = rows.row(first + level * stride);
        AddScaled(sum, -level, row, next);
        AddScaled(sum, 1, row, sum);
        ShiftAndScale(next, 0, 1 / std::sqrt(level * (level + 1.0)), row);
        terms[first + level * stride] |= 1 << factor;
      }
      ShiftAndScale(sum, 0, 1 / std::sqrt(levels), sum);
    }
  }
  std::map<Term, Matrix> contrasts;
  std::map<Term, int> filled;
  for (int row = 0; row < rows.rows(); ++row) {
    const Term term = terms[row];
    if (!filled.contains(term)) {
      contrasts[term] = Matrix(design.DegreesOfFreedom(term), rows.columns());
    }
    std::ranges::copy(rows.row(row), contrasts[term].row(filled[term]++).begin());
  }
  return contrasts;
}

// Box's series, as R has it: one coefficient counts all the within `cells`.
double MauchlyP(double log_w, double d, double error_df, double cells) {
  const double n = error_df - (2 * d * d + d + 2) / (6 * d);
  const double weight = (d + 2) * (d - 1) * (d - 2) * (2 * d * d * d + 6 * d * d + 3 * cells + 2) /
                        (288 * n * n * d * d);
  const double df = d * (d + 1) / 2 - 1, first = UpperTailOfChiSquared(-n * log_w, df);
  return std::min(first + weight * (UpperTailOfChiSquared(-n * log_w, df + 4) - first), 1.0);
}

absl::StatusOr<Stratum> StratumOf(const Matrix& residuals, const MixedModel& model) {
  const int error_df = model.error_df;
  const double d = residuals.rows();
  const std::span<const double> all = residuals.values();
  Stratum stratum{.squares = AboveRounding(Dot(all, all), all.size()), .df = d * error_df};
  stratum.group_squares.resize(model.group_sizes.size());
  for (int row = 0; row < residuals.rows(); ++row) {
    for (size_t group = 0; group < model.group_sizes.size(); ++group) {
      const std::span<const double> own = model.Of(group, residuals.row(row));
      stratum.group_squares[group] += Dot(own, own);
    }
  }
  if (d == 1) return stratum;
  stratum.greenhouse_geisser = stratum.huynh_feldt = kUndefined;
  if (stratum.squares == 0) return stratum;

  // Both products have the same eigenvalues besides zeros, so the smaller one will do.
  const Matrix wide = d <= residuals.columns() ? residuals : Transposed(residuals);
  Matrix products = RowProducts(wide, wide);
  const double rank = stratum.squares * stratum.squares / Dot(products.values(), products.values());
  stratum.greenhouse_geisser = rank / d;
  if (error_df > 1) {
    stratum.huynh_feldt = ((error_df + 1) * rank - 2) / (d * std::max(error_df - rank, 0.0));
  }
  if (d > error_df) return stratum;
  ASSIGN_OR_RETURN(const Eigensystem system, SymmetricEigensystem(std::move(products)));
  if (system.values.front() <= kLeastEigenvalueShare * system.values.back()) return stratum;
  double log_w = 0;
  for (const double value : system.values) log_w += std::log(value * d / stratum.squares);
  stratum.mauchly_w = std::exp(log_w);
  stratum.mauchly_p = MauchlyP(log_w, d, error_df, model.means.rows());
  return stratum;
}

// Box's (1954) approximation for a sum of squares that projects independent groups, which in one
// factor is Brown and Forsythe's test with Mehrotra's (1997) degrees of freedom.
Ratio SeparateRatio(double squares, const Matrix& projection, const Stratum& stratum,
                    const MixedModel& model) {
  const int groups = projection.rows();
  std::vector<double> variances(groups);
  for (int g = 0; g < groups; ++g) {
    variances[g] = stratum.group_squares[g] / (model.group_sizes[g] - 1);
  }
  double expected = 0, spread = 0, uncertainty = 0;
  for (int g = 0; g < groups; ++g) {
    const double part = projection(g, g) * variances[g];
    expected += part;
    uncertainty += part * part / (model.group_sizes[g] - 1);
    for (int h = 0; h < groups; ++h) {
      spread += projection(g, h) * projection(g, h) * variances[g] * variances[h];
    }
  }
  const double within_df = stratum.df / model.error_df;
  return {squares / expected, within_df * expected * expected / spread,
          within_df * expected * expected / uncertainty};
}

// A hypothesis L m = 0 about the groups' means m has the sum of squares that √n m has in the span
// of the rows of L / √n.
absl::Status TestHypotheses(const Design& design, MixedModel& model, Context& context) {
  const int groups = model.group_sizes.size();
  Matrix inverse_roots(groups, groups), weighted = model.means;
  for (int group = 0; group < groups; ++group) {
    const double root = std::sqrt(model.group_sizes[group]);
    inverse_roots(group, group) = 1 / root;
    for (int cell = 0; cell < weighted.rows(); ++cell) weighted(cell, group) *= root;
  }
  const auto outcomes = ContrastsOf(std::move(weighted), design, design.within);
  model.squares.resize(design.all() + 1);
  if (model.separate_variances) model.ratios.resize(model.squares.size());
  for (const auto& [between, rows] :
       ContrastsOf(std::move(inverse_roots), design, design.between)) {
    RETURN_IF_ERROR(context.KeepGoing());
    const LeastSquares hypothesis(rows);
    const Matrix projection =
        model.separate_variances
            ? Product(Transposed(rows), Product(hypothesis.UnscaledCovariance(), rows))
            : Matrix();
    for (const auto& [within, outcome] : outcomes) {
      double& squares = model.squares[between | within];
      for (int row = 0; row < outcome.rows(); ++row) {
        squares += Sum(hypothesis.Solve(outcome.row(row)).sequential_squares);
      }
      if (!model.separate_variances) continue;
      model.ratios[between | within] =
          SeparateRatio(squares, projection, model.strata.at(within), model);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<MixedModel> MixedModel::Fit(const Design& design, bool separate_variances,
                                           Context& context) {
  const int cells = design.scores.rows(), people = design.participants();
  const int groups = design.Cells(design.between);
  RETURN_IF_ERROR(context.RequireMemory(8.0 * cells * people * sizeof(double), "The ANOVA"));
  MixedModel model{.scale = PowerOfTwoScale(LargestMagnitude(design.scores.values())),
                   .group_sizes = std::vector<int>(groups),
                   .group_starts = std::vector<int>(groups),
                   .error_df = people - groups,
                   .means = Matrix(cells, groups),
                   .residuals = design.scores};
  for (const int group : design.groups) ++model.group_sizes[group];
  std::exclusive_scan(model.group_sizes.begin(), model.group_sizes.end(),
                      model.group_starts.begin(), 0);
  model.separate_variances =
      separate_variances && groups > 1 && std::ranges::min(model.group_sizes) > 1;
  ShiftAndScale(model.residuals.values(), 0, model.scale, model.residuals.values());
  for (int cell = 0; cell < cells; ++cell) {
    for (int group = 0; group < groups; ++group) {
      const std::span<double> own = model.Of(group, model.residuals.row(cell));
      // From the first score, so that equal scores leave exactly zero.
      const double origin = own[0];
      ShiftAndScale(own, origin, 1, own);
      const double mean = Sum(own) / own.size();
      ShiftAndScale(own, mean, 1, own);
      model.means(cell, group) = origin + mean;
    }
  }
  for (const auto& [term, residuals] : ContrastsOf(model.residuals, design, design.within)) {
    RETURN_IF_ERROR(context.KeepGoing());
    ASSIGN_OR_RETURN(model.strata[term], StratumOf(residuals, model));
  }
  RETURN_IF_ERROR(TestHypotheses(design, model, context));
  return model;
}

}  // namespace likeness::statistics::anova
