#include "services/statistics/anova/anova.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/data/names.h"
#include "common/data/table_builder.h"
#include "services/statistics/analyses/choices.h"
#include "services/statistics/analyses/phrases.h"
#include "services/statistics/anova/contrasts.h"
#include "services/statistics/anova/read_design.h"
#include "services/statistics/inference/distributions.h"

namespace likeness::statistics::anova {
namespace {

constexpr char kTheseStimuli[] =
    "The tests are over participants, and hold for these stimuli only.";
constexpr size_t kMostTermsInFinding = 7;

struct TermTest {
  // What a correction multiplies both degrees of freedom by.
  double Epsilon(v1::Sphericity correction) const {
    if (correction == v1::SPHERICITY_NONE || error->squares == 0) return 1;
    if (correction == v1::SPHERICITY_GREENHOUSE_GEISSER) return error->greenhouse_geisser;
    return error->huynh_feldt > 1 ? 1 : error->huynh_feldt;
  }
  double P(v1::Sphericity correction, const Ratio& of) const {
    return UpperTailOfF(of.f, of.df * Epsilon(correction), of.error_df * Epsilon(correction));
  }
  double P(v1::Sphericity correction) const { return P(correction, ratio); }

  Term term;
  const Stratum* error;
  double squares;
  Ratio pooled, ratio = pooled;
  double partial_eta_squared = kUndefined, generalised_eta_squared = kUndefined;
};

// All that the tables and texts tell of.
struct Analysed {
  const v1::AnovaRequest& request;
  const Design& design;
  const MixedModel& model;
  std::vector<TermTest> terms;
  std::vector<Contrast> contrasts;
};

absl::StatusOr<std::vector<TermTest>> TestTerms(const Design& design, const MixedModel& model,
                                                const v1::AnovaRequest& request) {
  Term observed = 0;
  for (const std::string& name : request.observed()) {
    const absl::StatusOr<Term> factor = design.Named(name);
    RETURN_IF_ERROR(AtField("observed", factor.status()));
    observed |= *factor;
  }
  // Olejnik and Algina (2003): all that would vary among people if nothing were assigned.
  double natural = 0;
  for (const auto& [within, stratum] : model.strata) natural += stratum.squares;
  for (Term term = 1; term <= design.all(); ++term) {
    if (term & observed) natural += model.squares[term];
  }
  std::vector<TermTest> tests;
  for (const Term term : design.TermsOf(design.all())) {
    if (term == 0) continue;
    const Stratum& error = model.strata.at(term & design.within);
    const double df = design.DegreesOfFreedom(term);
    TermTest& test = tests.emplace_back(term, &error, model.squares[term],
                                        Ratio{.df = df, .error_df = error.df});
    if (error.squares == 0) continue;
    test.pooled.f = test.squares / df / error.mean_square();
    test.ratio = model.separate_variances ? model.ratios[term] : test.pooled;
    test.partial_eta_squared = test.squares / (test.squares + test.error->squares);
    test.generalised_eta_squared = test.squares / (natural + (term & observed ? 0 : test.squares));
  }
  return tests;
}

std::string SphericityPhrase(const Analysed& a) {
  const auto has_epsilon = [&](const TermTest& test) { return test.error->df > a.model.error_df; };
  if (std::ranges::none_of(a.terms, has_epsilon)) return "";
  if (a.request.sphericity() == v1::SPHERICITY_NONE) return " Sphericity was assumed.";
  return absl::StrCat(
      " The degrees of freedom of within terms have the ",
      a.request.sphericity() == v1::SPHERICITY_HUYNH_FELDT ? "Huynh-Feldt" : "Greenhouse-Geisser",
      " correction.");
}

std::string ErrorPhrase(const Analysed& a) {
  return a.request.error_model() == v1::ERROR_MODEL_UNIVARIATE
             ? "standard errors from the ANOVA's pooled error terms (the univariate model, with "
               "Satterthwaite's degrees of freedom)"
         : a.model.separate_variances
             ? "standard errors from the cells and groups concerned (Welch's degrees of freedom)"
             : "standard errors from the cells concerned, pooled over groups (the multivariate "
               "model)";
}

std::string VariancesPhrase(const Analysed& a) {
  if (!a.design.between) return "";
  return a.model.separate_variances
             ? " Groups may differ in variance: F and its degrees of freedom follow Brown and "
               "Forsythe (1974) and Mehrotra (1997)."
             : " Groups were assumed to have equal variances.";
}

std::string CorrectionPhrase(const Analysed& a) {
  const v1::ContrastFamily family = a.request.family();
  return CorrectedOver(Chosen(kCorrections, a.request.correction()),
                       family == v1::CONTRAST_FAMILY_ALL ? "all the contrasts"
                       : family == v1::CONTRAST_FAMILY_EFFECT
                           ? "the contrasts of each effect"
                           : "the contrasts of each effect at each level of the other factors");
}

std::string TermNote(const Analysed& a, const TermTest& test) {
  if (test.error->squares == 0) return "Participants do not vary in this term, so it has no test.";
  if (test.error->df == a.model.error_df) return "Sphericity is not at issue for this term.";
  if (!std::isnan(test.error->mauchly_w)) return "";
  return absl::StrCat(
      "Mauchly's test is undefined: there are too few participants for so many cells, or some "
      "cells follow from others.",
      std::isnan(test.error->huynh_feldt) ? " So is Huynh and Feldt's epsilon." : "");
}

void AddTerms(const Analysed& a, v1::Result& result) {
  using Row = TermTest;
  TableBuilder<Row> table(result, "", "Analysis of variance", a.terms);
  const v1::Sphericity chosen = a.request.sphericity();
  const auto unscaled = [&](double squares) { return squares / a.model.scale / a.model.scale; };
  table.Texts("term", "The main effect or interaction.",
              [&](const Row& row) { return a.design.Name(row.term); });
  table.Numbers("f", "The F ratio." + VariancesPhrase(a),
                [](const Row& row) { return row.ratio.f; });
  table.Numbers("df", "Its degrees of freedom." + SphericityPhrase(a),
                [&](const Row& row) { return row.ratio.df * row.Epsilon(chosen); });
  table.Numbers("error_df", "Those of the error, likewise.",
                [&](const Row& row) { return row.ratio.error_df * row.Epsilon(chosen); });
  table.Numbers("p", "The test with those degrees of freedom. For these stimuli only.",
                [&](const Row& row) { return row.P(chosen); });
  table.Numbers("partial_eta_squared", "The term's share of its own and its error's squares.",
                &Row::partial_eta_squared);
  table.Numbers("generalised_eta_squared", "Its share of its own and all unassigned squares.",
                &Row::generalised_eta_squared);
  table.Numbers("sum_of_squares", "The type III sum of squares.",
                [&](const Row& row) { return unscaled(row.squares); });
  table.Numbers("error_sum_of_squares", "That of the error.",
                [&](const Row& row) { return unscaled(row.error->squares); });
  table.Numbers("df_uncorrected", "The degrees of freedom under sphericity.",
                [](const Row& row) { return row.ratio.df; });
  table.Numbers("error_df_uncorrected", "Those of the error.",
                [](const Row& row) { return row.ratio.error_df; });
  table.Numbers("p_uncorrected", "The test under sphericity.",
                [](const Row& row) { return row.P(v1::SPHERICITY_NONE); });
  table.Numbers("gg_epsilon", "Greenhouse and Geisser's epsilon.",
                [](const Row& row) { return row.error->greenhouse_geisser; });
  table.Numbers("gg_p", "The test corrected by it.",
                [](const Row& row) { return row.P(v1::SPHERICITY_GREENHOUSE_GEISSER); });
  table.Numbers("hf_epsilon", "Huynh and Feldt's epsilon, held to at most 1.",
                [](const Row& row) { return row.Epsilon(v1::SPHERICITY_HUYNH_FELDT); });
  table.Numbers("hf_p", "The test corrected by it.",
                [](const Row& row) { return row.P(v1::SPHERICITY_HUYNH_FELDT); });
  table.Numbers("mauchly_w", "Mauchly's W.", [](const Row& row) { return row.error->mauchly_w; });
  table.Numbers("mauchly_p", "Its test. A small value speaks against sphericity.",
                [](const Row& row) { return row.error->mauchly_p; });
  table.Numbers("pooled_f", "The classical F, which takes the groups' variances to be equal.",
                [](const Row& row) { return row.pooled.f; });
  table.Numbers("pooled_p", "Its test, with the same correction for sphericity as p.",
                [&](const Row& row) { return row.P(chosen, row.pooled); });
  table.Numbers("n_participants", "The participants in all groups.",
                [&](const Row&) { return a.design.participants(); });
  table.Texts("note", "Why figures are undefined.",
              [&](const Row& row) { return TermNote(a, row); });
  table.listing().set_caption(absl::StrCat("Type III tests of ", a.design.score_name, ".",
                                           SphericityPhrase(a), " ", kTheseStimuli));
  for (const char* column :
       {"term", "f", "df", "error_df", "p", "partial_eta_squared", "generalised_eta_squared"}) {
    table.listing().add_summary_columns(column);
  }
}

template <typename Row>
void AddEstimate(TableBuilder<Row>& table, const Analysed& a, std::string_view name,
                 std::string_view description) {
  const std::string interval =
      absl::StrCat(" end of its ", Coverage(a.request.alpha()), " interval, not corrected.");
  table.Numbers(name, description, [](const Row& row) { return row.test.value; });
  table.Numbers("se", "Its standard error.", [](const Row& row) { return row.test.se; });
  table.Numbers("df", "Its degrees of freedom.", [](const Row& row) { return row.test.df; });
  table.Numbers("ci_lower", "The lower" + interval, [](const Row& row) { return row.test.lower; });
  table.Numbers("ci_upper", "The upper" + interval, [](const Row& row) { return row.test.upper; });
}

struct CellMean {
  Term term;
  int cell, participants;
  TTest test;
};

void AppendMeans(const Analysed& a, Term term, std::vector<CellMean>& rows) {
  const MarginalMeans means(a.design, a.model, term, a.request);
  for (int cell = 0; cell < a.design.Cells(term); ++cell) {
    rows.push_back({term, cell, means.Participants(cell), means.Mean(cell)});
  }
}

// Returns the caption.
std::string AddMeanColumns(TableBuilder<CellMean>& table, const Analysed& a) {
  AddEstimate(table, a, "mean", "The mean " + a.design.score_name + ". Groups count equally.");
  table.Numbers("n_participants", "The participants in it.", &CellMean::participants);
  return absl::StrCat("Mean ", a.design.score_name, " with ", Coverage(a.request.alpha()),
                      " intervals over participants, for these stimuli only; ", ErrorPhrase(a),
                      ". Overlap of intervals is no test of a difference.");
}

void AddCells(const Analysed& a, v1::Result& result) {
  const Design& design = a.design;
  std::vector<CellMean> rows;
  AppendMeans(a, design.all(), rows);
  TableBuilder<CellMean> table(result, "cells", "Cell means", rows);
  v1::Lines& lines = *table.output().mutable_figure()->mutable_lines();
  // The factor with the most levels runs along the axis, which leaves the fewest lines.
  Term along = 1;
  for (const int factor : design.FactorsOf(design.all())) {
    const Term term = 1 << factor;
    std::string name = design.Name(term);
    if (IsOneOf(name, "series mean se df ci_lower ci_upper n_participants")) name += " (factor)";
    table.Texts(name, "The level of this factor.", [&](const CellMean& row) {
      return design.Label(term, design.Project(row.term, row.cell, term));
    });
    if (design.Cells(term) < design.Cells(along)) continue;
    along = term;
    lines.set_x_column(name);
  }
  if (const Term others = design.all() & ~along) {
    table.Texts("series", "The cell of " + design.Name(others) + ", which is a line of the figure.",
                [&](const CellMean& row) {
                  return design.Label(others, design.Project(row.term, row.cell, others));
                });
    lines.set_series_column("series");
  }
  lines.set_caption(AddMeanColumns(table, a));
  lines.set_y_column("mean");
  lines.set_interval_lower_column("ci_lower");
  lines.set_interval_upper_column("ci_upper");
  lines.set_x_title(design.Name(along));
  lines.set_y_title(design.score_name);
}

absl::Status AddMarginalMeans(const Analysed& a, v1::Result& result, Context& context) {
  std::vector<Term> terms = a.design.TermsOf(a.design.all());
  terms.pop_back();
  int64_t count = 0;
  for (const Term term : terms) count += a.design.Cells(term);
  RETURN_IF_ERROR(CheckRowCount(count, "marginal means"));
  std::vector<CellMean> rows;
  for (const Term term : terms) {
    RETURN_IF_ERROR(context.KeepGoing());
    AppendMeans(a, term, rows);
  }
  TableBuilder<CellMean> table(result, "means", "Marginal means", rows);
  table.Texts("term", "The factors that are kept apart. The others are averaged over.",
              [&](const CellMean& row) { return row.term ? a.design.Name(row.term) : "(all)"; });
  table.Texts("level", "Their levels.",
              [&](const CellMean& row) { return a.design.Label(row.term, row.cell); });
  table.listing().set_caption(AddMeanColumns(table, a));
  return absl::OkStatus();
}

void AddContrasts(const Analysed& a, v1::Result& result) {
  using Row = Contrast;
  TableBuilder<Row> table(result, "contrasts", "Post-hoc tests", a.contrasts);
  table.Texts("effect", "The factors compared and, after \"|\", those held fixed.",
              [&](const Row& row) { return row.effect.Name(a.design); });
  table.Texts("at", "The levels of those held fixed.",
              [&](const Row& row) { return a.design.Label(row.effect.at, row.at); });
  table.Texts("a", "One level.",
              [&](const Row& row) { return a.design.Label(row.effect.compared, row.a); });
  table.Texts("b", "The other.",
              [&](const Row& row) { return a.design.Label(row.effect.compared, row.b); });
  AddEstimate(table, a, "difference", "The mean of a less that of b.");
  table.Numbers("t", "Student's t.", [](const Row& row) { return row.test.t; });
  table.Numbers("p", "The two-tailed test. For these stimuli only.",
                [](const Row& row) { return row.test.p; });
  table.Numbers("p_corrected", "p, " + CorrectionPhrase(a) + ".",
                [](const Row& row) { return row.test.p_corrected; });
  table.Numbers("family_size", "The tests that were corrected together.", &Row::family_size);
  table.Numbers("cohens_d",
                "The difference over the standard deviation of participants' differences or, "
                "between groups, of their scores.",
                &Row::cohens_d);
  table.Texts("note", "Why figures are undefined.", [](const Row& row) {
    return std::isnan(row.test.p) || !std::isfinite(row.cohens_d)
               ? "Participants do not vary in this difference."
               : "";
  });
  table.listing().set_caption(absl::StrCat("Two-tailed t-tests, ", CorrectionPhrase(a), "; ",
                                           ErrorPhrase(a), ". ", kTheseStimuli));
  for (const char* column : {"effect", "at", "a", "b", "difference", "ci_lower", "ci_upper", "t",
                             "df", "p_corrected", "cohens_d"}) {
    table.listing().add_summary_columns(column);
  }
}

std::string Finding(const Analysed& a) {
  const v1::Sphericity chosen = a.request.sphericity();
  std::vector<std::string> found, others, untested;
  for (const TermTest& test : a.terms) {
    const std::string name = a.design.Name(test.term, " × ");
    const double p = test.P(chosen), epsilon = test.Epsilon(chosen);
    if (!(p <= a.request.alpha())) {
      (std::isnan(p) ? untested : others).push_back(name);
      continue;
    }
    found.push_back(absl::StrFormat("%s (F(%.6g, %.6g) = %.2f, %s, partial η² = %s)", name,
                                    std::round(100 * test.ratio.df * epsilon) / 100,
                                    std::round(100 * test.ratio.error_df * epsilon) / 100,
                                    test.ratio.f, PValue(p), Rounded(test.partial_eta_squared)));
  }
  const auto listed = [](std::vector<std::string> terms, std::string_view last) {
    if (terms.size() > kMostTermsInFinding) {
      terms[kMostTermsInFinding - 1] =
          Counted(terms.size() - kMostTermsInFinding + 1, "other term");
      terms.resize(kMostTermsInFinding);
    }
    if (terms.size() == 1) return terms[0];
    return absl::StrCat(absl::StrJoin(terms.begin(), terms.end() - 1, ", "), last, terms.back());
  };
  std::string text = absl::StrCat("Over ", Counted(a.design.participants(), "participant"),
                                  ", and for these stimuli only, ", a.design.score_name);
  if (!found.empty()) absl::StrAppend(&text, " depended on ", listed(found, " and "));
  if (!others.empty()) {
    absl::StrAppend(&text,
                    found.empty() ? " did not detectably depend on " : ", but not detectably on ",
                    listed(others, " or "));
  }
  if (untested.size() == a.terms.size())
    return text + " could not be tested: see the notes column.";
  if (!untested.empty()) absl::StrAppend(&text, ". There is no test of ", listed(untested, " or "));
  return text + ".";
}

std::string Methods(const Analysed& a) {
  const Design& design = a.design;
  const auto kind = [&](Term factors, std::string_view name) {
    return absl::StrJoin(design.FactorsOf(factors), " × ",
                         [&](std::string* out, int factor) {
                           absl::StrAppend(out, design.factors[factor].name, " (",
                                           design.Cells(1 << factor), " levels)");
                         }) +
           (factors ? absl::StrCat(" ", name, " participants") : "");
  };
  const auto [least, most] = std::ranges::minmax(a.model.group_sizes);
  return absl::StrCat(
      "The ", design.score_name, " of ", Counted(design.participants(), "participant"),
      !design.between ? ""
                      : absl::StrCat(" (", least, least < most ? absl::StrCat(" to ", most) : "",
                                     " in a group)"),
      " entered an analysis of variance with ", kind(design.within, "within"),
      design.within && design.between ? " and " : "", kind(design.between, "between"),
      ", and type III sums of squares.", VariancesPhrase(a), SphericityPhrase(a),
      a.contrasts.empty()
          ? ""
          : absl::StrCat(" Estimated marginal means were compared by two-tailed t-tests, with ",
                         ErrorPhrase(a), ", ", CorrectionPhrase(a), "."),
      " ", kTheseStimuli);
}

}  // namespace

absl::StatusOr<v1::Result> Anova(const v1::AnovaRequest& request, Context& context) {
  ASSIGN_OR_RETURN(const Design design, ReadDesign(request));
  const bool separate = request.group_variances() == v1::GROUP_VARIANCES_SEPARATE;
  ASSIGN_OR_RETURN(const MixedModel model, MixedModel::Fit(design, separate, context));
  Analysed analysed{request, design, model};
  ASSIGN_OR_RETURN(analysed.terms, TestTerms(design, model, request));
  ASSIGN_OR_RETURN(analysed.contrasts, TestContrasts(design, model, request, context));

  v1::Result result;
  result.set_finding(Finding(analysed));
  result.set_methods(Methods(analysed));
  result.mutable_notes()->Add(design.notes.begin(), design.notes.end());
  if (separate && design.between && !model.separate_variances) {
    result.add_notes(
        "A group of one participant has no variance of its own, so the groups' variances are "
        "pooled.");
  }
  AddTerms(analysed, result);
  AddCells(analysed, result);
  RETURN_IF_ERROR(AddMarginalMeans(analysed, result, context));
  if (!analysed.contrasts.empty()) AddContrasts(analysed, result);
  return result;
}

}  // namespace likeness::statistics::anova
