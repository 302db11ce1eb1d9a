#include "services/statistics/recognition/detection.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>

#include "absl/strings/str_format.h"
#include "common/data/table_builder.h"
#include "common/errors/wording.h"
#include "services/statistics/analyses/phrases.h"
#include "services/statistics/recognition/signal_detection.h"

namespace likeness::statistics::recognition {
namespace {

constexpr int kAll = -1;

// What each mean is over.
std::string Units(const OldNewTrials& test) {
  const std::string people = Counted(test.participants.size(), "participant");
  if (test.recordings.size() == test.participants.size()) return people;
  return absl::StrCat(Counted(test.recordings.size(), "recording"), " of ", people);
}

std::string CorrectionSentence(const OldNewTrials& test) {
  if (test.request.rate_correction() == v1::RATE_CORRECTION_NONE) {
    return "Rates of 0 and 1 were not corrected, and leave d′ and the criterion undefined.";
  }
  return test.request.rate_correction() == v1::RATE_CORRECTION_LOGLINEAR
             ? "For d′ and the criterion, 0.5 was added to each count and 1 to each total "
               "(Hautus, 1995)."
             : "For d′ and the criterion, rates of 0 and 1 became 1/(2n) and 1 − 1/(2n) "
               "(Macmillan & Kaplan, 1985).";
}

void AddOverall(const OldNewTrials& test, std::span<const Summary> rows, v1::Result& result) {
  using Row = Summary;
  TableBuilder<Row> table(result, "", "Recognition", rows);
  const std::string interval =
      " end of the mean's " + Coverage(test.request.alpha()) + " interval.";
  table.Texts("measure", "What was measured in each recording.",
              [](const Row& row) { return std::string(row.quantity->name); });
  table.Numbers("mean", "Its mean over recordings.", [](const Row& row) { return row.mean.value; });
  table.Numbers("sd", "Its standard deviation over recordings (n - 1).",
                [](const Row& row) { return std::sqrt(row.recordings.variance); });
  table.Numbers("sem", "The mean's standard error, with participants as the independent units.",
                [](const Row& row) { return row.mean.se; });
  table.Numbers("ci_lower", "The lower" + interval, [](const Row& row) { return row.mean.lower; });
  table.Numbers("ci_upper", "The upper" + interval, [](const Row& row) { return row.mean.upper; });
  table.Numbers("participant_mean", "The mean in which each participant counts once.",
                [](const Row& row) { return row.participants.mean; });
  table.Numbers("n_recordings", "The recordings that have this measure.",
                [](const Row& row) { return row.recordings.count; });
  table.Numbers("n_participants", "The people whose recordings those are.",
                [](const Row& row) { return row.participants.count; });
  table.Texts("note", "Why figures are undefined, and what was left out.", [&](const Row& row) {
    const int lacking = test.recordings.size() - row.recordings.count;
    if (lacking > 0) {
      return absl::StrCat("Undefined in ", Counted(lacking, "recording"),
                          " (see the table of participants).");
    }
    return std::string(row.participants.count < 2 ? "An error needs two participants." : "");
  });
  table.listing().set_caption(absl::StrCat(
      "Means over ", Units(test), ", with ", Coverage(test.request.alpha()),
      " intervals over participants, for these stimuli only. ", CorrectionSentence(test)));
  for (const char* column : {"measure", "mean", "sd", "ci_lower", "ci_upper", "n_recordings"}) {
    table.listing().add_summary_columns(column);
  }
}

template <typename Row>
void AddCounts(TableBuilder<Row>& table) {
  table.Numbers("n_old", "The old trials that were answered.",
                [](const Row& row) { return row.counts.olds; });
  table.Numbers("n_new", "The new trials that were answered.",
                [](const Row& row) { return row.counts.news; });
}

void AddScores(const OldNewTrials& test, std::span<const Scores> rows, std::string_view name,
               std::string_view title, v1::Result& result) {
  TableBuilder<Scores> table(result, name, title, rows);
  AddWho(test, table, std::mem_fn(&Scores::recording));
  if (rows[0].category != kAll) {
    table.Texts("category", "The " + test.category.name + ".",
                [&](const Scores& row) { return test.category.levels[row.category]; });
  }
  for (const Quantity& quantity : QuantitiesOf(test)) {
    table.Numbers(quantity.name, quantity.description, quantity.of);
  }
  AddCounts(table);
  table.Texts("note", "Why figures are undefined.", [&](const Scores& row) -> std::string {
    if (const std::string lack = row.counts.Lack(); !lack.empty()) return lack;
    if (std::isnan(row.d_prime)) return "A rate is 0 or 1, and was not corrected.";
    return row.roc.empty() && !test.strength.empty() ? "Too few trials have a confidence." : "";
  });
  table.listing().set_caption("Rates are as observed. " + CorrectionSentence(test));
  table.listing().set_details(true);
}

absl::Status AddRocs(const OldNewTrials& test, std::span<const Scores> scores, double area,
                     v1::Result& result) {
  struct Row : RocPoint {
    int recording;
  };
  std::vector<Row> own, mean = {{{INFINITY, 0, 0}, kAll}};
  std::map<double, std::array<double, 2>, std::greater<>> steps;
  for (const Scores& each : scores) {
    for (size_t i = 0; i < each.roc.size(); ++i) {
      const RocPoint& point = own.emplace_back(each.roc[i], each.recording);
      if (i == 0) continue;
      steps[point.strength][0] += point.false_alarm_rate - each.roc[i - 1].false_alarm_rate;
      steps[point.strength][1] += point.hit_rate - each.roc[i - 1].hit_rate;
    }
  }
  if (own.empty()) return absl::OkStatus();
  for (const auto& [strength, step] : steps) {
    mean.push_back(
        {{strength, mean.back().hit_rate + step[1], mean.back().false_alarm_rate + step[0]}, kAll});
  }
  const Row total = mean.back();
  for (Row& row : mean) {
    row.hit_rate /= total.hit_rate;
    row.false_alarm_rate /= total.false_alarm_rate;
  }
  RETURN_IF_ERROR(CheckRowCount(own.size(), "points of ROCs"));

  const v1::MemoryRequest& request = test.request;
  const auto add_points = [&](TableBuilder<Row>& table) {
    table.Texts(
        "old_from", "The first response that counts as \"old\" at this point.",
        [&](const Row& row) -> std::string {
          if (std::isinf(row.strength)) return "none";
          if (request.has_sure_new()) {
            return absl::StrCat(
                request.sure_new() +
                std::copysign(row.strength, request.sure_old() - request.sure_new()));
          }
          return absl::StrCat(
              row.strength > 0 ? "old " : "new ",
              request.least_sure() + std::copysign(std::abs(row.strength) - 1,
                                                   request.most_sure() - request.least_sure()));
        });
    table.Numbers("false_alarm_rate", "The share of new stimuli then called old.",
                  &Row::false_alarm_rate);
    table.Numbers("hit_rate", "The share of old stimuli then called old.", &Row::hit_rate);
  };
  TableBuilder<Row> curve(result, "roc", "Receiver operating characteristic", mean);
  add_points(curve);
  v1::Lines& lines = *curve.output().mutable_figure()->mutable_lines();
  lines.set_x_column("false_alarm_rate");
  lines.set_y_column("hit_rate");
  lines.set_x_title("False-alarm rate");
  lines.set_y_title("Hit rate");
  lines.set_unit_square(true);
  lines.set_caption(absl::StrCat("The mean rates of ", Units(test),
                                 " at each level of confidence. The mean of their own areas is ",
                                 Rounded(area), "."));
  TableBuilder<Row> table(result, "participant_rocs", "Each participant's ROC", own);
  AddWho(test, table, std::mem_fn(&Row::recording));
  add_points(table);
  table.listing().set_caption("A point for each response that the participant used.");
  table.listing().set_details(true);
  return absl::OkStatus();
}

absl::Status AddCategories(const OldNewTrials& test, v1::Result& result) {
  std::map<std::pair<int, int>, std::vector<int>> cells;
  int lacking = 0;
  for (int row = 0; row < test.trials.size(); ++row) {
    const double category = test.category.values[row];
    std::isnan(category) ? void(++lacking)
                         : cells[{category, test.recording_of[row]}].push_back(row);
  }
  if (lacking > 0) {
    result.add_notes(absl::StrCat("Left out of the rates by ", Quoted(test.category.name),
                                  " for having none: ", Counted(lacking, "trial"), "."));
  }
  RETURN_IF_ERROR(CheckRowCount(cells.size(), "categories of recordings"));
  struct Row {
    std::string category;
    Counts counts;
    std::vector<Scores> scores;
  };
  std::vector<Row> rows;
  for (const std::string& level : test.category.levels) rows.push_back({level});
  std::vector<Scores> all;
  for (const auto& [cell, trials] : cells) {
    Row& row = rows[cell.first];
    row.scores.push_back(all.emplace_back(Score(test, cell.second, cell.first, trials)));
    for (const int trial : trials) row.counts.Add(test, trial);
  }
  TableBuilder<Row> table(result, "categories", "Recognition by " + test.category.name, rows);
  table.Texts("category", "The " + test.category.name + ".", &Row::category);
  table.listing().add_summary_columns("category");
  for (const Quantity& quantity : QuantitiesOf(test)) {
    const auto mean = [&](const Row& row) { return Summarise(test, quantity, row.scores).mean; };
    table.Numbers(quantity.name, absl::StrCat(quantity.description, " The mean over recordings."),
                  [&](const Row& row) { return mean(row).value; });
    table.Numbers(absl::StrCat(quantity.name, "_sem"), "Its standard error over participants.",
                  [&](const Row& row) { return mean(row).se; });
    table.listing().add_summary_columns(quantity.name);
  }
  table.Numbers("n_recordings", "The recordings that have the category.",
                [](const Row& row) { return row.scores.size(); });
  AddCounts(table);
  table.Texts("note", "Why figures are undefined, and what was left out.", [&](const Row& row) {
    if (const std::string lack = row.counts.Lack(); !lack.empty()) return lack;
    const Summary d_prime = Summarise(test, kQuantities[2], row.scores);
    if (const int lacking = row.scores.size() - d_prime.recordings.count; lacking > 0) {
      return absl::StrCat("Some figures are undefined in ", Counted(lacking, "recording"), ".");
    }
    return std::string(d_prime.participants.count < 2 ? "An error needs two participants." : "");
  });
  table.listing().set_caption("Means over the recordings that have each category. " +
                              CorrectionSentence(test));
  AddScores(test, all, "participant_categories", "Each participant in each category", result);
  return absl::OkStatus();
}

absl::Status AddItems(const OldNewTrials& test, v1::Result& result) {
  struct Row {
    int stimulus, category;
    Counts counts;
  };
  // An id that is reused in another category may be another picture, so the two stay apart.
  std::map<std::pair<int, int>, Counts> items;
  for (int row = 0; row < test.trials.size(); ++row) {
    const bool has_category = test.category.categorical() && !std::isnan(test.category.values[row]);
    items[{test.StimulusOf(row), has_category ? test.category.values[row] : kAll}].Add(test, row);
  }
  RETURN_IF_ERROR(CheckRowCount(items.size(), "stimuli"));
  if (std::ssize(items) > test.stimuli.size()) {
    result.add_notes(absl::StrCat("Some stimuli of ", Quoted(test.stimulus_column), " have more ",
                                  "than one ", Quoted(test.category.name),
                                  ", and have a row for each in the table of stimuli."));
  }
  std::vector<Row> rows;
  for (const auto& [item, counts] : items) rows.push_back({item.first, item.second, counts});
  TableBuilder<Row> table(result, "items", "Recognition of each stimulus", rows);
  table.Texts("stimulus", "The stimulus.",
              [&](const Row& row) { return test.stimuli.ids[row.stimulus]; });
  if (test.category.categorical()) {
    table.Texts("category", "Its " + test.category.name + ".", [&](const Row& row) {
      return row.category == kAll ? "" : test.category.levels[row.category];
    });
  }
  table.Numbers("accuracy", "The share of its trials that were answered correctly.",
                [](const Row& row) { return row.counts.accuracy(); });
  table.Numbers("hit_rate", "The share of its old trials in which it was called old.",
                [](const Row& row) { return row.counts.hit_rate(); });
  table.Numbers("false_alarm_rate", "The share of its new trials in which it was called old.",
                [](const Row& row) { return row.counts.false_alarm_rate(); });
  AddCounts(table);
  table.Texts("note", "Why figures are undefined.",
              [](const Row& row) { return row.counts.Lack(); });
  table.listing().set_caption("Shares of all trials that showed the stimulus.");
  table.listing().set_details(true);
  return absl::OkStatus();
}

void Describe(const OldNewTrials& test, std::span<const Summary> overall, v1::Result& result) {
  const auto mean = [&](double Scores::* of) {
    const auto found =
        std::ranges::find(overall, of, [](const Summary& each) { return each.quantity->of; });
    return found == overall.end() ? kUndefined : found->mean.value;
  };
  const auto rate = [&](double Scores::* of) {
    return std::isnan(mean(of)) ? "undefined" : absl::StrFormat("%.2f%%", 100 * mean(of));
  };
  const double d_prime = mean(&Scores::d_prime), area = mean(&Scores::roc_area);
  result.set_finding(
      absl::StrCat("Over ", Units(test), ", the mean hit rate was ", rate(&Scores::hit_rate),
                   " and the false-alarm rate ", rate(&Scores::false_alarm_rate),
                   std::isnan(d_prime)
                       ? ""
                       : absl::StrCat(" (d′ = ", Rounded(d_prime), ", criterion ",
                                      Rounded(mean(&Scores::criterion)),
                                      std::isnan(area) ? "" : ", ROC area " + Rounded(area), ")"),
                   "."));
  result.set_methods(absl::StrCat(
      test.response_rule, test.response_rule.empty() ? "" : " ",
      "Hit and false-alarm rates, d′ and the criterion were computed for each of ", Units(test),
      test.strength.empty() ? "" : ", as was the area under the ROC (by trapezoids)",
      ", and averaged. ", CorrectionSentence(test)));
  if (mean(&Scores::hit_rate) < mean(&Scores::false_alarm_rate)) {
    result.add_notes(
        "New stimuli were called old more often than old ones were. Check which way the responses "
        "run, and which trials are marked as old.");
  }
}

}  // namespace

absl::Status AddDetection(const OldNewTrials& test, v1::Result& result) {
  RETURN_IF_ERROR(CheckRowCount(test.recordings.size(), "recordings"));
  std::vector<Scores> scores;
  for (const Recording& recording : test.recordings) {
    scores.push_back(Score(test, scores.size(), kAll, recording.rows));
  }
  std::vector<Summary> overall;
  for (const Quantity& quantity : QuantitiesOf(test)) {
    overall.push_back(Summarise(test, quantity, scores));
  }
  Describe(test, overall, result);
  AddOverall(test, overall, result);
  AddScores(test, scores, "participants", "Each participant's recognition", result);
  RETURN_IF_ERROR(AddRocs(test, scores, overall.back().mean.value, result));
  if (test.category.categorical()) RETURN_IF_ERROR(AddCategories(test, result));
  return test.stimulus_column.empty() ? absl::OkStatus() : AddItems(test, result);
}

}  // namespace likeness::statistics::recognition
