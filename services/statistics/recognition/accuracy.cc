#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/data/names.h"
#include "common/data/table_builder.h"
#include "common/errors/wording.h"
#include "services/statistics/analyses/phrases.h"
#include "services/statistics/behaviour/familiarity.h"
#include "services/statistics/behaviour/judged_rdms.h"
#include "services/statistics/inference/t_test.h"
#include "services/statistics/recognition/columns.h"
#include "services/statistics/recognition/recognition.h"
#include "services/statistics/trials/spellings.h"
#include "services/statistics/trials/trial_stimuli.h"

namespace likeness::statistics::recognition {
namespace {

constexpr size_t kMostTasksInFinding = 6;

struct Answers {
  Factor participants, tasks;  // Without tasks, there is one level, "all".
  TrialStimuli stimuli;
  std::vector<double> correct;  // NaN for no answer.
  std::vector<double> known;    // Empty if nothing says who knows what.
  std::vector<std::string> notes;
};

// For each trial: 1 if the participant knows the stimulus, 0 if not, and NaN if nothing says.
absl::StatusOr<std::vector<double>> LookUpKnown(const Trials& trials, const std::string& items,
                                                const Answers& answers,
                                                const v1::AccuracyRequest& request) {
  ASSIGN_OR_RETURN(const Trials sheet, Trials::Stack(request.familiarity(), {}));
  ASSIGN_OR_RETURN(behaviour::NameIndex stimuli,
                   behaviour::IndexOfStimuli(trials, {&items, 1}, answers.stimuli));
  ASSIGN_OR_RETURN(const behaviour::KnownStimuli stated,
                   behaviour::ReadKnownStimuli(sheet, request.familiarity_columns(),
                                               behaviour::NameIndex(answers.participants.levels),
                                               std::move(stimuli)));
  std::vector<double> known;
  for (int row = 0; row < trials.size(); ++row) {
    const auto found =
        stated.find({answers.participants.codes[row], answers.stimuli.codes[0][row]});
    known.push_back(found == stated.end() ? NAN : found->second);
  }
  return known;
}

absl::StatusOr<Answers> ReadAnswers(const Trials& trials, const v1::AccuracyRequest& request) {
  Answers answers{.tasks = {{"all"}, std::vector<int>(trials.size())}, .notes = trials.notes()};
  ASSIGN_OR_RETURN(const std::string people,
                   ParticipantColumn(trials, request.participant_column(), answers.notes));
  ASSIGN_OR_RETURN(answers.participants, GroupsIn(trials, people));
  ASSIGN_OR_RETURN(const std::string items, StimulusColumn(trials, request.stimulus_column()));
  ASSIGN_OR_RETURN(answers.stimuli, TrialStimuli::Read(trials, {&items, 1}, request.stimuli(),
                                                       request.stimulus_key()));
  std::ranges::copy(answers.stimuli.notes, std::back_inserter(answers.notes));
  ASSIGN_OR_RETURN(const auto task, trials.Find(request.task_column(), "task_column",
                                                [](auto name) { return IsOneOf(name, "task"); }));
  if (task) {
    ASSIGN_OR_RETURN(answers.tasks, GroupsIn(trials, *task));
  }
  ASSIGN_OR_RETURN(const std::string correct,
                   trials.Require(
                       request.correct_column(), "correct_column",
                       [](auto name) { return IsOneOf(name, "correct is_correct accuracy acc"); },
                       "whether an answer was correct"));
  ASSIGN_OR_RETURN(answers.correct, trials.YesOrNo(correct, "correct", "incorrect wrong"));
  ASSIGN_OR_RETURN(const auto known,
                   trials.Find(request.known_column(), "known_column", [](auto name) {
                     return IsOneOf(name, "known knows is_known familiar is_familiar");
                   }));
  const bool listed = !request.familiarity().empty();
  if (!listed && !request.familiarity_columns().empty()) {
    return AtField("familiarity",
                   BadInput("Give the table of who knows what with ", Option("familiarity"), "."));
  }
  if (known && listed) {
    return BadInput("Both the column ", Quoted(*known), " and ", Option("familiarity"),
                    " say who knows what. Keep one.");
  }
  if (!known && !listed) return answers;
  ASSIGN_OR_RETURN(answers.known,
                   listed ? LookUpKnown(trials, items, answers, request)
                          : trials.YesOrNo(*known, "known familiar", "unknown unfamiliar"));
  for (int row = 0; row < trials.size(); ++row) {
    if (std::isnan(answers.correct[row]) || !std::isnan(answers.known[row])) continue;
    return BadInput(
        trials.Place(row), ": ", listed ? "familiarity" : "the column " + Quoted(*known),
        " does not say whether ",
        Quoted(answers.participants.levels[answers.participants.codes[row]]), " knows ",
        Quoted(answers.stimuli.ids[answers.stimuli.codes[0][row]]), ". Add that answer.");
  }
  return answers;
}

// The answered trials of one stimulus or participant, in one task.
struct Tally {
  double counted() const { return known + unknown_correct; }
  double share() const { return (known_correct + unknown_correct) / counted(); }
  double share_of_all() const { return (known_correct + unknown_correct) / (known + unknown); }
  double share_of_known() const { return known_correct / known; }

