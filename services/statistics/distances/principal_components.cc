#include "services/statistics/distances/principal_components.h"

#include <cblas.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "common/errors/phrases.h"
#include "common/numerics/vectors.h"
#include "common/numerics/workspaces.h"
#include "services/statistics/distances/leading_eigenvectors.h"
#include "services/statistics/distances/scaled_rows.h"
#include "services/statistics/simd/gram.h"
#include "services/statistics/simd/loadings.h"

namespace likeness::statistics {
namespace {

// Mixtures share a pass over the features while they hold no more than this.
constexpr double kMostGroupBytes = 384 << 20;
// Float32 products are too coarse for a component with less than this share of a row's mean square.
constexpr double kLeastShareForFloat = 0.002;
// Variances or loadings that agree this closely are equal for all that products in T can tell.
template <typename T>
constexpr double kTie = std::is_same_v<T, float> ? 1e-6 : 1e-11;

// The leading part of an eigensystem.
struct Leading {
  KeptComponents kept;
  std::vector<double> values;  // Falling. Only those that are not zero.
  Matrix vectors;              // A column for each value.
  std::vector<double> gaps;    // From each value to the nearest other.
  std::vector<bool> arbitrary;
  double rounding = 0;  // Of a product. Over a gap, it is how far that vector may have turned.
};

// Generous: about twice the standard deviation of the rounding error in one of these products.
template <typename T>
double RoundingIn(const Matrix& products, double trace, int64_t units) {
  // Within a panel, a sum drifts towards its share of the product, and wanders about that.
  const double drift = std::sqrt(Dot(products.values(), products.values()) * kPanelColumns);
  return std::numeric_limits<T>::epsilon() / 4 * (drift + trace) / products.rows() /
         std::sqrt(CeilDiv(units, kPanelColumns));
}

// Takes the eigenvalues above zero. Leaves the vectors to its caller.
Leading Choose(std::span<const double> values, const PcaOptions& options, double tie) {
  const double total = Sum(values);
  Leading leading;
  double sum = 0;
  for (const double value : values) {
    if (options.count > 0 ? std::ssize(leading.values) == options.count
                          : options.share < 1 && sum / total > options.share) {
      break;
    }
    leading.values.push_back(value);
    sum += value;
  }
  const int kept = leading.values.size(), count = std::max(kept, options.count);
  leading.kept = {count, std::min(1.0, sum / total), count - kept};
  const auto ties_with_next = [&](int k) {
    return k >= 0 && k + 1 < std::ssize(values) && values[k] - values[k + 1] <= tie * values[k];
  };
  for (int k = 0; k < kept; ++k) {
    // Components of equal variance may be rotated. Without signs, that matters only at the cut.
    leading.arbitrary.push_back(options.signs ? ties_with_next(k) || ties_with_next(k - 1)
                                              : k + 1 == kept && ties_with_next(k));
    const double gap = values[k] - (k + 1 < std::ssize(values) ? values[k + 1] : 0);
    leading.gaps.push_back(k > 0 ? std::min(gap, values[k - 1] - values[k]) : gap);
  }
  return leading;
}

// `uncentred` is the trace before centring, which sets the size of the rounding errors.
absl::StatusOr<Leading> Decompose(Matrix products, double uncentred, const PcaOptions& options,
                                  double tie, Context& context) {
  Leading leading;
  const auto choose = [&](std::span<const double> values) -> int {
    const double zero =
        std::numeric_limits<double>::epsilon() * std::max(values.size() * values[0], 8 * uncentred);
    const auto is_real = [&](double value) { return value > zero; };
    leading = Choose(values.first(std::ranges::count_if(values, is_real)), options, tie);
    return leading.values.size();
  };
  ASSIGN_OR_RETURN(leading.vectors, LeadingEigenvectors(std::move(products), context, choose));
  return leading;
}

void SetSign(int k, double highest, double lowest, double tie, Leading& leading) {
  const double margin = std::min(std::abs(highest + lowest) / highest, kLeastShortfall);
  if (margin <= tie || margin * leading.gaps[k] <= leading.rounding) leading.arbitrary[k] = true;
  if (highest >= -lowest) return;
  for (int i = 0; i < leading.vectors.rows(); ++i) leading.vectors(i, k) *= -1;
}

class PcaRun {
 public:
  using Take = absl::FunctionRef<absl::Status(int, const Matrix&, const KeptComponents&)>;

  PcaRun(const FeatureParts& features, std::span<const Mixture> mixtures, const PcaOptions& options,
         double held_bytes, Context& context, Take take)
      : features_(features),
        mixtures_(mixtures),
        options_(options),
        held_bytes_(held_bytes),
        context_(context),
        take_(take) {}

