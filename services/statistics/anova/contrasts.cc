#include "services/statistics/anova/contrasts.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_split.h"
#include "common/data/array.h"
#include "common/data/table_builder.h"
#include "common/errors/wording.h"
#include "common/numerics/vectors.h"
#include "services/statistics/analyses/choices.h"
#include "services/statistics/inference/correction.h"

namespace likeness::statistics::anova {
namespace {

absl::StatusOr<Term> ParseTerm(const Design& design, std::string_view text) {
  if (const absl::StatusOr<Term> whole = design.Named(text); whole.ok()) return whole;
  Term term = 0;
  for (const std::string_view name :
       absl::StrSplit(text, absl::ByAnyChar(":*,"), absl::SkipWhitespace())) {
    ASSIGN_OR_RETURN(const Term factor, design.Named(name));
    term |= factor;
  }
  return term;
}

absl::StatusOr<std::vector<Effect>> EffectsOf(const Design& design,
                                              const v1::AnovaRequest& request) {
  std::vector<Effect> effects;
  if (request.contrasts().empty()) {
    for (const Term at : design.TermsOf(design.all())) {
      for (const int factor : design.FactorsOf(design.all() & ~at)) {
        effects.push_back({Term{1} << factor, at});
      }
    }
  }
  if (request.contrasts_size() == 1 && request.contrasts(0) == "none") return effects;
  for (const std::string& text : request.contrasts()) {
    const std::pair<std::string_view, std::string_view> sides =
        absl::StrSplit(text, absl::MaxSplits('|', 1));
    ASSIGN_OR_RETURN(const Term compared, ParseTerm(design, sides.first));
    ASSIGN_OR_RETURN(const Term at, ParseTerm(design, sides.second));
    if (compared == 0 || (compared & at) != 0) {
      return BadInput(Quoted(text),
                      " is no effect. Write the factors to compare and, after \"|\", ",
                      "any others to hold fixed, as in \"model|task\".");
    }
    const Effect effect{compared, at};
    if (std::ranges::count(effects, effect) == 0) effects.push_back(effect);
  }
  return effects;
}

void Correct(std::span<Contrast> contrasts, const v1::AnovaRequest& request) {
  const auto together = [&](const Contrast& a, const Contrast& b) {
    return request.family() == v1::CONTRAST_FAMILY_ALL ||
           (a.effect == b.effect &&
            (request.family() == v1::CONTRAST_FAMILY_EFFECT || a.at == b.at));
  };
  while (!contrasts.empty()) {
    std::vector<double> p;
    while (p.size() < contrasts.size() && together(contrasts[0], contrasts[p.size()])) {
      p.push_back(contrasts[p.size()].test.p);
    }
    p = Chosen(kCorrections, request.correction()).Apply(p);
    const int defined = std::ranges::count_if(p, [](double each) { return !std::isnan(each); });
    for (size_t i = 0; i < p.size(); ++i) {
      contrasts[i].test.p_corrected = p[i];
      contrasts[i].family_size = defined;
    }
    contrasts = contrasts.subspan(p.size());
  }
}

}  // namespace

MarginalMeans::MarginalMeans(const Design& design, const MixedModel& model, Term term,
                             const v1::AnovaRequest& request)
    : design_(design),
      model_(model),
      term_(term),
      pooled_(request.error_model() == v1::ERROR_MODEL_UNIVARIATE),
      alpha_(request.alpha()),
      means_(design.Cells(term)),
      groups_(design.Cells(term & design.between)),
      participants_(groups_.size()),
      weights_(groups_.size()),
      residuals_(design.Cells(term & design.within), design.participants()) {
  const double group_share = 1.0 / design.Cells(design.between & ~term);
  const double cell_share = 1.0 / design.Cells(design.within & ~term);
  std::vector<int> places;
  for (const int size : model.group_sizes) {
    places.push_back(design.Project(design.between, places.size(), term & design.between));
    groups_[places.back()].push_back(places.size() - 1);
    participants_[places.back()] += size;
    weights_[places.back()] += group_share * group_share / size;
  }
  for (int cell = 0; cell < model.means.rows(); ++cell) {
    const int within = design.Project(design.within, cell, term & design.within);
    AddScaled(residuals_.row(within), cell_share, model.residuals.row(cell),
              residuals_.row(within));
    for (size_t group = 0; group < places.size(); ++group) {
      means_[places[group] * residuals_.rows() + within] +=
          group_share * cell_share * model.means(cell, group);
    }
  }
}

double MarginalMeans::Variance(int cell) const {
  const std::span<const double> row = residuals_.row(WithinOf(cell));
  return AboveRounding(Dot(row, row), row.size()) / model_.error_df;
}

double MarginalMeans::Variance(int a, int b) const {
  return AboveRounding(SquaredDistance(residuals_.row(WithinOf(a)), residuals_.row(WithinOf(b))),
                       residuals_.columns()) /
         model_.error_df;
}

std::pair<double, double> MarginalMeans::Pooled(int a, int b) const {
  double variance = 0, uncertainty = 0;
  for (const auto& [within, stratum] : model_.strata) {
    if ((within & term_) != within) continue;
    // Times the number of cells: the squared length of a mean's weights in this stratum, and the
    // product of two means' weights.
    double own = 1, shared = 1;
    for (const int factor : design_.FactorsOf(within)) {
      const double others = design_.factors[factor].levels.size() - 1;
      own *= others;
      if (b < 0) continue;
      shared *= design_.Level(term_, a, factor) == design_.Level(term_, b, factor) ? others : -1;
    }
    const double part =
        (b < 0 ? own : 2 * (own - shared)) * stratum.mean_square() / model_.means.rows();
    variance += part;
    uncertainty += part * part / stratum.df;
  }
  return {variance, std::fmax(variance * variance / uncertainty, model_.error_df)};
}

TTest MarginalMeans::Separate(double value, int a, int b) const {
  const bool paired = b >= 0 && GroupOf(a) == GroupOf(b);
  double variance = 0, uncertainty = 0;
  for (const int cell : {a, paired ? -1 : b}) {
    if (cell < 0) continue;
    const double share = 1.0 / groups_[GroupOf(cell)].size();
    for (const int group : groups_[GroupOf(cell)]) {
      const std::span<const double> own = model_.Of(group, residuals_.row(WithinOf(cell)));
      const double squares =
          paired ? SquaredDistance(own, model_.Of(group, residuals_.row(WithinOf(b))))
                 : Dot(own, own);
      const double n = own.size();
      const double part = share * share * AboveRounding(squares, n) / (n * (n - 1));
      variance += part;
      uncertainty += part * part / (n - 1);
    }
  }
  return Test(value, variance, variance > 0 ? variance * variance / uncertainty : model_.error_df);
}

TTest MarginalMeans::Test(double value, double variance, double df) const {
  TTest test = TTest::Of(value, std::sqrt(variance), df, true, alpha_);
  for (double* figure : {&test.value, &test.se, &test.lower, &test.upper}) *figure /= model_.scale;
  return test;
}

TTest MarginalMeans::Mean(int cell) const {
  if (!pooled_ && model_.separate_variances) return Separate(means_[cell], cell, -1);
  const auto [variance, df] =
      pooled_ ? Pooled(cell, -1) : std::pair<double, double>(Variance(cell), model_.error_df);
  return Test(means_[cell], weights_[GroupOf(cell)] * variance, df);
}

TTest MarginalMeans::Difference(int a, int b) const {
  const double value = means_[a] - means_[b];
  if (!pooled_ && model_.separate_variances) return Separate(value, a, b);
  const double weight_a = weights_[GroupOf(a)], weight_b = weights_[GroupOf(b)];
  const bool paired = GroupOf(a) == GroupOf(b);
  if (pooled_) {
    const auto [variance, df] = Pooled(a, paired ? b : -1);
    return Test(value, (paired ? weight_a : weight_a + weight_b) * variance, df);
  }
  return Test(value,
              paired ? weight_a * Variance(a, b) : weight_a * Variance(a) + weight_b * Variance(b),
              model_.error_df);
}

double MarginalMeans::CohensD(int a, int b) const {
  return (means_[a] - means_[b]) /
         std::sqrt(GroupOf(a) == GroupOf(b) ? Variance(a, b) : (Variance(a) + Variance(b)) / 2);
}

std::string Effect::Name(const Design& design) const {
  return absl::StrCat(design.Name(compared), at ? "|" : "", design.Name(at));
}

absl::StatusOr<std::vector<Contrast>> TestContrasts(const Design& design, const MixedModel& model,
                                                    const v1::AnovaRequest& request,
                                                    Context& context) {
  const absl::StatusOr<std::vector<Effect>> effects = EffectsOf(design, request);
  RETURN_IF_ERROR(AtField("contrasts", effects.status()));
  std::vector<int64_t> starts = {0};
  for (const Effect& effect : *effects) {
    starts.push_back(starts.back() +
                     PairCount(design.Cells(effect.compared)) * design.Cells(effect.at));
  }
  if (!CheckRowCount(starts.back(), "contrasts").ok()) {
    return AtField("contrasts", BadInput("There would be ", starts.back(), " contrasts, too many ",
                                         "for a table. Name the effects to test, or \"none\", in ",
                                         "contrasts (--contrast)."));
  }
  std::vector<Contrast> contrasts(starts.back());
  RETURN_IF_ERROR(context.ParallelFor(effects->size(), [&](int64_t index, int) -> absl::Status {
    const Effect& effect = (*effects)[index];
    const MarginalMeans means(design, model, effect.compared | effect.at, request);
    Contrast* contrast = &contrasts[starts[index]];
    std::vector<int> cells(design.Cells(effect.compared));
    for (int at = 0; at < design.Cells(effect.at); ++at) {
      for (size_t i = 0; i < cells.size(); ++i) {
        cells[i] = design.Cross(effect.compared, i, effect.at, at);
      }
      for (int a = 0; a < std::ssize(cells); ++a) {
        RETURN_IF_ERROR(context.KeepGoing());
        for (int b = a + 1; b < std::ssize(cells); ++b) {
          *contrast++ = {effect,
                         at,
                         a,
                         b,
                         means.Difference(cells[a], cells[b]),
                         means.CohensD(cells[a], cells[b])};
        }
      }
    }
    return absl::OkStatus();
  }));
  Correct(contrasts, request);
  return contrasts;
}

}  // namespace likeness::statistics::anova
