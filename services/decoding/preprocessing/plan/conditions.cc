#include "services/decoding/preprocessing/plan/conditions.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "common/data/check_spellings.h"
#include "common/data/columns.h"
#include "common/data/names.h"
#include "common/data/natural_order.h"
#include "common/eeg/marks.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "services/decoding/preprocessing/plan/event_names.h"
#include "services/decoding/preprocessing/plan/lists.h"

namespace likeness::decoding::preprocessing {
namespace {

using Names = std::vector<std::string>;

// The columns that usually hold events' names or codes.
constexpr const char* kUsualColumns[] = {"name", "event", "trial_type", "value", "code"};

bool IsUsualColumn(const std::string& name) {
  return std::ranges::any_of(
      kUsualColumns, [&](const char* usual) { return absl::EqualsIgnoreCase(name, usual); });
}

bool NamesTriggers(const std::string& name) {
  return HasWord(name, "code codes event events marker markers trig trigger triggers");
}

// The cells of these columns, joined. Empty if any is missing, which BIDS writes as "n/a".
std::string ValueAt(const v1::Table& table, const Names& columns, int row) {
  Names cells;
  for (const std::string& name : columns) {
    const v1::Column* column = FindColumn(table.columns(), name);
    cells.push_back(column == nullptr ? "" : CellText(*column, row));
    if (cells.back().empty() || cells.back() == "n/a") return "";
  }
  return absl::StrJoin(cells, "_");
}

// The distinct values of some columns, in natural order.
struct Values {
  Values(const v1::Table& table, Names of_columns) : columns(std::move(of_columns)) {
    std::map<std::string, std::vector<int>, decltype(&NaturalLess)> rows(NaturalLess);
    of_row.assign(RowCount(table), -1);
    for (int row = 0; row < RowCount(table); ++row) {
      rows[ValueAt(table, columns, row)].push_back(row);
    }
    rows.erase("");
    for (const auto& [value, with_it] : rows) {
      for (const int row : with_it) of_row[row] = std::ssize(levels);
      levels.push_back(value);
    }
  }