  absl::Status Run() {
    std::vector<int> wide, narrow;
    for (int m = 0; m < std::ssize(mixtures_); ++m) {
      (features_.units < mixtures_[m].blocks() * stimuli_ ? narrow : wide).push_back(m);
    }
    if (!narrow.empty()) {
      ASSIGN_OR_RETURN(const double scale, ScaleOf(features_, context_));
      RETURN_IF_ERROR(ForEach(narrow, 0, [&](int i) { return FromCovariance(narrow[i], scale); }));
    }
    const bool single = features_.single_precision && stimuli_ >= kFewestForFloat;
    if (single && options_.share < 1) {
      RETURN_IF_ERROR(InGroups<float>(wide, true));
      std::erase_if(wide, [&](int m) { return !too_coarse_[m]; });
      return InGroups<double>(wide, false);
    }
    return InGroups<double>(wide, true);
  }

 private:
  // The most components that a mixture can have.
  double Rank(int m) const { return std::min(mixtures_[m].blocks() * stimuli_, features_.units); }
  double PartRows(int m) const { return mixtures_[m].parts().size() * stimuli_; }
  // Between the passes: the vectors, and the weights made from them.
  double KeptBytes(int m) const { return 2 * PartRows(m) * Rank(m) * sizeof(double); }
  // For the eigensystem, and then for the scores and their distances.
  double WorkBytes(int m) const {
    const double rows = mixtures_[m].versions() * stimuli_;
    return sizeof(double) *
           std::max(4 * PartRows(m) * std::min<double>(PartRows(m), features_.units),
                    rows * (2 * std::max<double>(Rank(m), options_.count) + rows));
  }
  double MostWorkBytes(std::span<const int> group) const {
    double most = 0;
    for (const int m : group) most = std::max(most, WorkBytes(m));
    return most;
  }
  std::string What() const {
    return "A PCA of " + Counted(mixtures_[0].versions() * stimuli_, "row");
  }

  // Calls body(place in the group), for as many at once as fit.
  absl::Status ForEach(std::span<const int> group, double bytes,
                       absl::FunctionRef<absl::Status(int)> body) {
    std::vector<absl::Status> statuses(group.size());
    RETURN_IF_ERROR(ForEachWithWorkspace(
        group.size(), {What(), held_bytes_ + bytes, MostWorkBytes(group)}, context_,
        [] { return 0; }, [&](int i, int) { statuses[i] = body(i); }));
    for (const absl::Status& status : statuses) RETURN_IF_ERROR(status);
    return absl::OkStatus();
  }

  absl::Status FromCovariance(int m, double scale) {
    const Mixture& mixture = mixtures_[m];
    const int units = features_.units;
    Matrix rows(PartRows(m), units);
    RETURN_IF_ERROR(context_.ParallelFor(stimuli_, [&](int64_t stimulus, int) {
      return features_.read(stimulus, 0, mixture.parts(), rows.row(stimulus), stimuli_ * units);
    }));
    ShiftAndScale(rows.values(), 0, scale, rows.values());
    for (int i = stimuli_ - 1; i >= 0; --i) AddScaled(rows.row(i), -1, rows.row(0), rows.row(i));
    rows = mixture.CentredBlocks(rows);
    Matrix covariance(units, units);
    cblas_dsyrk(CblasRowMajor, CblasUpper, CblasTrans, units, rows.rows(), 1, rows.data(), units, 0,
                covariance.data(), units);
    ASSIGN_OR_RETURN(Leading leading,
                     Decompose(std::move(covariance), 0, options_, kTie<double>, context_));
    const Matrix loadings = Transposed(leading.vectors);
    for (int k = 0; options_.signs && k < loadings.rows(); ++k) {
      const auto [lowest, highest] = std::ranges::minmax(loadings.row(k));
      SetSign(k, std::max(highest, 0.0), std::min(lowest, 0.0), kTie<double>, leading);
    }
    context_.Advance(PcaSteps(units, options_));
    return Finish(m, Product(rows, leading.vectors), leading, scale, kTie<double>);
  }

  template <typename T>
  double GroupBytes(std::span<const int> group) const {
    std::set<int> parts;
    double bytes = 0;
    for (const int m : group) {
      parts.insert(mixtures_[m].parts().begin(), mixtures_[m].parts().end());
      bytes += KeptBytes(m);
    }
    return bytes + PartProducts<T>::LeastBytes(features_, parts.size(), context_.threads());
  }

  template <typename T>
  absl::Status InGroups(std::span<const int> rest, bool counts_progress) {
    const double room = context_.memory_budget() - held_bytes_ - MostWorkBytes(rest);
    while (!rest.empty()) {
      size_t size = 1;
      while (size < rest.size() &&
             GroupBytes<T>(rest.first(size + 1)) <= std::min(room, kMostGroupBytes)) {
        ++size;
      }
      RETURN_IF_ERROR(FromGram<T>(rest.first(size), counts_progress));
      rest = rest.subspan(size);
    }
    return absl::OkStatus();
  }

