#include "services/statistics/recognition/old_new_trials.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "common/data/names.h"
#include "common/data/table.h"
#include "common/errors/wording.h"
#include "common/numerics/vectors.h"
#include "services/statistics/analyses/phrases.h"
#include "services/statistics/joining/attributes.h"
#include "services/statistics/recognition/columns.h"
#include "services/statistics/trials/spellings.h"

namespace likeness::statistics::recognition {
namespace {

constexpr char kOldWords[] = "old studied target seen",
               kNewWords[] = "new novel foil lure distractor";

bool NamesTruth(std::string_view name) {
  return IsOneOf(name, "old is_old isold studied is_studied is_target");
}

bool NamesResponses(std::string_view name) { return IsOneOf(name, "response resp rating"); }

absl::Status ReadRecordings(OldNewTrials& test) {
  const Trials& trials = test.trials;
  ASSIGN_OR_RETURN(test.participant_column,
                   ParticipantColumn(trials, test.request.participant_column(), test.notes));
  ASSIGN_OR_RETURN(Factor people, GroupsIn(trials, test.participant_column));
  ASSIGN_OR_RETURN(
      const std::optional<std::string> column,
      trials.Find(test.request.recording_column(), "recording_column", NamesRecordings));
  Factor names{{""}, std::vector<int>(trials.size())};
  if (column) {
    test.recording_column = *column;
    ASSIGN_OR_RETURN(names, GroupsIn(trials, *column));
  }
  std::map<std::pair<int, int>, std::vector<int>> rows;
  for (int row = 0; row < trials.size(); ++row) {
    rows[{people.codes[row], names.codes[row]}].push_back(row);
  }
  test.recording_of.resize(trials.size());
  for (auto& [key, own] : rows) {
    for (const int row : own) test.recording_of[row] = test.recordings.size();
    test.recordings.push_back({key.first, names.levels[key.second], std::move(own)});
  }
  test.participants = std::move(people.levels);
  return absl::OkStatus();
}

// Two experiments' files may both number their people from 1.
absl::Status CheckFiles(OldNewTrials& test) {
  const Inputs& tables = test.request.trials();
  const bool one_file = tables.size() == 1 && tables[0].value().table().sources_size() <= 1;
  if (one_file || !test.request.recording_column().empty()) return absl::OkStatus();
  const Factor files = test.trials.Files();
  for (const Recording& recording : test.recordings) {
    const int first = recording.rows[0];
    for (const int row : recording.rows) {
      if (files.codes[row] == files.codes[first]) continue;
      return BadInput(
          "There are trials of ", test.Describe(recording), " in two files (",
          test.trials.Place(first), " and ", test.trials.Place(row), "). If these are ",
          "two people, give them different ids. Otherwise set ", Option("recording_column"),
          ": to \"file\" for two tests, or to ",
          Quoted(test.recording_column.empty() ? test.participant_column : test.recording_column),
          " for parts of one.");
    }
  }
  return absl::OkStatus();
}

absl::Status ReadStimuli(OldNewTrials& test) {
  const v1::MemoryRequest& request = test.request;
  ASSIGN_OR_RETURN(const auto found, FindStimulusColumn(test.trials, request.stimulus_column()));
  const bool needed =
      request.has_stimuli() || !request.studied().empty() || AsksForRegressions(request);
  if (!found && !needed) return absl::OkStatus();
  ASSIGN_OR_RETURN(test.stimulus_column, StimulusColumn(test.trials, found.value_or("")));
  ASSIGN_OR_RETURN(test.stimuli, TrialStimuli::Read(test.trials, {&test.stimulus_column, 1},
                                                    request.stimuli(), request.stimulus_key()));
  // With studied lists, stimuli that no test trial names are to be expected.
  if (request.studied().empty()) {
    test.notes.insert(test.notes.end(), test.stimuli.notes.begin(), test.stimuli.notes.end());
  }
  return absl::OkStatus();
}

absl::Status ReadTruth(OldNewTrials& test) {
  const Trials& trials = test.trials;
  if (test.request.old_column().empty() && !test.request.studied().empty() &&
      std::ranges::none_of(trials.columns(), NamesTruth)) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(test.old_column, trials.Require(test.request.old_column(), "old_column",
                                                   NamesTruth, "whether a stimulus is old"));
  ASSIGN_OR_RETURN(const std::vector<double> old,
                   trials.YesOrNo(test.old_column, kOldWords, kNewWords));
  if (FirstNotFinite(old) < old.size()) return trials.CompleteLevels(test.old_column).status();
  test.old.assign(old.begin(), old.end());
  return absl::OkStatus();
}

// How far each rating is from `from`, on a scale that ends at `to`.
absl::StatusOr<std::vector<double>> StepsAlong(const Trials& trials, const std::string& column,
                                               double from, double to) {
  if (from == to) return BadInput("The two ends of the scale of ", Quoted(column), " are equal.");
  ASSIGN_OR_RETURN(std::vector<double> ratings, trials.Numbers(column));
  for (int row = 0; row < trials.size(); ++row) {
    if (ratings[row] < std::min(from, to) || ratings[row] > std::max(from, to)) {
      return BadInput(trials.Place(row), ": ", FormatNumber(ratings[row]), " in the column ",
                      Quoted(column), " is outside the scale, ", from, " to ", to,
                      ". If it stands for no response, leave such trials out with ",
                      Option("where"), " \"", column, "!=", FormatNumber(ratings[row]), "\".");
    }
    ratings[row] = std::abs(ratings[row] - from);
  }
  return ratings;
}

absl::Status ReadRatings(OldNewTrials& test, const std::string& column) {
  const v1::MemoryRequest& request = test.request;
  if (!request.has_sure_new() || !request.has_sure_old() || !request.has_old_from()) {
    return BadInput(
        "The responses in ", Quoted(column), " are numbers, so say what they mean. For ",
        "a scale, give its ends and the first rating that counts as old, in ", Option("sure_new"),
        ", ", Option("sure_old"), " and ", Option("old_from"), ". For two responses, give ",
        Option("old_response"), " and ", Option("new_response"), ".");
  }
  if (!request.confidence_column().empty() || !request.old_response().empty() ||
      !request.new_response().empty()) {
    return BadInput(
        "sure_new and sure_old describe one scale from new to old. old_response, ",
        "new_response and confidence_column describe two responses. Give only one kind.");
  }
  const double from = request.sure_new(), to = request.sure_old(), cut = request.old_from();
  ASSIGN_OR_RETURN(test.strength, StepsAlong(test.trials, column, from, to));
  if (const double share = (cut - from) / (to - from); !(share > 0 && share <= 1)) {
    return AtField("old_from", BadInput("old_from must lie past ", from, ", and no further than ",
                                        to, ", so that the scale has ratings of both kinds."));
  }
  for (const double steps : test.strength) {
    test.said_old.push_back(std::isnan(steps) ? NAN : steps >= std::abs(cut - from));
  }
  test.response_rule =
      absl::StrCat("Responses ran from ", from, " (surely new) to ", to,
                   " (surely old), and those ", "from ", cut, " to ", to, " counted as \"old\".");
  return absl::OkStatus();
}

absl::Status ReadNamedResponses(OldNewTrials& test, const std::string& column,
                                const Factor& given) {
  const std::string &old_word = test.request.old_response(),
                    &new_word = test.request.new_response();
  if (old_word.empty() || new_word.empty() || absl::EqualsIgnoreCase(old_word, new_word)) {
    return BadInput("Give two different responses in ", Option("old_response"), " and ",
                    Option("new_response"), ".");
  }
  for (int row = 0; row < test.trials.size(); ++row) {
    test.said_old.push_back(NAN);
    if (given.codes[row] == Factor::kMissing) continue;
    const std::string& word = given.levels[given.codes[row]];
    test.said_old[row] = absl::EqualsIgnoreCase(word, old_word);
    if (test.said_old[row] == 1 || absl::EqualsIgnoreCase(word, new_word)) continue;
    return BadInput(test.trials.Place(row), ": ", Quoted(word), " in the column ", Quoted(column),
                    " is neither ", Quoted(old_word), " nor ", Quoted(new_word),
                    ". Correct it, or leave such trials out with ", Option("where"), ".");
  }
  test.response_rule = absl::StrCat("The response ", Quoted(old_word), " counted as \"old\".");
  return absl::OkStatus();
}

absl::Status ReadConfidence(OldNewTrials& test) {
  const v1::MemoryRequest& request = test.request;
  if (request.confidence_column().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string column,
                   test.trials.Named(request.confidence_column(), "confidence_column"));
  if (!request.has_least_sure() || !request.has_most_sure()) {
    return BadInput("Say which way the confidence in ", Quoted(column), " runs, with ",
                    Option("least_sure"), " and ", Option("most_sure"), ".");
  }
  ASSIGN_OR_RETURN(test.strength,
                   StepsAlong(test.trials, column, request.least_sure(), request.most_sure()));
  int unrated = 0;
  for (int row = 0; row < test.trials.size(); ++row) {
    unrated += std::isnan(test.strength[row]) && !std::isnan(test.said_old[row]);
    test.strength[row] = (2 * test.said_old[row] - 1) * (test.strength[row] + 1);
  }
  if (unrated > 0) {
    test.notes.push_back(absl::StrCat(
        "Left out of the ROC for having no confidence: ", Counted(unrated, "trial"), "."));
  }
  absl::StrAppend(&test.response_rule, test.response_rule.empty() ? "" : " ",
                  "Confidence ran from ", request.least_sure(), " (least) to ", request.most_sure(),
                  " (most).");
  return absl::OkStatus();
}

absl::Status ReadResponses(OldNewTrials& test) {
  const v1::MemoryRequest& request = test.request;
  ASSIGN_OR_RETURN(const std::string column,
                   test.trials.Require(request.response_column(), "response_column", NamesResponses,
                                       "the responses"));
  if (column == test.old_column) {
    return BadInput(Quoted(column), " would hold both the responses and the right answers. Name ",
                    "two columns in ", Option("response_column"), " and ", Option("old_column"),
                    ".");
  }
  if (request.confidence_column().empty() &&
      (request.has_least_sure() || request.has_most_sure())) {
    return BadInput("least_sure and most_sure go with ", Option("confidence_column"), ".");
  }
  if (request.has_sure_new() || request.has_sure_old() || request.has_old_from()) {
    return ReadRatings(test, column);
  }
  ASSIGN_OR_RETURN(const Factor given, test.trials.Levels(column));
  const bool named = !request.old_response().empty() || !request.new_response().empty();
  const bool numbers = std::ranges::any_of(given.levels, [](const std::string& level) {
    double number;
    return absl::SimpleAtod(level, &number);
  });
  if (numbers && !named) return ReadRatings(test, column);
  if (named) {
    RETURN_IF_ERROR(ReadNamedResponses(test, column, given));
  } else if (auto said = test.trials.YesOrNo(column, "old", "new"); said.ok()) {
    test.said_old = *std::move(said);
  } else {
    return BadInput(said.status().message(), " Or name the two responses in ",
                    Option("old_response"), " and ", Option("new_response"), ".");
  }
  return ReadConfidence(test);
}

absl::Status ReadCategory(OldNewTrials& test) {
  const std::string& typed = test.request.category_column();
  absl::StatusOr<Term> found =
      test.ReadTerm(typed.empty() ? "category" : typed, "category_column", true);
  if (typed.empty() && FieldAtFault(found.status()) == "category_column") return absl::OkStatus();
  ASSIGN_OR_RETURN(test.category, std::move(found));
  return absl::OkStatus();
}

// PsychoPy writes a row for each routine, such as an instruction screen or a trial of the study
// phase. A column that cannot be found is reported when it is read.
void DropOtherRoutines(Trials& trials, OldNewTrials& test) {
  const v1::MemoryRequest& request = test.request;
  std::vector<std::string> columns;
  std::vector<bool> kept(trials.size());
  for (const auto& column :
       {FindStimulusColumn(trials, request.stimulus_column()),
        trials.Find(request.old_column(), "old_column", NamesTruth),
        trials.Find(request.response_column(), "response_column", NamesResponses)}) {
    if (!column.ok() || !column->has_value()) continue;
    const absl::StatusOr<Factor> cells = trials.Levels(**column);
    if (!cells.ok()) return;
    columns.push_back(**column);
    for (int row = 0; row < trials.size(); ++row) {
      if (cells->codes[row] != Factor::kMissing) kept[row] = true;
    }
  }
  const int dropped = std::ranges::count(kept, false);
  if (columns.size() < 2 || dropped == 0 || dropped == trials.size()) return;
  test.notes.push_back(absl::StrCat(
      "Left out for having nothing in ", QuotedList(columns), ": ", Counted(dropped, "row"),
      " (first at ", trials.Place(std::ranges::find(kept, false) - kept.begin()), ")."));
  trials.KeepRows(kept);
}

// Some designs test a stimulus twice, but so it seems when a file was stacked twice.
absl::Status NoteRepeats(OldNewTrials& test) {
  if (test.stimulus_column.empty()) return absl::OkStatus();
  int repeats = 0, first = 0;
  std::vector<const Recording*> last_in(2 * test.stimuli.size());
  for (const Recording& recording : test.recordings) {
    for (const int row : recording.rows) {
      // In continuous recognition, each stimulus is new and then old.
      const int place = 2 * test.StimulusOf(row) + (!test.old.empty() && test.old[row]);
      if (std::exchange(last_in[place], &recording) == &recording && repeats++ == 0) first = row;
    }
  }
  if (repeats == 0) return absl::OkStatus();
  test.notes.push_back(absl::StrCat(
      "Counted although the same test already had that stimulus: ", Counted(repeats, "trial"),
      " (first at ", test.trials.Place(first), "). Check that no rows are there twice."));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<OldNewTrials> OldNewTrials::Read(Trials& trials, const v1::MemoryRequest& request) {
  OldNewTrials test{.trials = trials, .request = request, .notes = trials.notes()};
  DropOtherRoutines(trials, test);
  for (const auto read : {ReadRecordings, CheckFiles, ReadStimuli, ReadTruth, ReadResponses,
                          ReadCategory, NoteRepeats}) {
    RETURN_IF_ERROR(read(test));
  }
  const auto none = [](double said) { return std::isnan(said); };
  if (std::ranges::all_of(test.said_old, none)) {
    return BadInput("No trial of ", trials.Name(), " has a response.");
  }
  if (const int unanswered = std::ranges::count_if(test.said_old, none); unanswered > 0) {
    test.notes.push_back(absl::StrCat(
        "Left out for having no response: ", Counted(unanswered, "trial"), " (first at ",
        trials.Place(std::ranges::find_if(test.said_old, none) - test.said_old.begin()), ")."));
  }
  return test;
}

absl::StatusOr<Term> OldNewTrials::ReadTerm(std::string_view typed, std::string_view field,
                                            bool categorical) const {
  Term term;
  Factor factor;
  if (const absl::StatusOr<std::string> column = trials.Named(typed, field); column.ok()) {
    term.name = *column;
    if (!categorical) {
      ASSIGN_OR_RETURN(term.values, trials.Numbers(*column));
      return term;
    }
    ASSIGN_OR_RETURN(factor, trials.Levels(*column));
  } else if (!request.has_stimuli()) {
    return column.status();
  } else {
    const absl::StatusOr<const v1::Column*> attribute =
        AttributeNamed(stimuli.attributes, typed, request.stimuli().label(), field);
    if (!attribute.ok()) {
      return AtField(field, BadInput(column.status().message(), " ", attribute.status().message()));
    }
    term.name = (*attribute)->name();
    std::vector<std::string> cells;
    std::vector<double> numbers(stimuli.size(), NAN);
    for (int i = 0; i < stimuli.size(); ++i) {
      const std::string& cell = cells.emplace_back(CellText(**attribute, i));
      if (categorical || cell.empty()) continue;
      if (absl::SimpleAtod(cell, &numbers[i]) && !std::isinf(numbers[i])) continue;
      return BadInput("The attribute ", Quoted(term.name), " of ", Quoted(stimuli.ids[i]), " is ",
                      Quoted(cell), ", which is not a finite number. Correct it, or name the ",
                      "attribute in ", Option("categorical"), ".");
    }
    if (!categorical) {
      for (const int stimulus : stimuli.codes[0]) term.values.push_back(numbers[stimulus]);
      return term;
    }
    std::vector<std::string_view> by_trial;
    for (const int stimulus : stimuli.codes[0]) by_trial.push_back(cells[stimulus]);
    factor = Factor::Of(by_trial);
  }
  if (factor.size() == 0) return AtField(field, BadInput(Quoted(term.name), " has no values."));
  RETURN_IF_ERROR(CheckSpellings(factor.levels, term.name));
  term.levels = std::move(factor.levels);
  for (const int code : factor.codes) term.values.push_back(code == Factor::kMissing ? NAN : code);
  return term;
}

std::string OldNewTrials::Describe(const Recording& recording) const {
  return absl::StrCat("participant ", Quoted(participants[recording.participant]),
                      recording.name.empty() ? "" : ", recording " + Quoted(recording.name));
}

absl::Status CheckTermCount(int64_t terms, const OldNewTrials& test, const Context& context) {
  constexpr int kMostTerms = 200;
  if (terms > kMostTerms) {
    return AtField("models",
                   BadInput("There are ", terms, " models and attributes, and there may be ",
                            kMostTerms, "."));
  }
  return context.RequireMemory(1.0 * terms * test.trials.size() * sizeof(double), "The terms");
}

}  // namespace likeness::statistics::recognition