  Names columns, levels;
  std::vector<int> of_row;
};

struct Rule {
  std::string condition, word;  // Without a condition, what the word finds keeps its name.
};

absl::StatusOr<std::vector<Rule>> RulesOfFlags(const Texts& texts) {
  std::vector<Rule> rules;
  for (const std::string& text : texts) {
    const auto [condition, words] = SplitAtEquals(text);
    if (Listed(words).empty()) {
      return BadInput(Quoted(text), " names no event. Write it as in \"familiar=5,6,7\".");
    }
    for (const std::string& word : Listed(words)) rules.push_back({condition, word});
  }
  return rules;
}

// Sets `columns` to those that the table shares with the rows, if there are any.
absl::StatusOr<std::vector<Rule>> RulesOfTable(const v1::Table& table, const v1::Table& rows,
                                               Names& columns) {
  Names keys = ColumnNames(table.columns());
  const auto target = std::ranges::find_if(keys, [](const std::string& name) {
    return absl::EqualsIgnoreCase(name, eeg::kConditionAttribute);
  });
  if (target == keys.end() || keys.size() < 2 || RowCount(table) == 0) {
    return BadInput("The table needs rows, a column \"condition\", and one or more of the events' ",
                    "columns: ", QuotedList(ColumnNames(rows.columns())), ".");
  }
  const Names condition = {*target};
  keys.erase(target);
  Names shared = columns.empty() ? ColumnNames(rows.columns()) : columns;
  std::erase_if(shared, [&](const std::string& name) { return !std::ranges::count(keys, name); });
  if (!shared.empty() && (columns.empty() || shared == columns)) {
    columns = keys = shared;
  } else if (std::ranges::count_if(keys, IsUsualColumn) == 1) {
    keys = {*std::ranges::find_if(keys, IsUsualColumn)};
  } else if (std::ranges::count_if(keys, NamesTriggers) == 1 &&
             std::ranges::none_of(keys, IsUsualColumn)) {
    keys = {*std::ranges::find_if(keys, NamesTriggers)};
  } else if (keys.size() > 1) {
    return BadInput("It is not clear which of the table's columns ", QuotedList(keys),
                    " to match. Call the one with the events' codes, and no other, \"code\". Or "
                    "name them as the events' are: ",
                    QuotedList(ColumnNames(rows.columns())), ".");
  }
  std::vector<Rule> rules;
  for (int row = 0; row < RowCount(table); ++row) {
    rules.push_back({ValueAt(table, condition, row), ValueAt(table, keys, row)});
    if (rules.back().condition.empty() || rules.back().word.empty()) {
      return BadInput("Row ", row + 1, " of the table lacks its condition or its event. Fill it ",
                      "in, or delete the row.");
    }
  }
  return rules;
}

// Of the usual columns, that in which most rules find something.
Values LikeliestValues(const Cohort& cohort, std::span<const Rule> rules) {
  const bool has_conditions = FindColumn(cohort.rows.columns(), eeg::kConditionAttribute);
  Values best(cohort.rows, {cohort.epochs || has_conditions ? "condition" : "name"});
  const auto found_in = [&](const Values& values) {
    return std::ranges::count_if(rules, [&](const Rule& rule) {
      const auto meant = ValuesMeant(rule.word, values.levels);
      return !meant.ok() || !meant->empty();
    });
  };
  if (rules.empty()) return best;
  for (const char* column : kUsualColumns) {
    Values other(cohort.rows, {column});
    if (found_in(other) > found_in(best)) best = std::move(other);
  }
  return best;
}

// Gives each level's condition, or -1.
absl::StatusOr<std::vector<int>> Apply(std::span<const Rule> rules, const Values& values,
                                       Names& conditions, Names& notes) {
  std::vector<int> of_level(values.levels.size(), -1);
  std::vector<const Rule*> idle;
  for (const Rule& rule : rules) {
    ASSIGN_OR_RETURN(const std::vector<int> meant, ValuesMeant(rule.word, values.levels));
    if (meant.empty()) idle.push_back(&rule);
    for (const int level : meant) {
      const std::string& name = rule.condition.empty() ? values.levels[level] : rule.condition;
      const int condition = std::ranges::find(conditions, name) - conditions.begin();
      if (condition == std::ssize(conditions)) conditions.push_back(name);
      if (of_level[level] >= 0 && of_level[level] != condition) {
        return BadInput("The event ", Quoted(values.levels[level]), " is given to both ",
                        Quoted(conditions[of_level[level]]), " and ", Quoted(name),
                        ". It can have only one condition.");
      }
      of_level[level] = condition;
    }
  }
  Names unused;
  for (const Rule* rule : idle) {
    unused.push_back(rule->word);
    if (std::ranges::count(conditions, rule->condition) > 0) continue;
    return BadInput("No event is ", Quoted(rule->word), ".", DidYouMean(rule->word, values.levels),
                    " The column ", Quoted(absl::StrJoin(values.columns, "_")), " holds ",
                    values.levels.empty() ? "nothing" : QuotedList(values.levels, 20),
                    ". Name another with --condition-column.");
  }
  if (!unused.empty()) notes.push_back(absl::StrCat("No event is ", QuotedList(unused), "."));
  return of_level;
}

bool IsMarkRow(const Cohort& cohort, int row) {
  return !cohort.epochs &&
         eeg::IsMark(FindColumn(cohort.rows.columns(), eeg::kEventName)->texts(row));
}

// Each value is a condition of its own, but for those that only marks have.
Conditions AsTheyAre(const Cohort& cohort, const Values& values) {
  Conditions conditions{.of_row = values.of_row};
  std::vector<int> of_level(values.levels.size(), -1);
  for (int row = 0; row < std::ssize(values.of_row); ++row) {
    if (IsMarkRow(cohort, row)) conditions.of_row[row] = -1;
    if (conditions.of_row[row] >= 0) of_level[values.of_row[row]] = 0;
  }
  for (size_t level = 0; level < of_level.size(); ++level) {
    if (of_level[level] < 0) continue;
    of_level[level] = std::ssize(conditions.names);
    conditions.names.push_back(values.levels[level]);
  }
  for (int& condition : conditions.of_row) condition = condition < 0 ? -1 : of_level[condition];
  return conditions;
}

std::string LeftOut(const Cohort& cohort, const Values& values, std::span<const int> of_row) {
  constexpr size_t kMostNamed = 8;
  std::map<int, int> counts;
  int total = 0;
  for (int row = 0; row < std::ssize(of_row); ++row) {
    if (of_row[row] < 0 && !IsMarkRow(cohort, row)) ++counts[values.of_row[row]], ++total;
  }
  if (total == 0) return "";
  Names parts;
  for (const auto [level, count] : counts) {
    parts.push_back(absl::StrCat(
        count, level < 0 ? " without a value" : " of " + Quoted(values.levels[level])));
  }
  if (parts.size() > kMostNamed) parts.resize(kMostNamed), parts.push_back("and others");
  return absl::StrCat(
      "Left out, for having no condition: ", Counted(total, cohort.epochs ? "trial" : "event"),
      " (", absl::StrJoin(parts, ", "), ").");
}

// A condition may happen to be called "bad" or "edges".
void NoteMarks(const Cohort& cohort, std::span<const int> of_row, Names& notes) {
  std::set<std::string> names;
  for (int row = 0; row < std::ssize(of_row); ++row) {
    if (of_row[row] >= 0 || !IsMarkRow(cohort, row)) continue;
    names.insert(FindColumn(cohort.rows.columns(), eeg::kEventName)->texts(row));
  }
  if (names.empty()) return;
  notes.push_back(absl::StrCat("Taken for breaks or bad stretches, and not for trials: ",
                               QuotedList(Names(names.begin(), names.end())),
                               ". Name one with --event if it is a trial."));
}

}  // namespace

absl::StatusOr<Conditions> Recode(const v1::PreprocessRequest& request, const Cohort& cohort,
                                  std::vector<std::string>& notes) {
  if (request.has_recode() && !request.events().empty()) {
    return AtField("recode", BadInput("Give either --event or --recode, and not both."));
  }
  Names columns = Listed(request.condition_columns());
  for (const std::string& name : columns) {
    if (FindColumn(cohort.rows.columns(), name)) continue;
    const Names known = ColumnNames(cohort.rows.columns());
    return AtField("condition_columns",
                   BadInput("There is no column ", Quoted(name), ".", DidYouMean(name, known),
                            known.empty() ? " The recording has no events."
                                          : " There are " + QuotedList(known, 20) + "."));
  }
  const std::string_view field = request.has_recode() ? "recode" : "events";
  const auto rules = request.has_recode()
                         ? RulesOfTable(request.recode().value().table(), cohort.rows, columns)
                         : RulesOfFlags(request.events());
  RETURN_IF_ERROR(AtField(field, rules.status()));
  const Values values =
      columns.empty() ? LikeliestValues(cohort, *rules) : Values(cohort.rows, columns);

  Conditions conditions;
  if (rules->empty()) {
    conditions = AsTheyAre(cohort, values);
  } else {
    const auto of_level = Apply(*rules, values, conditions.names, notes);
    RETURN_IF_ERROR(AtField(field, of_level.status()));
    RETURN_IF_ERROR(AtField(field, CheckSpellings(conditions.names, field)));
    for (const int level : values.of_row) {
      conditions.of_row.push_back(level < 0 ? -1 : (*of_level)[level]);
    }
  }
  conditions.recoded = !rules->empty() || !columns.empty();
  if (conditions.recoded) {
    conditions.methods =
        absl::StrCat("The conditions (", QuotedList(conditions.names, 12), ") were ",
                     rules->empty() ? "taken" : "recoded", " from ", QuotedList(values.columns));
  } else if (cohort.epochs && std::ranges::count(conditions.of_row, -1) > 0) {
    // Their labels may come later, in a table.
    std::ranges::replace(conditions.of_row, -1, std::ssize(conditions.names));
    conditions.names.emplace_back();
  }
  conditions.left_out = LeftOut(cohort, values, conditions.of_row);
  NoteMarks(cohort, conditions.of_row, notes);
  return conditions;
}

}  // namespace likeness::decoding::preprocessing