  template <typename T>
  absl::Status FromGram(std::span<const int> group, bool counts_progress) {
    const double bytes = GroupBytes<T>(group);
    RETURN_IF_ERROR(context_.RequireMemory(held_bytes_ + bytes + MostWorkBytes(group), What()));
    std::vector<std::vector<int>> lists;
    double room = context_.memory_budget() - held_bytes_;
    for (const int m : group) {
      lists.push_back(mixtures_[m].parts());
      room -= KeptBytes(m);
    }
    PartProducts<T> products(features_, lists, room, counts_progress ? group.size() : 0, context_);
    RETURN_IF_ERROR(products.Multiply());
    std::vector<Leading> found(group.size());
    RETURN_IF_ERROR(ForEach(group, bytes, [&](int i) -> absl::Status {
      Matrix gram = products.Gram(lists[i]);
      double trace = 0;
      for (int row = 0; row < gram.rows(); ++row) trace += gram(row, row);
      const double least = kLeastShareForFloat * trace / gram.rows();
      const double rounding =
          mixtures_[group[i]].versions() * RoundingIn<T>(gram, trace, features_.units);
      gram = Transposed(mixtures_[group[i]].CentredBlocks(gram));
      gram = mixtures_[group[i]].CentredBlocks(gram);
      ASSIGN_OR_RETURN(found[i], Decompose(std::move(gram), trace, options_, kTie<T>, context_));
      found[i].rounding = rounding;
      too_coarse_[group[i]] =
          std::is_same_v<T, float> && (found[i].values.empty() || found[i].values.back() < least ||
                                       found[i].kept.without_variance > 0);
      if (too_coarse_[group[i]]) found[i] = {};
      return absl::OkStatus();
    }));
    if (options_.signs) RETURN_IF_ERROR(FindSigns(products, group, found));
    return ForEach(group, bytes, [&](int i) {
      const int m = group[i];
      if (std::is_same_v<T, float> && std::ranges::count(found[i].arbitrary, true) > 0) {
        too_coarse_[m] = true;
      }
      if (too_coarse_[m]) return absl::OkStatus();
      Matrix scores = std::move(found[i].vectors);
      std::vector<double> lengths;
      for (const double value : found[i].values) lengths.push_back(std::sqrt(value));
      for (int row = 0; row < scores.rows(); ++row) {
        for (int k = 0; k < scores.columns(); ++k) scores(row, k) *= lengths[k];
      }
      return Finish(m, scores, found[i], products.scale(), kTie<T>);
    });
  }

  template <typename T>
  absl::Status FindSigns(PartProducts<T>& products, std::span<const int> group,
                         std::span<Leading> found) const {
    std::vector<Loadings> loadings;
    std::vector<Leading*> owners;
    for (size_t i = 0; i < group.size(); ++i) {
      if (found[i].values.empty()) continue;
      loadings.push_back({mixtures_[group[i]], found[i].vectors});
      owners.push_back(&found[i]);
    }
    if (!loadings.empty()) RETURN_IF_ERROR(products.FindExtremes(loadings));
    for (size_t i = 0; i < loadings.size(); ++i) {
      for (size_t k = 0; k < loadings[i].highest.size(); ++k) {
        SetSign(k, loadings[i].highest[k], loadings[i].lowest[k], kTie<T>, *owners[i]);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Finish(int m, const Matrix& block_scores, Leading& leading, double scale,
                      double tie) const {
    if (leading.values.empty()) {
      return BadInput("The features of ", features_.name(0), " and of all other stimuli are the ",
                      "same, so there is no variance for a PCA. Use other features.");
    }
    const Matrix found = mixtures_[m].Versions(block_scores);
    // A row at the mean has no direction, and must not get one from rounding.
    const double nothing = tie * tie * Sum(leading.values) / found.rows();
    Matrix scores(found.rows(), leading.kept.count);
    for (int row = 0; row < found.rows(); ++row) {
      if (Dot(found.row(row), found.row(row)) <= nothing) continue;
      ShiftAndScale(found.row(row), 0, 1 / scale, scores.row(row).first(found.columns()));
    }
    leading.kept.arbitrary = std::ranges::count(leading.arbitrary, true);
    return take_(m, scores, leading.kept);
  }

  const FeatureParts& features_;
  const std::span<const Mixture> mixtures_;
  const PcaOptions options_;
  const double held_bytes_;
  Context& context_;
  const Take take_;
  const int64_t stimuli_ = features_.stimuli;
  std::vector<char> too_coarse_ = std::vector<char>(mixtures_.size());
};

}  // namespace

absl::Status FindPrincipalComponents(
    const FeatureParts& features, std::span<const Mixture> mixtures, const PcaOptions& options,
    double held_bytes, Context& context,
    absl::FunctionRef<absl::Status(int, const Matrix&, const KeptComponents&)> take) {
  return PcaRun(features, mixtures, options, held_bytes, context, take).Run();
}

}  // namespace likeness::statistics