  int task, unit;
  double known = 0, known_correct = 0, unknown = 0, unknown_correct = 0;
};

std::vector<Tally> TallyBy(const Answers& answers, std::span<const int> units) {
  std::map<std::pair<int, int>, Tally> tallies;
  for (size_t row = 0; row < units.size(); ++row) {
    const int task = answers.tasks.codes[row];
    Tally& tally = tallies.try_emplace({task, units[row]}, task, units[row]).first->second;
    if (std::isnan(answers.correct[row])) continue;
    const bool known = answers.known.empty() || answers.known[row] == 1;
    (known ? tally.known : tally.unknown) += 1;
    (known ? tally.known_correct : tally.unknown_correct) += answers.correct[row];
  }
  std::vector<Tally> rows;
  for (const auto& [key, tally] : tallies) rows.push_back(tally);
  return rows;
}

struct Task {
  double Total(absl::FunctionRef<double(const Tally&)> of) const {
    double total = 0;
    for (const Tally& item : items) total += of(item);
    return total;
  }
  Moments Over(absl::FunctionRef<double(const Tally&)> of) const {
    std::vector<double> values;
    for (const Tally& item : items) values.push_back(of(item));
    return Moments::Of(values);
  }

  std::string name;
  std::vector<Tally> items;
  TTest mean;
};

double LeftOut(const Tally& tally) { return tally.unknown - tally.unknown_correct; }

constexpr char kOfAll[] = "The same with every answered trial, known or not.";
constexpr char kOfKnown[] = "The same without any trial on an unknown stimulus.";
constexpr char kCounted[] = "The trials that count.";
constexpr char kLeftOut[] = "The wrong answers on unknown stimuli, which do not.";

void AddTasks(const Answers& answers, std::span<const Task> tasks, double alpha,
              v1::Result& result) {
  TableBuilder<Task> table(result, "", "Correct answers", tasks);
  const std::string interval = " end of its " + Coverage(alpha) + " interval over stimuli.";
  table.Texts("task", "The task.", &Task::name);
  table.Numbers("accuracy", "The mean of the stimuli's shares of correct answers.",
                [](const Task& task) { return task.mean.value; });
  table.Numbers("sem", "Its standard error over stimuli, for these participants only.",
                [](const Task& task) { return task.mean.se; });
  table.Numbers("ci_lower", "The lower" + interval,
                [](const Task& task) { return task.mean.lower; });
  table.Numbers("ci_upper", "The upper" + interval,
                [](const Task& task) { return task.mean.upper; });
  table.Numbers("n_stimuli", "The stimuli that have a trial that counts.",
                [](const Task& task) { return task.Over(&Tally::share).count; });
  table.Numbers("n_trials", kCounted, [](const Task& task) { return task.Total(&Tally::counted); });
  if (!answers.known.empty()) {
    table.Numbers("n_left_out", kLeftOut, [](const Task& task) { return task.Total(LeftOut); });
    table.Numbers("accuracy_of_all", kOfAll,
                  [](const Task& task) { return task.Over(&Tally::share_of_all).mean; });
    table.Numbers("accuracy_of_known", kOfKnown,
                  [](const Task& task) { return task.Over(&Tally::share_of_known).mean; });
  }
  table.Texts("note", "Why figures are undefined.", [](const Task& task) {
    return std::isnan(task.mean.se) ? "Fewer than two stimuli have a trial that counts."
           : task.Over(&Tally::share_of_known).count == 0 ? "No stimulus was known."
                                                          : "";
  });
  table.listing().set_caption(
      absl::StrCat("The mean over stimuli of the share of correct answers, ", "with its ",
                   Coverage(alpha), " interval over stimuli."));
}

absl::Status AddTallies(const Answers& answers, std::span<const Tally> rows,
                        std::string_view output, std::string_view unit,
                        std::span<const std::string> names, v1::Result& result) {
  RETURN_IF_ERROR(CheckRowCount(rows.size(), absl::StrCat("rows of ", output)));
  TableBuilder<Tally> table(result, output, absl::StrCat("Correct answers for each ", unit), rows);
  table.Texts("task", "The task.",
              [&](const Tally& row) { return answers.tasks.levels[row.task]; });
  table.Texts(unit, absl::StrCat("The ", unit, "."),
              [&](const Tally& row) { return names[row.unit]; });
  table.Numbers("accuracy", "The share of correct answers.", &Tally::share);
  table.Numbers("n_trials", kCounted, &Tally::counted);
  if (!answers.known.empty()) {
    table.Numbers("n_left_out", kLeftOut, LeftOut);
    table.Numbers("accuracy_of_all", kOfAll, &Tally::share_of_all);
    table.Numbers("accuracy_of_known", kOfKnown, &Tally::share_of_known);
  }
  table.Texts("note", "Why figures are undefined.", [](const Tally& row) {
    return row.known > 0     ? ""
           : row.unknown > 0 ? "No trial was on a known stimulus."
                             : "No trial was answered.";
  });
  table.listing().set_caption(absl::StrCat("The share of correct answers for each ", unit, "."));
  table.listing().set_details(true);
  return absl::OkStatus();
}

std::string Finding(const Answers& answers, std::span<const Task> tasks) {
  std::vector<std::string> parts;
  for (const Task& task : tasks.first(std::min(tasks.size(), kMostTasksInFinding))) {
    const int stimuli = task.Over(&Tally::share).count;
    parts.push_back(
        absl::StrCat(stimuli == 0 ? "undefined" : absl::StrFormat("%.1f%%", 100 * task.mean.value),
                     tasks.size() > 1 ? " in " + task.name : "", " (",
                     Counted(stimuli, "stimulus", "stimuli"), ")"));
  }
  return absl::StrCat("For ", Counted(answers.participants.size(), "participant"),
                      ", the mean share of correct answers was ", absl::StrJoin(parts, ", "),
                      tasks.size() > parts.size() ? ", and so on." : ".");
}

}  // namespace

absl::StatusOr<v1::Result> Accuracy(const v1::AccuracyRequest& request, Context&) {
  ASSIGN_OR_RETURN(const Trials trials, Trials::Stack(request.trials(), request.where()));
  ASSIGN_OR_RETURN(const Answers answers, ReadAnswers(trials, request));
  const std::vector<Tally> items = TallyBy(answers, answers.stimuli.codes[0]);
  std::vector<Task> tasks;
  for (const std::string& name : answers.tasks.levels) tasks.push_back({name});
  for (const Tally& item : items) tasks[item.task].items.push_back(item);
  int left_out = 0, kept = 0;
  for (Task& task : tasks) {
    const Moments shares = task.Over(&Tally::share);
    task.mean = TTest::Of(shares.mean, shares.sem(), shares.count - 1, true, request.alpha());
    left_out += task.Total(LeftOut);
    kept += task.Total([](const Tally& item) { return item.unknown_correct; });
  }

  v1::Result result;
  result.set_finding(Finding(answers, tasks));
  result.set_methods(absl::StrCat(
      "Each stimulus's share of correct answers was computed",
      tasks.size() > 1 ? " in each task" : "", ", and averaged over stimuli.",
      answers.known.empty() ? ""
                            : " Trials on a stimulus that the participant did not know were left "
                              "out, unless they were answered correctly."));
  result.mutable_notes()->Add(answers.notes.begin(), answers.notes.end());
  if (const int unanswered =
          std::ranges::count_if(answers.correct, [](double each) { return std::isnan(each); })) {
    result.add_notes(absl::StrCat("Left out for being marked neither correct nor wrong: ",
                                  Counted(unanswered, "trial"), "."));
  }
  if (left_out + kept > 0) {
    result.add_notes(absl::StrCat(
        "On stimuli that the participant did not know, ", Counted(left_out, "wrong answer"),
        " did not count, and ", Counted(kept, "correct one"), " did. Lucky guesses so raise the ",
        "share; accuracy_of_known and accuracy_of_all are free of that."));
  }
  AddTasks(answers, tasks, request.alpha(), result);
  RETURN_IF_ERROR(AddTallies(answers, items, "items", "stimulus", answers.stimuli.ids, result));
  RETURN_IF_ERROR(AddTallies(answers, TallyBy(answers, answers.participants.codes), "participants",
                             "participant", answers.participants.levels, result));
  return result;
}

}  // namespace likeness::statistics::recognition
