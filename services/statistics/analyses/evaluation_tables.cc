#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "common/data/table_builder.h"
#include "common/errors/wording.h"
#include "services/statistics/analyses/evaluation_result.h"
#include "services/statistics/analyses/partialling.h"
#include "services/statistics/analyses/phrases.h"
#include "services/statistics/joining/attributes.h"

namespace likeness::statistics {
namespace {

constexpr char kComparisons[] = "comparisons", kParticipants[] = "participants";
constexpr char kTheseStimuli[] = " Over participants, for these stimuli only.";

std::string WhyUnscored(const Evaluated& e, const ModelEvaluation& model, int participant) {
  const Score& score = model.scores[participant];
  if (std::isinf(score.value)) return "The correlation is perfect, so Fisher's z is infinite";
  return WhyUndefined(score, e.measure, Quoted(e.participants[participant].name),
                      Quoted(e.NameOf(model)));
}

// Why a test of an effect that is itself defined has no result.
std::string WhyUntested(const Evaluated& e, const Effect& effect, std::string_view what) {
  if (std::isnan(effect.by_bootstrap.value)) return "";
  std::vector<std::string> causes = {WhyNoBootstrapTest(
      effect.by_bootstrap, effect.undefined_resamples, e.found.bootstrap.resamples, what)};
  std::erase(causes, "");
  if (effect.participants > 1 && std::isnan(effect.over_participants.p)) {
    causes.push_back(
        absl::StrCat("The ", what, " is the same in every participant, so it has no t"));
  }
  return absl::StrJoin(causes, ". ");
}

std::string WhyNotRun(const Evaluated& e, const Effect& effect) {
  return absl::StrCat(
      e.bootstrapped() ? "" : "No bootstrap was run",
      !e.bootstrapped() && effect.participants < 2 ? ". " : "",
      effect.participants < 2 ? "Figures over participants need at least two of them" : "");
}

double MeanPairs(const ModelEvaluation& model) {
  std::vector<double> pairs;
  for (const Score& score : model.scores) {
    if (!std::isnan(score.value) || model.score.participants == 0) pairs.push_back(score.pairs);
  }
  return Moments::Of(pairs).mean;
}

// The columns PREFIXci_lower and PREFIXci_upper.
template <typename Row, typename Of>
void AddInterval(TableBuilder<Row>& table, const std::string& prefix, const std::string& of_what,
                 Of test_of) {
  table.Numbers(prefix + "ci_lower", "The lower end of the " + of_what,
                [&](const Row& row) { return test_of(row).lower; });
  table.Numbers(prefix + "ci_upper", "The upper end of the " + of_what,
                [&](const Row& row) { return test_of(row).upper; });
}

// The columns PREFIXp and PREFIXp_corrected.
template <typename Row, typename Of>
void AddPValues(TableBuilder<Row>& table, const std::string& prefix, const std::string& test,
                const std::string& corrected, std::string_view scope, Of test_of) {
  table.Numbers(prefix + "p", absl::StrCat(test, scope),
                [&](const Row& row) { return test_of(row).p; });
  table.Numbers(prefix + "p_corrected", absl::StrCat(prefix, "p, ", corrected, ".", scope),
                [&](const Row& row) { return test_of(row).p_corrected; });
}

template <typename Row>
void AddTTest(TableBuilder<Row>& table, const Evaluated& e, Effect Row::* effect,
              const std::string& test, const std::string& corrected) {
  const auto of = [&](const Row& row) { return (row.*effect).over_participants; };
  const std::string scope = kTheseStimuli;
  table.Numbers("t", "Student's t." + scope, [&](const Row& row) { return of(row).t; });
  table.Numbers("t_df", "Its degrees of freedom." + scope,
                [&](const Row& row) { return of(row).df; });
  AddPValues(table, "t_", test, corrected, scope, of);
  AddInterval(table, "t_", Coverage(e) + " t interval." + scope, of);
  table.Numbers("cohens_d", "The mean over the standard deviation." + scope,
                [&](const Row& row) { return (row.*effect).cohens_d; });
}

template <typename Row>
void AddBootstrapSd(TableBuilder<Row>& table, Effect Row::* effect) {
  table.Numbers("bootstrap_sd", "The standard deviation over the resamples, without correction.",
                [&](const Row& row) { return (row.*effect).bootstrap_sd; });
}

std::string BootstrapName(const Evaluated& e) {
  return e.bootstrapped() ? "bootstrap over " + Resampled(e) : "bootstrap (none was run)";
}

void DescribeBars(const Evaluated& e, v1::Bars& bars) {
  const bool group = e.participants.size() == 1,
             tested = e.partial() ? e.bootstrapped() : e.options.permutations.count() > 0;
  const bool contrasts = e.bootstrapped() && e.models.size() > 1;
  const std::string prefix = e.bootstrapped() ? "" : "t_";
  bars.set_axis_title(ScoreName(e));
  bars.set_label_column("model");
  bars.set_value_column("mean");
  bars.set_alpha(e.options.alpha);
  std::string caption = absl::StrCat(
      "Bars: ", group ? "" : "mean ", ScoreName(e), " between each model and ",
      group ? "the group RDM" : Counted(e.participants.size(), "participant"), HeldClause(e), ".");
  bars.add_summary_columns("model");
  bars.add_summary_columns("mean");
  if (!group) {
    bars.add_summary_columns("sem");
    bars.set_points_output(kParticipants);
    bars.set_points_column("score");
    caption += " Points: participants.";
  }
  if (e.has_intervals()) {
    bars.set_interval_lower_column(prefix + "ci_lower");
    bars.set_interval_upper_column(prefix + "ci_upper");
    bars.add_summary_columns(bars.interval_lower_column());
    bars.add_summary_columns(bars.interval_upper_column());
    absl::StrAppend(&caption, " Error bars: ", Coverage(e), " intervals, ", IntervalSource(e), ".");
  }
  if (tested || contrasts) bars.set_p_column("p_corrected");
  if (tested) {
    bars.add_summary_columns("p");
    bars.add_summary_columns("p_corrected");
    absl::StrAppend(&caption, " Marked models ",
                    e.options.two_tails ? "differ from " : "are above ", Baseline(e.measure), " (",
                    e.partial() ? "bootstrap" : "label permutation", ", p ≤ ", e.options.alpha,
                    ", ", CorrectedOverModels(e), ").");
  }
  if (contrasts) {
    bars.set_contrasts_output(kComparisons);
    absl::StrAppend(&caption, " Marked pairs of models differ (bootstrap, p ≤ ", e.options.alpha,
                    ", ", CorrectedOverPairs(e), ").");
  }
  if (e.has_ceiling()) {
    bars.set_band_lower(e.found.ceiling.lower);
    bars.set_band_upper(e.found.ceiling.upper);
    bars.add_summary_columns("ceiling_gap");
    if (e.bootstrapped()) bars.add_summary_columns("gap_p_corrected");
    caption += kCeilingCaption;
  }
  if (std::ranges::any_of(e.found.models, [&](const ModelEvaluation& model) {
        return model.score.participants < e.participants.size() || std::isnan(model.mean());
      })) {
    bars.add_summary_columns("note");
  }
  bars.set_caption(caption);
}

void AddModels(const Evaluated& e, v1::Result& result) {
  using Row = ModelEvaluation;
  TableBuilder<Row> table(result, "", "Models, best first", e.found.models);
  const std::string tails = e.options.two_tails ? "two-tailed" : "one-tailed";
  const std::string corrected = CorrectedOverModels(e), bootstrap = BootstrapName(e);
  const auto gap = [](const Row& row) { return row.gap.by_bootstrap; };
  table.Texts("model", "The model.", [&](const Row& row) { return e.NameOf(row); });
  table.Numbers("mean", "The mean " + ScoreName(e) + " over participants" + HeldClause(e) + ".",
                &Row::mean);
  table.Numbers("sem", absl::StrCat("The standard error of the mean (n - 1).", kTheseStimuli),
                [](const Row& row) { return row.score.over_participants.se; });
  table.Numbers(
      "p",
      absl::StrCat("The ", tails, " test against ", Baseline(e.measure), ", by ",
                   e.partial() ? bootstrap : "permuting stimulus labels", ". Not corrected."),
      &Row::p);
  table.Numbers("p_corrected", "p, " + corrected + ".", &Row::p_corrected);
  table.Numbers("bootstrap_se", "The mean's corrected standard error, by " + bootstrap + ".",
                [](const Row& row) { return row.score.by_bootstrap.se; });
  AddInterval(table, "", "mean's " + Coverage(e) + " interval, by " + bootstrap + ".",
              [](const Row& row) { return row.score.by_bootstrap; });
  table.Numbers("n_participants", "The participants who could be scored.",
                [](const Row& row) { return row.score.participants; });
  table.Numbers("n_pairs", "The pairs of stimuli compared, on average for a participant.",
                MeanPairs);
  table.Numbers("ceiling_lower", "The noise ceiling: each participant against the others' pool.",
                [&](const Row&) { return e.found.ceiling.lower; });
  table.Numbers("ceiling_upper", "The noise ceiling: each participant against the pool of all.",
                [&](const Row&) { return e.found.ceiling.upper; });
  table.Numbers("ceiling_gap", "ceiling_lower less the mean.",
                [&](const Row& row) { return gap(row).value; });
  AddInterval(table, "gap_", "gap's " + Coverage(e) + " interval, by " + bootstrap + ".", gap);
  AddPValues(table, "gap_", "The " + tails + " test of the gap, by " + bootstrap + ".", corrected,
             "", gap);
  AddTTest(table, e, &Row::score, "The " + tails + " t-test against zero.", corrected);
  table.Numbers("gap_t",
                absl::StrCat("Student's t of the gap, the ceiling held fixed.", kTheseStimuli),
                [](const Row& row) { return row.gap.over_participants.t; });
  AddPValues(table, "gap_t_", "The " + tails + " t-test of the gap.", corrected, kTheseStimuli,
             [](const Row& row) { return row.gap.over_participants; });
  AddBootstrapSd(table, &Row::score);
  if (e.partial()) {
    const auto of_mean = [&](const Row& row) { return e.with_mean_rdm[row.model]; };
    table.Numbers("mean_rdm_r",
                  absl::StrCat("The ", e.measure.name, " with the participants' mean RDM."),
                  [&](const Row& row) { return of_mean(row).value; });
    AddParametric(table, "mean_rdm_r", e.options.two_tails, e.options.alpha, of_mean);
  }
  table.Texts("note", "Why figures are undefined, and what was left out.",
              [&](const Row& row) { return ModelNote(e, row); });
  DescribeBars(e, *table.output().mutable_figure()->mutable_bars());
}

void AddComparisons(const Evaluated& e, v1::Result& result) {
  using Row = ModelContrast;
  TableBuilder<Row> table(result, kComparisons, "Model against model", e.found.contrasts);
  const std::string corrected = CorrectedOverPairs(e), bootstrap = BootstrapName(e);
  const auto test = [](const Row& row) { return row.difference.by_bootstrap; };
  table.Texts("a", "The model with the higher mean.",
              [&](const Row& row) { return e.NameOf(e.found.models[row.better]); });
  table.Texts("b", "The other model.",
              [&](const Row& row) { return e.NameOf(e.found.models[row.worse]); });
  table.Numbers("difference", "The mean of a less that of b.",
                [&](const Row& row) { return test(row).value; });
  table.Numbers("bootstrap_se", "Its corrected standard error, by " + bootstrap + ".",
                [&](const Row& row) { return test(row).se; });
  AddInterval(table, "", Coverage(e) + " interval, by " + bootstrap + ".", test);
  AddPValues(table, "", "The two-tailed test, by " + bootstrap + ".", corrected, "", test);
  table.Numbers("n_participants", "The participants who could be scored on both.",
                [](const Row& row) { return row.difference.participants; });
  table.Numbers("sem", absl::StrCat("The standard error of the paired differences.", kTheseStimuli),
                [](const Row& row) { return row.difference.over_participants.se; });
  AddTTest(table, e, &Row::difference, "The two-tailed paired t-test.", corrected);
  AddBootstrapSd(table, &Row::difference);
  table.Texts("note", "Why figures are undefined.", [&](const Row& row) {
    if (std::isnan(test(row).value)) return Sentences({"A model has no mean score"});
    return Sentences({WhyNotRun(e, row.difference), WhyUntested(e, row.difference, "difference")});
  });
  const std::string prefix = e.bootstrapped() ? "" : "t_";
  v1::Listing& listing = table.listing();
  listing.set_caption(absl::StrCat("Differences in ", ScoreName(e), ", with ", Coverage(e),
                                   " intervals and two-tailed tests ", IntervalSource(e), ". ",
                                   prefix, "p_corrected is ", corrected, "."));
  for (const char* column : {"a", "b", "difference"}) listing.add_summary_columns(column);
  for (const char* column : {"ci_lower", "ci_upper", "p", "p_corrected"}) {
    if (e.has_intervals()) listing.add_summary_columns(prefix + column);
  }
  // The pairs of more than eight models would take over a report.
  listing.set_details(e.models.size() > 8);
}

// Under another name where the table has one of theirs.
void AddAttributes(Columns attributes, std::span<const int> rows, Columns& out) {
  for (v1::Column& column : attributes) {
    if (column.description().empty()) column.set_description("An attribute of the participant.");
    std::string name = column.name();
    while (FindColumn(out, name) || (name != column.name() && FindColumn(attributes, name))) {
      name.insert(0, "participant_");
    }
    column.set_name(name);
  }
  CarryAttributes(attributes, rows, out);
}

void AddParticipants(const Evaluated& e, const Columns& attributes, v1::Result& result) {
  struct Row {
    const ModelEvaluation* model;
    int participant;
  };
  std::vector<Row> rows;
  for (const ModelEvaluation& model : e.found.models) {
    for (int p = 0; p < std::ssize(e.participants); ++p) rows.push_back({&model, p});
  }
  TableBuilder<Row> table(result, kParticipants, "Each participant's scores", rows);
  table.Texts("model", "The model.", [&](const Row& row) { return e.NameOf(*row.model); });
  table.Texts("participant", "The participant.",
              [&](const Row& row) { return e.participants[row.participant].name; });
  table.Numbers("score", "The " + ScoreName(e) + " between their RDMs" + HeldClause(e) + ".",
                [](const Row& row) { return row.model->scores[row.participant].value; });
  table.Numbers("n_pairs",
                e.partial() ? "The pairs of stimuli that both, and all that is held constant, have."
                            : "The pairs of stimuli that both have.",
                [](const Row& row) { return row.model->scores[row.participant].pairs; });
  const auto correlation = [&](const Row& row) {
    Score score = row.model->scores[row.participant];
    if (e.options.fisher_z) score.value = std::tanh(score.value);
    return score;
  };
  if (e.partial()) {
    AddParametric(table,
                  e.options.fisher_z ? "the correlation itself, not its z" : "the correlation",
                  e.options.two_tails, e.options.alpha, correlation);
  }
  // A file keeps no descriptions, and anova must know whether the scores are z already.
  table.Texts("measure", "What the score is.", [&](const Row&) { return ScoreName(e); });
  table.Texts("note", "Why the score is undefined.", [&](const Row& row) {
    return Sentences({WhyUnscored(e, *row.model, row.participant),
                      e.partial() ? WhyNoParametricInterval(correlation(row)) : ""});
  });
  std::vector<int> people;
  for (const Row& row : rows) people.push_back(row.participant);
  AddAttributes(attributes, people,
                *table.output().mutable_data()->mutable_table()->mutable_columns());
  table.listing().set_caption(absl::StrCat(
      "The ", ScoreName(e), " between each model and each participant", HeldClause(e), "."));
  table.listing().set_details(true);
}

}  // namespace

std::string ModelNote(const Evaluated& e, const ModelEvaluation& model) {
  const auto& scores = model.scores;
  const auto infinite =
      std::ranges::find_if(scores, [](const Score& s) { return std::isinf(s.value); });
  if (std::isnan(model.mean())) {
    const int witness = infinite != scores.end()   ? infinite - scores.begin()
                        : e.found.scorable.empty() ? 0
                                                   : e.found.scorable[0];
    return Sentences({WhyUnscored(e, model, witness)});
  }
  const int unscored = scores.size() - model.score.participants;
  return Sentences(
      {unscored == 0 ? ""
                     : absl::StrCat(Counted(unscored, "participant"),
                                    " could not be scored (see the table of participants)"),
       e.partial() || e.options.permutations.count() > 0
           ? ""
           : "No permutations were run, so there is no p",
       WhyNotRun(e, model.score), WhyUntested(e, model.score, "score"),
       e.has_ceiling() ? ""
       : e.partial()   ? "Partial correlations have no noise ceiling"
       : e.found.scorable.size() < 2
           ? "A noise ceiling needs at least two participants"
           : "The noise ceiling is undefined: the participants share too few pairs, their pool "
             "is constant, or Fisher's z is infinite",
       WhyUntested(e, model.gap, "gap to the ceiling"),
       e.partial() ? WhyUndefined(e.with_mean_rdm[model.model], e.measure, "the participants' mean",
                                  Quoted(e.NameOf(model)))
                   : "",
       e.partial() ? WhyNoParametricInterval(e.with_mean_rdm[model.model]) : ""});
}

void AddTables(const Evaluated& evaluated, const Columns& attributes, v1::Result& result) {
  AddModels(evaluated, result);
  AddComparisons(evaluated, result);
  AddParticipants(evaluated, attributes, result);
}

}  // namespace likeness::statistics
