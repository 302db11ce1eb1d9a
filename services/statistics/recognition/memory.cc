#include <algorithm>
#include <cmath>
#include <set>

#include "common/data/table_builder.h"
#include "common/errors/wording.h"
#include "services/statistics/recognition/detection.h"
#include "services/statistics/recognition/false_alarms.h"
#include "services/statistics/recognition/least_distances.h"
#include "services/statistics/recognition/recognition.h"
#include "services/statistics/recognition/scores.h"

namespace likeness::statistics::recognition {
namespace {

absl::Status CheckStudied(const v1::MemoryRequest& request, bool has_models) {
  const bool listed = !request.studied().empty();
  if (listed && request.all_studied_tested()) {
    return BadInput("Give ", Option("studied"), " or ", Option("all_studied_tested"),
                    ", not both.");
  }
  if (!listed && (!request.studied_by().empty() || !request.studied_where().empty())) {
    return BadInput("studied_by and studied_where go with ", Option("studied"), ".");
  }
  if (!has_models || listed || request.all_studied_tested()) return absl::OkStatus();
  return AtField("studied",
                 BadInput("The least distance needs all that was studied, tested or not. ",
                          "Give the study phase's table in ", Option("studied"),
                          " or, if every studied stimulus was tested, set ",
                          Option("all_studied_tested"), "."));
}

// Not so in a test of faces alone, with categories such as "target" and "foil", or with one for
// each stimulus.
bool CategoryGroupsNewStimuli(const OldNewTrials& test) {
  std::vector<bool> levels(test.category.levels.size()), stimuli(test.stimuli.size());
  for (int row = 0; row < test.trials.size(); ++row) {
    if (test.old[row] || std::isnan(test.category.values[row])) continue;
    levels[test.category.values[row]] = stimuli[test.StimulusOf(row)] = true;
  }
  const int used = std::ranges::count(levels, true);
  return used > 1 && used != std::ranges::count(stimuli, true);
}

// The categorical terms, and then the numeric ones.
absl::StatusOr<std::vector<Term>> ReadAttributes(OldNewTrials& test, Context& context) {
  const v1::MemoryRequest& request = test.request;
  const int count = request.categorical_size() + request.numeric_size() + request.scores_size();
  RETURN_IF_ERROR(CheckTermCount(count, test, context));
  std::vector<Term> terms;
  if (test.category.levels.size() > 1 && AsksForRegressions(request)) {
    if (!request.fits().empty() || CategoryGroupsNewStimuli(test)) {
      terms.push_back(test.category);
    } else {
      test.notes.push_back(absl::StrCat(Quoted(test.category.name), " is no term of the ",
                                        "regressions, since it does not group the new stimuli."));
    }
  }
  for (const std::string& name : request.categorical()) {
    ASSIGN_OR_RETURN(Term term, test.ReadTerm(name, "categorical", true));
    if (terms.empty() || term.name != terms[0].name) terms.push_back(std::move(term));
  }
  for (const std::string& name : request.numeric()) {
    ASSIGN_OR_RETURN(terms.emplace_back(), test.ReadTerm(name, "numeric", false));
  }
  for (const v1::Input& scores : request.scores()) {
    ASSIGN_OR_RETURN(terms.emplace_back(), ReadScores(scores, test, context));
  }
  return terms;
}

absl::Status CheckNames(std::span<const Term> terms) {
  std::set<std::string_view> names;
  for (const Term& term : terms) {
    if (names.insert(term.name).second) continue;
    return BadInput("Two terms are called ", Quoted(term.name),
                    ". Leave one out, or give the model another label.");
  }
  return absl::OkStatus();
}

void AddDistances(const OldNewTrials& test, std::span<const Term> terms, v1::Result& result) {
  std::vector<int> rows;
  const auto stimulus = [&](int row) { return test.StimulusOf(row); };
  for (const Recording& recording : test.recordings) {
    std::vector<int> own = recording.rows;
    std::erase_if(own, [&](int row) { return test.old[row]; });
    std::ranges::sort(own, {}, stimulus);
    std::ranges::unique_copy(own, std::back_inserter(rows), {}, stimulus);
  }
  const int models = std::ranges::count_if(terms, &Term::is_distance);
  if (!CheckRowCount(rows.size() * (1 + models / 10), "distances").ok()) {
    result.add_notes(
        "There are too many distances to list for each participant. Their means for each stimulus "
        "are in the table of fitted values.");
    return;
  }
  TableBuilder<int> table(result, "distances", "Least distances to the studied stimuli", rows);
  AddWho(test, table, [&](int row) { return test.recording_of[row]; });
  table.Texts("stimulus", "The new stimulus.",
              [&](int row) { return test.stimuli.ids[test.StimulusOf(row)]; });
  for (const Term& term : terms.last(models)) {
    table.Numbers("distance_" + term.name, "Its least distance under " + term.name + ".",
                  [&](int row) { return term.values[row]; });
  }
  table.Texts("note", "Why figures are undefined.", [&](int row) {
    const auto lacks = [&](const Term& term) { return std::isnan(term.values[row]); };
    return std::ranges::any_of(terms.last(models), lacks)
               ? "A model lacks its distance to a studied stimulus, or nothing was studied."
               : "";
  });
  table.listing().set_caption(
      "For each new stimulus, the distance to the nearest of those that the participant studied.");
  table.listing().set_details(true);
}

}  // namespace

absl::StatusOr<v1::Result> Memory(const v1::MemoryRequest& request, Context& context) {
  const bool has_models = !request.models().empty() || !request.features().empty();
  RETURN_IF_ERROR(CheckStudied(request, has_models));
  ASSIGN_OR_RETURN(Trials trials, Trials::Stack(request.trials(), request.where()));
  ASSIGN_OR_RETURN(OldNewTrials test, OldNewTrials::Read(trials, request));
  StudiedSets studied;
  if (has_models || !request.studied().empty()) {
    ASSIGN_OR_RETURN(studied, StudiedSets::Read(test));
  }
  ASSIGN_OR_RETURN(std::vector<Term> terms, ReadAttributes(test, context));
  if (has_models) RETURN_IF_ERROR(AppendLeastDistances(test, studied, terms, context));
  RETURN_IF_ERROR(CheckNames(terms));

  v1::Result result;
  result.mutable_notes()->Add(test.notes.begin(), test.notes.end());
  RETURN_IF_ERROR(AddDetection(test, result));
  if (!AsksForRegressions(request)) return result;
  ASSIGN_OR_RETURN(const FalseAlarms found, FalseAlarms::Regress(test, terms, context));
  RETURN_IF_ERROR(AddRegressions(test, terms, found, result));
  if (has_models) AddDistances(test, terms, result);
  return result;
}

}  // namespace likeness::statistics::recognition
