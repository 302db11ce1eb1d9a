#include "services/statistics/behaviour/triplet_models.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_format.h"
#include "common/data/array.h"
#include "common/errors/wording.h"
#include "services/statistics/analyses/choices.h"
#include "services/statistics/analyses/phrases.h"
#include "services/statistics/behaviour/triplet_accuracy.h"
#include "services/statistics/inference/t_test.h"
#include "services/statistics/joining/attributes.h"
#include "services/statistics/joining/rdm_inputs.h"

namespace likeness::statistics::behaviour {
namespace {

using Request = v1::CountTripletsRequest;

constexpr std::string_view kTheseStimuli = " Over participants: it holds for these stimuli only.";

// The choices that the models can be scored on, and the models.
struct Sample {
  Choices choices;
  std::vector<int> participants;  // In the design.
  std::vector<int> stimuli;       // In the models' RDMs.
  std::vector<ChoiceModel> models;
};

// A model's one RDM, or one for each participant.
struct ModelSource {
  std::string name;
  std::vector<NamedRdm> rdms;
};

absl::Status ChooseTrials(const TripletTable& table, const Account& account,
                          const StimulusJoin& join, Sample& sample, v1::Result& result) {
  std::map<std::string_view, int> joined;
  for (int i = 0; i < join.size(); ++i) joined[join.ids[i]] = i;
  std::vector<int> places;
  for (const std::string& id : table.stimuli.ids) {
    places.push_back(joined.contains(id) ? sample.stimuli.size() : -1);
    if (joined.contains(id)) sample.stimuli.push_back(joined[id]);
  }
  Choices& choices = sample.choices;
  choices.stimuli = sample.stimuli.size();
  choices.odd_one_out = table.odd_one_out;
  int beyond = 0;
  for (int rdm = 0; rdm < table.design.rdms(); ++rdm) {
    for (const int row : table.design.JudgementsOf(rdm)) {
      if (!account.kept(row)) continue;
      const Triplet& own = *table.choices[row];
      const Triplet triplet{places[own.a], places[own.b], places[own.c]};
      if (std::min({triplet.a, triplet.b, triplet.c}) >= 0) {
        choices.triplets.push_back(triplet);
      } else {
        ++beyond;
      }
    }
    if (std::ssize(choices.triplets) == choices.starts.back()) continue;
    choices.starts.push_back(choices.triplets.size());
    sample.participants.push_back(table.design.ParticipantOf(rdm));
  }
  if (choices.triplets.empty()) return BadInput("No trial has three stimuli that the models have.");
  if (beyond > 0) {
    result.add_notes(absl::StrCat("The models were not scored on ", Counted(beyond, "trial"),
                                  " with a stimulus that one of them lacks."));
  }
  return absl::OkStatus();
}

// Empty unless the input has a dimension of participants, some of whom made the choices.
absl::StatusOr<std::vector<ModelSource>> ModelsOfEachParticipant(
    const v1::Input& input, std::span<const NamedRdm> rdms, std::span<const std::string> people) {
  const v1::Array& array = input.value().array();
  const auto dimension =
      std::ranges::find(array.dimensions(), kParticipantDimension, &v1::Dimension::name);
  if (dimension == array.dimensions().end()) return std::vector<ModelSource>();
  const NameIndex index(ToVector(dimension->labels()));
  std::vector<std::string> absent;
  std::ranges::copy_if(people, std::back_inserter(absent), [&](const std::string& name) {
    return index.Find(name) == NameIndex::kNone;
  });
  if (absent.size() == people.size()) return std::vector<ModelSource>();
  if (!absent.empty()) {
    return AtField("models",
                   BadInput(Quoted(input.label()), " has an RDM for some participants, but ",
                            "none for ", QuotedList(absent), ". Add theirs, or leave them ",
                            "out with ", Option("where"), "."));
  }
  int64_t stride = 1;
  for (auto next = dimension + 1; next < array.dimensions().end() - (HoldsRdms(array) ? 1 : 2);
       ++next) {
    stride *= next->size();
  }
  const LeadingDimensions leading(array, HoldsRdms(array) ? 1 : 2);
  const std::string ignored[] = {std::string(kParticipantDimension)};
  std::vector<ModelSource> models;
  for (int64_t first = 0; first < leading.count(); ++first) {
    if (first / stride % dimension->size() != 0) continue;
    const std::string label = leading.LabelOf(first, ignored);
    ModelSource& model =
        models.emplace_back(absl::StrCat(input.label(), label.empty() ? "" : "/", label));
    for (const std::string& name : people)
      model.rdms.push_back(rdms[first + index.Find(name) * stride]);
  }
  return models;
}

absl::StatusOr<Sample> Load(const Request& request, const TripletTable& table,
                            const Account& account, v1::Result& result, Context& context) {
  // The given stimuli hold all those of the trials. Otherwise those join as an RDM would.
  v1::Input trials;
  trials.set_label(request.trials(0).label());
  *trials.mutable_value()->mutable_array()->add_dimensions() = table.stimuli.PairDimension();
  std::vector<const v1::Input*> given(request.models().pointer_begin(),
                                      request.models().pointer_end());
  if (!request.has_stimuli()) given.insert(given.begin(), &trials);
  const int first_model = given.size() - request.models_size();
  ASSIGN_OR_RETURN(RdmInputs inputs,
                   RdmInputs::Join(given, request.stimuli(), request.common_stimuli(), context));
  const std::vector<NamedRdm> all = inputs.EachRdm(first_model);
  result.mutable_notes()->Add(inputs.notes().begin(), inputs.notes().end());
  Sample sample;
  RETURN_IF_ERROR(ChooseTrials(table, account, inputs.join(), sample, result));
  std::vector<std::string> people;
  for (const int each : sample.participants)
    people.push_back(table.design.participants().levels[each]);

  std::vector<ModelSource> sources;
  for (int input = first_model; input < std::ssize(given); ++input) {
    const std::span<const NamedRdm> rdms =
        std::ranges::equal_range(all, input, {}, &NamedRdm::input);
    ASSIGN_OR_RETURN(const std::vector<ModelSource> own,
                     ModelsOfEachParticipant(*given[input], rdms, people));
    sources.insert(sources.end(), own.begin(), own.end());
    if (!own.empty()) {
      result.add_notes(Quoted(given[input]->label()) + " gave each participant their own RDM.");
      continue;
    }
    for (const NamedRdm& rdm : rdms) sources.push_back({rdm.name, {rdm}});
  }
  RETURN_IF_ERROR(CheckRowCount(PairCount(sources.size()), "pairs of models"));
  RETURN_IF_ERROR(CheckRowCount(people.size() * sources.size(), "scores of participants"));
  double rdms = 0;
  for (const ModelSource& source : sources) rdms += source.rdms.size();
  RETURN_IF_ERROR(
      context.RequireMemory((rdms + 3) * std::pow(sample.stimuli.size(), 2) * sizeof(int32_t) +
                                1.0 * sources.size() * sample.choices.triplets.size(),
                            "Scoring the models"));
  std::vector<double> pairs(PairCount(inputs.join().size()));
  for (const ModelSource& source : sources) {
    ChoiceModel& model = sample.models.emplace_back(source.name);
    for (const NamedRdm& rdm : source.rdms) {
      RETURN_IF_ERROR(context.KeepGoing());
      RETURN_IF_ERROR(inputs.Read(rdm, pairs));
      model.ranks.push_back(RanksOf(pairs, sample.stimuli));
    }
  }
  return sample;
}

struct ModelRow {
  int model;
  std::string name;
  Tally all;
  std::vector<Tally> each;
  Moments people;
  TTest resampled, over_people;
  double p = kUndefined, p_corrected = kUndefined;
};

struct ContrastRow {
  const ModelRow *a, *b;
  TTest resampled;
};

std::vector<ContrastRow> Contrasts(std::span<const ModelRow> models,
                                   const ResampledAccuracies& resampled, const Request& request) {
  std::vector<ContrastRow> rows;
  std::vector<double> p;
  for (size_t i = 0; i < models.size(); ++i) {
    for (const ModelRow& b : models.subspan(i + 1)) {
      const ModelRow& a = models[i];
      const Bootstrap::Spread spread = resampled.SpreadOf(a.model, b.model);
      rows.push_back({&a, &b,
                      TTest::Of(a.all.accuracy() - b.all.accuracy(), spread.se, spread.df, true,
                                request.alpha())});
      p.push_back(rows.back().resampled.p);
    }
  }
  p = Chosen(kCorrections, request.correction()).Apply(p);
  for (size_t i = 0; i < rows.size(); ++i) rows[i].resampled.p_corrected = p[i];
  return rows;
}

void AddModelTable(std::span<const ModelRow> rows, const Choices& choices, const Request& request,
                   v1::Result& result) {
  using Row = ModelRow;
  const double chance = 1.0 * choices.chance() / kFullCredit;
  TableBuilder<Row> table(result, "models", "How many choices each model predicts", rows);
  table.Texts("model", "The model.", &Row::name);
  table.Numbers("accuracy", "The share of all choices that it predicts. Ties share the credit.",
                [](const Row& row) { return row.all.accuracy(); });
  table.Numbers("chance", "The accuracy of guessing.", [&](const Row&) { return chance; });
  table.Numbers("ci_lower", "The lower end of its bootstrap interval, at least 0.",
                [](const Row& row) { return std::max(row.resampled.lower, 0.0); });
  table.Numbers("ci_upper", "The upper end of its bootstrap interval, at most 1.",
                [](const Row& row) { return std::min(row.resampled.upper, 1.0); });
  table.Numbers("bootstrap_se", "Its corrected standard error over participants and stimuli.",
                [](const Row& row) { return row.resampled.se; });
  table.Numbers("p", "Against chance, by permuting the stimulus labels.", &Row::p);
  table.Numbers("p_corrected", "p, corrected over the models.", &Row::p_corrected);
  table.Numbers("n_trials", "The choices that it was scored on.",
                [](const Row& row) { return row.all.trials; });
  table.Numbers("n_participants", "The participants who made them.",
                [](const Row& row) { return row.people.count; });
  table.Numbers("mean", "The mean of the participants' accuracies.",
                [](const Row& row) { return row.people.mean; });
  table.Numbers("sem", absl::StrCat("Its standard error (n - 1).", kTheseStimuli),
                [](const Row& row) { return row.people.sem(); });
  table.Numbers("t", absl::StrCat("Student's t against chance.", kTheseStimuli),
                [](const Row& row) { return row.over_people.t; });
  table.Numbers("t_p", absl::StrCat("Its p, not corrected.", kTheseStimuli),
                [](const Row& row) { return row.over_people.p; });
  table.Texts("note", "Why figures are undefined, and what was left out.", [&](const Row& row) {
    const int64_t unscored = choices.triplets.size() - row.all.trials;
    if (unscored > 0) return absl::StrCat("It lacks a pair of ", Counted(unscored, "trial"));
    return std::string(std::isnan(row.over_people.t) ? "No t: that needs participants who differ"
                                                     : "");
  });
  v1::Bars& bars = *table.output().mutable_figure()->mutable_bars();
  bars.set_axis_title("Share of choices predicted");
  bars.set_label_column("model");
  bars.set_value_column("accuracy");
  bars.set_interval_lower_column("ci_lower");
  bars.set_interval_upper_column("ci_upper");
  bars.set_p_column("p_corrected");
  bars.set_alpha(request.alpha());
  bars.set_points_output("scores");
  bars.set_points_column("score");
  if (rows.size() > 1) bars.set_contrasts_output("contrasts");
  bars.set_caption(absl::StrFormat(
      "Chance is %s. Points are participants, and whiskers %s bootstrap intervals. Marks are for "
      "models above chance by the permutation test.",
      Rounded(chance), Coverage(request.alpha())));
  for (const char* column :
       {"model", "accuracy", "chance", "ci_lower", "ci_upper", "p_corrected", "n_trials"}) {
    bars.add_summary_columns(column);
  }
}

void AddContrastTable(std::span<const ContrastRow> rows, v1::Result& result) {
  using Row = ContrastRow;
  TableBuilder<Row> table(result, "contrasts", "Model against model", rows);
  table.listing().set_caption("Two-tailed tests, by the bootstrap over participants and stimuli.");
  table.Texts("a", "The more accurate model.", [](const Row& row) { return row.a->name; });
  table.Texts("b", "The other model.", [](const Row& row) { return row.b->name; });
  const auto add = [&](std::string_view name, std::string_view description,
                       double TTest::* figure) {
    table.Numbers(name, description, [&](const Row& row) { return row.resampled.*figure; });
  };
  add("difference", "The accuracy of a less that of b.", &TTest::value);
  add("ci_lower", "The lower end of its bootstrap interval.", &TTest::lower);
  add("ci_upper", "The upper end of its bootstrap interval.", &TTest::upper);
  add("bootstrap_se", "Its corrected standard error.", &TTest::se);
  add("p", "Two-tailed, from that standard error.", &TTest::p);
  add("p_corrected", "p, corrected over the pairs of models.", &TTest::p_corrected);
  table.Texts("note", "Why figures are undefined.", [](const Row& row) {
    return !std::isnan(row.resampled.p)   ? ""
           : std::isnan(row.resampled.se) ? "No resample had both"
                                          : "The difference never varies";
  });
}

void AddScoreTable(std::span<const ModelRow> models, const Sample& sample, const Design& design,
                   v1::Result& result) {
  using Row = std::pair<const ModelRow*, int>;
  std::vector<Row> rows;
  std::vector<int> participants;
  for (const ModelRow& model : models) {
    for (size_t i = 0; i < sample.participants.size(); ++i) {
      rows.emplace_back(&model, i);
      participants.push_back(sample.participants[i]);
    }
  }
  TableBuilder<Row> table(result, "scores", "Each model's accuracy for each participant", rows);
  table.listing().set_details(true);
  table.Texts("model", "The model.", [](const Row& row) { return row.first->name; });
  table.Texts("participant", "The participant.", [&](const Row& row) {
    return design.participants().levels[sample.participants[row.second]];
  });
  table.Numbers("score", "The share of their choices that it predicts. Empty if n_trials is 0.",
                [](const Row& row) { return row.first->each[row.second].accuracy(); });
  table.Numbers("n_trials", "The choices that it was scored on.",
                [](const Row& row) { return row.first->each[row.second].trials; });
  CarryAttributes(design.attributes(), participants,
                  *table.output().mutable_data()->mutable_table()->mutable_columns());
}

std::string Finding(std::span<const ModelRow> rows, const Choices& choices, double alpha) {
  const ModelRow& best = rows[0];
  if (best.all.trials == 0) return " No model has the pairs of any trial.";
  std::string text = absl::StrFormat(
      " %s%s predicted %.2f%% of %s (chance %s", rows.size() > 1 ? "The most accurate model, " : "",
      rows.size() > 1 ? best.name + "," : Quoted(best.name), 100 * best.all.accuracy(),
      Counted(best.all.trials, "choice"), Percent(1.0 * choices.chance() / kFullCredit));
  if (!std::isnan(best.resampled.lower)) {
    absl::StrAppendFormat(&text, "; %s CI %s to %s", Coverage(alpha),
                          Percent(std::max(best.resampled.lower, 0.0)),
                          Percent(std::min(best.resampled.upper, 1.0)));
  }
  if (!std::isnan(best.p)) absl::StrAppend(&text, "; ", PValue(best.p_corrected));
  return text + ").";
}

}  // namespace

absl::Status AddModelAccuracies(const Request& request, const TripletTable& table,
                                const Account& account, v1::Result& result, Context& context) {
  ASSIGN_OR_RETURN(const Sample sample, Load(request, table, account, result, context));
  const Choices& choices = sample.choices;
  const bool two_tails = request.tails() == v1::TAILS_TWO;
  std::vector<Credits> credits;
  for (const ChoiceModel& model : sample.models) credits.push_back(CreditsOf(choices, model));
  const Permutations permutations(choices.stimuli, request.permutations(), request.seed());
  ASSIGN_OR_RETURN(std::vector<double> p, PermuteLabels(choices, sample.models, credits,
                                                        permutations, two_tails, context));
  ASSIGN_OR_RETURN(
      const ResampledAccuracies resampled,
      ResampledAccuracies::Run(choices, credits, request.resamples(), request.seed(), context));

  std::vector<ModelRow> rows;
  for (int m = 0; m < std::ssize(credits); ++m) {
    ModelRow& row = rows.emplace_back(m, sample.models[m].name, TallyOf(credits[m]));
    std::vector<double> accuracies;
    for (int i = 0; i < choices.participants(); ++i) {
      accuracies.push_back(row.each.emplace_back(TallyOf(choices.Own(credits[m], i))).accuracy());
    }
    row.people = Moments::Of(accuracies);
    row.over_people = TTest::Of(row.people.mean - 1.0 * choices.chance() / kFullCredit,
                                row.people.sem(), row.people.count - 1, two_tails, request.alpha());
    const Bootstrap::Spread spread = resampled.SpreadOf(m);
    row.resampled = TTest::Of(row.all.accuracy(), spread.se, spread.df, true, request.alpha());
    if (row.all.trials == 0) p[m] = kUndefined;
    row.p = p[m];
  }
  const Correction& correction = Chosen(kCorrections, request.correction());
  p = correction.Apply(p);
  for (ModelRow& row : rows) row.p_corrected = p[row.model];
  std::ranges::stable_sort(rows, std::greater(), [](const ModelRow& row) {
    return row.all.trials > 0 ? row.all.accuracy() : -1;
  });

  AddModelTable(rows, choices, request, result);
  if (rows.size() > 1) AddContrastTable(Contrasts(rows, resampled, request), result);
  AddScoreTable(rows, sample, table.design, result);
  absl::StrAppend(result.mutable_finding(), Finding(rows, choices, request.alpha()));
  std::string& methods = *result.mutable_methods();
  methods +=
      " A model predicted a choice if the chosen pair was its nearest of those offered; tied "
      "pairs shared the credit, so a model with no preference scored at chance.";
  if (permutations.count() > 0) {
    absl::StrAppend(&methods, " Accuracy was tested against chance by ",
                    ByPermuting(permutations, two_tails, request.seed()), ", ",
                    CorrectedOver(correction, Counted(rows.size(), "model")), ".");
  }
  if (request.resamples() > 0) {
    absl::StrAppend(&methods, " Intervals and tests between models came from ",
                    Counted(request.resamples(), "bootstrap resample"), " of ",
                    choices.participants() > 1 ? "participants and stimuli, with the corrected "
                                                 "variance of Schütt et al. (2023), uncapped."
                                               : "stimuli.");
  }
  return absl::OkStatus();
}

}  // namespace likeness::statistics::behaviour
