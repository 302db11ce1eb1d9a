#include "common/eeg/label_rows.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/data/names.h"
#include "common/data/spelling.h"
#include "common/data/table.h"
#include "common/eeg/file_names.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"

namespace likeness::eeg {
namespace {

// "sub-01", "01" and a spreadsheet's 1 are one participant.
std::string ParticipantKey(std::string_view id) {
  const std::string folded = Folded(id);
  return std::string(WithoutZeros(absl::StripPrefix(folded, "sub-")));
}

// "3", for "03", "S3" and "subject_03_faces". Empty if it numbers no participant.
std::string_view ParticipantNumber(std::string_view id) {
  if (IsDigits(id)) return WithoutZeros(id);
  for (const std::string_view words : kParticipantWords) {
    const std::string_view found = FindNumbered(id, words);
    if (!found.empty()) return WithoutZeros(found.substr(found.find_first_of("0123456789")));
  }
  return "";
}

std::string LettersOf(std::string_view name) {
  std::string letters = absl::AsciiStrToLower(name);
  std::erase_if(letters, std::not_fn(absl::ascii_isalpha));
  return letters;
}

// A file's name need not be a participant's, but it may plainly be someone else's.
bool NamesAnother(std::string_view file, std::string_view id) {
  const std::string_view own = ParticipantNumber(file), other = ParticipantNumber(id);
  if (!own.empty() && !other.empty()) return own != other;
  return LettersOf(file) == LettersOf(id) && ParticipantKey(file) != ParticipantKey(id);
}

std::vector<int> AllRows(const v1::Table& labels) {
  std::vector<int> rows(RowCount(labels));
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

absl::Status WrongCount(int64_t rows, const TrialGroup& group) {
  const int64_t extra = rows - std::ssize(group.trials);
  const char* cause =
      extra == 1    ? " If the first row is a heading such as 0, name it \"condition\"."
      : extra == -1 ? " The first row may have been taken for a heading, or one is blank."
                    : "";
  const bool has_indices = FindColumn(group.trial_dimension().attributes(), kEventIndex);
  const std::string by_index =
      absl::StrCat(" If there is a row for each of MNE's events, number them from 0 in a column ",
                   Quoted(kEventIndex), ".");
  return BadInput("The labels do not match the trials: there are ", Counted(rows, "row"),
                  " of labels for ", Counted(std::ssize(group.trials), "trial"), " of ",
                  Quoted(group.participant),
                  ". Give a row for each trial that the epochs hold, in their order.", cause,
                  extra > 0 && has_indices ? by_index : "");
}

// By a number that the trials carry too. Empty unless it finds each trial exactly one row.
std::vector<int> JoinByNumber(const v1::Column& column, std::span<const int> rows,
                              const TrialGroup& group) {
  const v1::Column* own = FindColumn(group.trial_dimension().attributes(), column.name());
  if (own == nullptr) return {};
  absl::flat_hash_map<std::string, int> row_of;
  for (const int row : rows) {
    if (!row_of.emplace(WithoutZeros(CellText(column, row)), row).second) return {};
  }
  std::vector<int> joined;
  for (const int trial : group.trials) {
    const auto found = row_of.extract(WithoutZeros(CellText(*own, trial)));
    if (found.empty()) return {};
    joined.push_back(found.mapped());
  }
  return joined;
}

// "trial", "epoch" or "index", where the column is named for the trials' places. "image_index" is
// not. Or empty.
std::string_view PlacesCounted(std::string_view column) {
  const std::string letters = LettersOf(column);
  for (const std::string_view noun : {"trial", "epoch", "index", "idx"}) {
    std::string_view rest = letters;
    if (!absl::ConsumePrefix(&rest, noun)) continue;
    if (rest.empty() || IsOneOf(rest, "s id index idx n no nr num number")) return noun;
  }
  return "";
}

double NumberAt(const v1::Column& column, int row) {
  if (!column.numbers().empty()) return column.numbers(row);
  double number;
  return absl::SimpleAtod(column.texts(row), &number) ? number : NAN;
}

// Where the trials carry the column too, the two may differ only by where they start to count.
absl::Status CheckSameTrials(const v1::Column& column, const TrialGroup& group) {
  const v1::Column* own = FindColumn(group.trial_dimension().attributes(), column.name());
  if (own == nullptr) return absl::OkStatus();
  const auto difference = [&](size_t i) {
    return NumberAt(column, group.label_rows[i]) - NumberAt(*own, group.trials[i]);
  };
  const double shift = std::abs(difference(0)) == 1 ? difference(0) : 0;
  for (size_t i = 0; i < group.trials.size(); ++i) {
    if (std::isnan(difference(i)) || difference(i) == shift) continue;
    return BadInput("The labels and the epochs of ", Quoted(group.participant),
                    " are not of the same trials: ", Quoted(column.name()), " is ",
                    CellText(column, group.label_rows[i]), " in row ", group.label_rows[i] + 1,
                    " of the labels, and ", CellText(*own, group.trials[i]), " in epoch ", i + 1,
                    ". If the rows are those of the epochs, in order, remove that column.");
  }
  return absl::OkStatus();
}

// How a column runs within each set of rows that agree in the `keys`.
struct Sequence {
  Sequence(const v1::Column& column, std::span<const int> rows,
           std::span<const v1::Column* const> keys) {
    std::map<std::vector<std::string>, std::vector<double>> sets;
    for (const int row : rows) {
      std::vector<std::string> key;
      for (const v1::Column* each : keys) key.push_back(CellText(*each, row));
      sets[key].push_back(NumberAt(column, row));
    }
    for (auto& [key, numbers] : sets) {
      rises &= std::ranges::is_sorted(numbers);
      counts &= IsNumbering(numbers);
      identifies &= std::ranges::all_of(numbers, [](double x) { return std::isfinite(x); });
      if (!identifies) continue;
      std::ranges::sort(numbers);
      identifies = std::ranges::adjacent_find(numbers) == numbers.end();
    }
  }

  bool identifies = true;  // No number comes twice.
  bool counts = true;      // Nor is one passed over.
  bool rises = true;
};

class Joiner {
 public:
  Joiner(const v1::Table& labels, const v1::Column* participants, std::vector<std::string>& notes)
      : labels_(labels), participants_(participants), notes_(notes) {
    if (participants != nullptr) restarts_.push_back(participants);
    for (const v1::Column& column : labels.columns()) {
      if (NamesRuns(column.name())) restarts_.push_back(&column);
    }
  }

  absl::Status Join(std::vector<int> rows, TrialGroup& group) {
    for (const v1::Column& column : labels_.columns()) {
      if (!NumbersTrials(column.name())) continue;
      group.label_rows = JoinByNumber(column, rows, group);
      if (!group.label_rows.empty()) return absl::OkStatus();
    }
    if (rows.size() != group.trials.size()) return WrongCount(std::ssize(rows), group);
    group.label_rows = std::move(rows);
    if (!SortAsEpochs(group.label_rows)) RETURN_IF_ERROR(CheckOrder(group.label_rows));
    for (const v1::Column& column : labels_.columns()) {
      if (NumbersTrials(column.name())) RETURN_IF_ERROR(CheckSameTrials(column, group));
    }
    return absl::OkStatus();
  }

  absl::Status JoinByParticipant(std::span<TrialGroup> groups) {
    RowsOfParticipants rows_of;
    std::vector<std::string> named;
    for (int row = 0; row < RowCount(labels_); ++row) {
      std::vector<int>& rows = rows_of[ParticipantKey(CellText(*participants_, row))];
      if (rows.empty()) named.push_back(CellText(*participants_, row));
      rows.push_back(row);
    }
    const std::string& own = groups[0].participant;
    const bool has_all_rows = groups.size() == 1 && !rows_of.contains(ParticipantKey(own)) &&
                              std::ssize(groups[0].trials) == RowCount(labels_);
    if (has_all_rows && (named.size() > 1 || !NamesAnother(own, named[0]))) {
      return Join(AllRows(labels_), groups[0]);
    }
    const std::vector<std::string> keys = KeysOf(groups, named, rows_of);
    for (size_t i = 0; i < groups.size(); ++i) {
      auto found = rows_of.extract(keys[i]);
      if (found.empty()) return NoRows(groups[i], named, groups.size() == 1 && !has_all_rows);
      RETURN_IF_ERROR(Join(std::move(found.mapped()), groups[i]));
    }
    std::erase_if(named,
                  [&](const std::string& id) { return !rows_of.contains(ParticipantKey(id)); });
    if (!named.empty()) {
      notes_.push_back(absl::StrCat("The labels of ", QuotedList(named, 3), " have no epochs."));
    }
    return absl::OkStatus();
  }

 private:
  using RowsOfParticipants = absl::flat_hash_map<std::string, std::vector<int>>;

  // Each group's key among the rows: its own or else, as "S03" is 3, the only one of its number.
  static std::vector<std::string> KeysOf(std::span<const TrialGroup> groups,
                                         std::span<const std::string> named,
                                         const RowsOfParticipants& rows_of) {
    absl::flat_hash_map<std::string_view, std::vector<std::string_view>> in_labels;
    absl::flat_hash_map<std::string_view, int> in_epochs;
    for (const std::string& id : named) in_labels[ParticipantNumber(id)].push_back(id);
    for (const TrialGroup& group : groups) ++in_epochs[ParticipantNumber(group.participant)];
    std::vector<std::string> keys;
    for (const TrialGroup& group : groups) {
      std::string& key = keys.emplace_back(ParticipantKey(group.participant));
      const std::string_view number = ParticipantNumber(group.participant);
      if (!rows_of.contains(key) && !number.empty() && in_epochs[number] == 1 &&
          in_labels[number].size() == 1) {
        key = ParticipantKey(in_labels[number][0]);
      }
    }
    return keys;
  }

  absl::Status NoRows(const TrialGroup& group, std::span<const std::string> named,
                      bool count_differs) const {
    const std::string message =
        absl::StrCat("The labels have no rows for ", Quoted(group.participant), ". Their column ",
                     Quoted(participants_->name()), " holds ", QuotedList(named),
                     ". Name the participants as the epochs do");
    if (!count_differs) return BadInput(message, ".");
    return BadInput(message,
                    ". If the epochs are of them all, the labels do not match the trials: ",
                    "there are ", Counted(RowCount(labels_), "row"), " of labels for ",
                    Counted(std::ssize(group.trials), "trial"), ".");
  }

  // False unless a column gives each row's place in the epochs.
  bool SortAsEpochs(std::vector<int>& rows) const {
    for (const v1::Column& column : labels_.columns()) {
      if (PlacesCounted(column.name()) != "epoch" || !Sequence(column, rows, {}).counts) continue;
      std::ranges::sort(rows, {}, [&](int row) { return NumberAt(column, row); });
      return true;
    }
    return false;
  }

  // Numbers out of order show that the table was sorted or shuffled, perhaps without the epochs.
  absl::Status CheckOrder(std::span<const int> rows) const {
    for (const v1::Column& column : labels_.columns()) {
      const bool is_pandas_index =
          column.name() == "column1" && labels_.columns_size() > 1 &&
          std::ranges::all_of(rows, [&](int row) { return IsDigits(CellText(column, row)); });
      if ((!is_pandas_index && PlacesCounted(column.name()).empty()) || !IsShuffled(column, rows)) {
        continue;
      }
      return BadInput("The labels' column ", Quoted(column.name()),
                      " numbers the trials in another order than the rows. ",
                      Sequence(column, rows, {}).counts
                          ? "If it gives their places in the epochs, name it \"epoch\". "
                          : "Sort the rows as the epochs are. ",
                      "If the rows are in the order of the epochs, remove it",
                      is_pandas_index ? ", as pandas does with index=False." : ".");
    }
    return absl::OkStatus();
  }

  bool IsShuffled(const v1::Column& column, std::span<const int> rows) const {
    bool shuffled = false;
    for (size_t keys = 0; keys <= restarts_.size(); ++keys) {
      const Sequence sequence(column, rows, std::span(restarts_).first(keys));
      if (!sequence.identifies) continue;
      // With gaps, counts that begin anew may by chance have no number in common.
      if (sequence.rises || sequence.counts) return !sequence.rises;
      shuffled = true;
    }
    return shuffled;
  }

  const v1::Table& labels_;
  const v1::Column* const participants_;
  std::vector<const v1::Column*> restarts_;  // With which a count of trials may begin anew.
  std::vector<std::string>& notes_;
};

}  // namespace

const v1::Column* ParticipantColumn(const v1::Table& labels) {
  const auto found = std::ranges::find_if(labels.columns(), NamesParticipants, &v1::Column::name);
  return found == labels.columns().end() ? nullptr : &*found;
}

bool NumbersTrials(std::string_view column) {
  return HasWord(column, "trial epoch index idx") &&
         !HasWord(column, "type condition label class category code");
}

absl::Status JoinLabels(const v1::Table& labels, const v1::Column* participants,
                        std::span<TrialGroup> groups, std::vector<std::string>& notes) {
  if (RowCount(labels) == 0) return WrongCount(0, groups[0]);
  Joiner joiner(labels, participants, notes);
  if (participants != nullptr) return joiner.JoinByParticipant(groups);
  const auto has_a_trial_for_each_row = [&](const TrialGroup& group) {
    return std::ssize(group.trials) == RowCount(labels);
  };
  if (groups.size() == 1 || std::ranges::all_of(groups, has_a_trial_for_each_row)) {
    if (groups.size() > 1) {
      notes.emplace_back("The labels name no participants, so all were given the same labels.");
    }
    for (TrialGroup& group : groups) RETURN_IF_ERROR(joiner.Join(AllRows(labels), group));
    return absl::OkStatus();
  }
  // The order of participants who came from several files is the importer's, not the user's.
  return BadInput("The epochs are of ", Counted(std::ssize(groups), "participant"),
                  ", and the labels do not say whose each of their ",
                  Counted(RowCount(labels), "row"), " is. Add a column \"participant\".");
}

}  // namespace likeness::eeg
