#include "services/statistics/anova/read_design.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/data/columns.h"
#include "common/data/names.h"
#include "common/errors/wording.h"
#include "services/statistics/analyses/phrases.h"
#include "services/statistics/anova/scores.h"
#include "services/statistics/trials/spellings.h"
#include "services/statistics/trials/trials.h"

namespace likeness::statistics::anova {
namespace {

constexpr size_t kMostFactors = 10;
constexpr int64_t kMostGroups = 1000, kMostCells = 100'000;

bool Contains(std::span<const std::string> names, std::string_view name) {
  return std::ranges::any_of(names, [&](auto& each) { return absl::EqualsIgnoreCase(each, name); });
}

struct Row {
  auto operator<=>(const Row&) const = default;

  int group, id, cell;
  double score;
  int row;
};

bool SamePerson(const Row& a, const Row& b) { return a.group == b.group && a.id == b.id; }

// The runs of neighbours that are the `same`.
template <typename Same>
std::vector<std::span<const Row>> Runs(std::span<const Row> rows, Same same) {
  std::vector<std::span<const Row>> runs;
  for (size_t begin = 0, end = 0; begin < rows.size(); begin = end) {
    while (end < rows.size() && same(rows[begin], rows[end])) ++end;
    runs.push_back(rows.subspan(begin, end - begin));
  }
  return runs;
}

class Reader {
 public:
  Reader(const v1::AnovaRequest& request, const Trials& trials)
      : request_(request),
        trials_(trials),
        label_factors_(Listed(request.label_factors())),
        averaged_(Listed(request.average_over())) {
    design_.notes = trials.notes();
  }

  absl::StatusOr<Design> Read() && {
    ASSIGN_OR_RETURN(participant_column_,
                     trials_.Require(
                         request_.participant_column(), "participant_column",
                         [](auto name) { return NamesParticipants(name) || IsOneOf(name, "id"); },
                         "the participants"));
    ASSIGN_OR_RETURN(ids_, GroupsIn(trials_, participant_column_));
    ASSIGN_OR_RETURN(value_column_,
                     trials_.Require(
                         request_.value_column(), "value_column",
                         [](auto name) { return IsOneOf(name, "score value"); }, "the scores"));
    RETURN_IF_ERROR(ReadFactors());
    ASSIGN_OR_RETURN(const std::vector<double> scores,
                     ReadScores(request_, trials_, value_column_, design_));
    std::vector<Row> rows;
    for (int row = 0; row < trials_.size(); ++row) {
      // An empty score sorts last, and its participant is still known of.
      rows.push_back({CellOf(row, design_.between), ids_.codes[row], CellOf(row, design_.within),
                      std::isnan(scores[row]) ? INFINITY : scores[row], row});
    }
    std::ranges::sort(rows);
    const std::vector<std::span<const Row>> people = Runs(rows, SamePerson);
    RETURN_IF_ERROR(CheckBetweenFactors(people));
    RETURN_IF_ERROR(CheckWithinFactors(people));
    RETURN_IF_ERROR(CheckCells(rows));
    RETURN_IF_ERROR(Tabulate(people));
    NoteNumbersMatchedAcrossTables(people);
    return std::move(design_);
  }

 private:
  // "task,model" is two names, unless a column is called that.
  std::vector<std::string> Listed(const Texts& typed) const {
    std::vector<std::string> names;
    for (const std::string& text : typed) {
      const char separator = Contains(trials_.columns(), text) ? '\0' : ',';
      for (const std::string_view name : absl::StrSplit(text, separator, absl::SkipWhitespace())) {
        names.emplace_back(absl::StripAsciiWhitespace(name));
      }
    }
    return names;
  }

  absl::StatusOr<Factor> LevelsOfLabels(int part) const {
    std::vector<std::string_view> of_table, of_row;
    for (const v1::Input& table : request_.tables()) {
      std::vector<std::string_view> parts = {table.label()};
      if (label_factors_.size() > 1) parts = absl::StrSplit(table.label(), '/');
      if (parts.size() != label_factors_.size() ||
          absl::StripAsciiWhitespace(parts[part]).empty()) {
        return AtField("tables", BadInput("The label ", Quoted(table.label()), " needs a level of ",
                                          "each of ", QuotedList(label_factors_),
                                          ", with \"/\" between them."));
      }
      of_table.push_back(absl::StripAsciiWhitespace(parts[part]));
    }
    for (int row = 0; row < trials_.size(); ++row) of_row.push_back(of_table[trials_.InputOf(row)]);
    return Factor::Of(of_row);
  }

  // The name of the label factor or column that a user typed.
  absl::StatusOr<std::string> Resolve(const std::string& typed, std::string_view field) const {
    for (const std::string& name : label_factors_) {
      if (absl::EqualsIgnoreCase(name, typed)) return name;
    }
    const absl::StatusOr<std::string> column = trials_.Named(typed, field);
    if (column.ok() || request_.tables_size() == 1) return column;
    return AtField(field, BadInput(column.status().message(),
                                   " If the tables' labels are its levels, name it in ",
                                   "label_factors (--label-factor) too."));
  }

  absl::Status AddFactor(const std::string& typed, std::string_view field, Term& kind) {
    ASSIGN_OR_RETURN(const std::string name, Resolve(typed, field));
    if (design_.Named(name).ok() || Contains(averaged_, name) || name == participant_column_ ||
        name == value_column_) {
      return AtField(field, BadInput(Quoted(name), " is used twice. It can be a within factor, a ",
                                     "between factor, averaged over, the participants or the ",
                                     "scores, but only one of these."));
    }
    if (design_.factors.size() == kMostFactors) {
      return AtField(field, BadInput("A design may have at most ", kMostFactors, " factors."));
    }
    const size_t part = std::ranges::find(label_factors_, name) - label_factors_.begin();
    ASSIGN_OR_RETURN(Factor factor,
                     part < label_factors_.size() ? LevelsOfLabels(part) : GroupsIn(trials_, name));
    if (factor.size() == 1) {
      return AtField(field, BadInput("The factor ", Quoted(name), " has only one level, ",
                                     Quoted(factor.levels[0]), ". Take it out of ", Option(field),
                                     ", or add the rows of its other levels."));
    }
    const int64_t most = &kind == &design_.between ? kMostGroups : kMostCells;
    if (int64_t{design_.Cells(design_.all())} * factor.size() > most) {
      return AtField(field, BadInput("With the ", Counted(factor.size(), "level"), " of ",
                                     Quoted(name), ", the design has over ",
                                     Counted(most, most == kMostGroups ? "group" : "cell"),
                                     ". A factor's column should hold a few categories."));
    }
    kind |= 1 << design_.factors.size();
    design_.factors.push_back({name, std::move(factor.levels)});
    codes_.push_back(std::move(factor.codes));
    return absl::OkStatus();
  }

  // A column that does not, such as the "task" of jsPsych's trials, says no more than a label does.
  bool VariesWithinATable(std::string_view name) const {
    for (const v1::Input& table : request_.tables()) {
      for (const v1::Column& column : table.value().table().columns()) {
        if (!absl::EqualsIgnoreCase(column.name(), name)) continue;
        const std::vector<std::string> cells = TextsOf(column);
        if (std::ranges::adjacent_find(cells, std::not_equal_to()) != cells.end()) return true;
      }
    }
    return false;
  }

  absl::Status ReadFactors() {
    for (const std::string& name : averaged_) {
      RETURN_IF_ERROR(Resolve(name, "average_over").status());
    }
    for (const std::string& name : Listed(request_.between())) {
      RETURN_IF_ERROR(AddFactor(name, "between", design_.between));
    }
    for (const std::string& name : Listed(request_.within())) {
      RETURN_IF_ERROR(AddFactor(name, "within", design_.within));
    }
    for (const std::string& name : label_factors_) {
      if (VariesWithinATable(name)) {
        return AtField("label_factors",
                       BadInput("The label factor ", Quoted(name),
                                " is also a column, with several values. Give it another name."));
      }
      if (design_.Named(name).ok() || Contains(averaged_, name)) continue;
      return AtField("label_factors", BadInput("Does each participant have every level of ",
                                               Quoted(name), ", or one? Name it in ",
                                               Option("within"), " or ", Option("between"), "."));
    }
    if (!design_.factors.empty()) return absl::OkStatus();
    return BadInput("Name the factors with ", Option("within"), " and ", Option("between"),
                    ". The columns are ", QuotedList(trials_.columns(), 30), ".");
  }

  int CellOf(int row, Term term) const {
    int cell = 0;
    for (size_t f = 0; f < codes_.size(); ++f) {
      if (term >> f & 1) cell = cell * design_.factors[f].levels.size() + codes_[f][row];
    }
    return cell;
  }

  std::string Who(const Row& row) const {
    const std::string id = Quoted(ids_.levels[row.id]);
    if (!request_.separate_groups() || design_.between == 0) return id;
    return absl::StrCat(id, " (", design_.Describe(design_.between, row.group), ")");
  }

  absl::Status CheckBetweenFactors(std::span<const std::span<const Row>> people) const {
    if (request_.separate_groups()) {
      if (design_.between != 0) return absl::OkStatus();
      return AtField("separate_groups", BadInput("separate_groups needs the factor that tells the ",
                                                 "groups apart, in ", Option("between"), "."));
    }
    std::vector<const Row*> first(ids_.size());
    for (const std::span<const Row> rows : people) {
      const Row &row = rows[0], *other = std::exchange(first[row.id], &row);
      if (other == nullptr) continue;
      int f = 0;
      while (codes_[f][row.row] == codes_[f][other->row]) ++f;
      const Design::Factor& factor = design_.factors[f];
      return AtField(
          "between",
          BadInput("Participant ", Who(row), " is in both ",
                   Quoted(factor.levels[codes_[f][other->row]]), " (", trials_.Place(other->row),
                   ") and ", Quoted(factor.levels[codes_[f][row.row]]), " (",
                   trials_.Place(row.row), ") of the between factor ", Quoted(factor.name),
                   ". If that is one person, name the factor in ", Option("within"),
                   " instead. If each group numbers its own people, ", "set ",
                   Option("separate_groups"), "."));
    }
    return absl::OkStatus();
  }

  absl::Status CheckWithinFactors(std::span<const std::span<const Row>> people) const {
    for (const int f : design_.FactorsOf(design_.within)) {
      const auto has_two_levels = [&](std::span<const Row> rows) {
        return std::ranges::any_of(
            rows, [&](const Row& row) { return codes_[f][row.row] != codes_[f][rows[0].row]; });
      };
      if (std::ranges::any_of(people, has_two_levels)) continue;
      return AtField("within", BadInput("No participant has more than one level of the within ",
                                        "factor ", Quoted(design_.factors[f].name), ". Name it in ",
                                        Option("between"), " instead or, if the same people ",
                                        "have all its levels, give each the same id in all."));
    }
    return absl::OkStatus();
  }

  absl::Status CheckCells(std::span<const Row> rows) const {
    for (const Term term : {design_.between, design_.within, design_.all()}) {
      std::vector<bool> filled(design_.Cells(term));
      for (const Row& row : rows) {
        if (std::isfinite(row.score)) filled[CellOf(row.row, term)] = true;
      }
      const int empty = std::find(filled.begin(), filled.end(), false) - filled.begin();
      if (empty == std::ssize(filled) || term == 0) continue;
      return BadInput("The cell ", design_.Describe(term, empty), " is empty, so the term ",
                      Quoted(design_.Name(term)), " cannot be tested. Add its scores, or leave ",
                      "one of its levels out with ", Option("where"), ".");
    }
    return absl::OkStatus();
  }

  // Rows that may be two people's are averaged only if the user says so.
  absl::Status CheckAveraging(std::span<const std::span<const Row>> cells) {
    if (cells.empty()) return absl::OkStatus();
    std::vector<std::string> varying;
    const auto check = [&](const std::string& name, const Factor& values,
                           bool tells_people_apart) -> absl::Status {
      for (const std::span<const Row> rows : cells) {
        const auto other = std::ranges::find_if(rows, [&](const Row& row) {
          return values.codes[row.row] != values.codes[rows[0].row];
        });
        if (other == rows.end()) continue;
        varying.push_back(name);
        if (!tells_people_apart || Contains(averaged_, name)) break;
        return BadInput("Participant ", Who(rows[0]), " has two scores in one cell (",
                        trials_.Place(rows[0].row), " and ", trials_.Place(other->row),
                        ") that differ in ", Quoted(name), ". If they are two people, name it in ",
                        Option("between"), " and set ", Option("separate_groups"),
                        ". If they are one, name it in ", Option("within"), " or ",
                        Option("average_over"), ".");
      }
      return absl::OkStatus();
    };
    if (label_factors_.empty()) {
      RETURN_IF_ERROR(check(std::string(kFileColumn), trials_.Files(), true));
    }
    for (const std::string& column : trials_.columns()) {
      const absl::StatusOr<Factor> values = trials_.Levels(column);
      if (column == value_column_ || !values.ok()) continue;
      RETURN_IF_ERROR(check(column, *values, IsOneOf(column, "group cohort experiment study")));
    }
    design_.notes.push_back(absl::StrCat(
        "Where a participant had several scores in a cell (", Counted(cells.size(), "time"),
        ", first at ", trials_.Place(cells[0][0].row), "), they were averaged.",
        varying.empty() ? "" : absl::StrCat(" Those rows differ in ", QuotedList(varying), ".")));
    return absl::OkStatus();
  }

  absl::Status Tabulate(std::span<const std::span<const Row>> people) {
    const int cells = design_.Cells(design_.within);
    std::vector<std::span<const Row>> kept, repeated;
    std::vector<std::string> dropped;
    int empty_scores = 0;
    for (const std::span<const Row> rows : people) {
      std::vector<std::span<const Row>> own;
      for (const std::span<const Row> cell :
           Runs(rows, [](const Row& a, const Row& b) { return a.cell == b.cell; })) {
        const size_t scored = std::ranges::find(cell, INFINITY, &Row::score) - cell.begin();
        empty_scores += cell.size() - scored;
        if (scored > 0) own.push_back(cell.first(scored));
      }
      if (std::ssize(own) == cells) {
        design_.groups.push_back(rows[0].group);
        kept.insert(kept.end(), own.begin(), own.end());
      } else if (request_.drop_incomplete()) {
        dropped.push_back(request_.separate_groups()
                              ? absl::StrCat(design_.Label(design_.between, rows[0].group), "/",
                                             ids_.levels[rows[0].id])
                              : ids_.levels[rows[0].id]);
      } else {
        int gap = 0;
        while (gap < std::ssize(own) && own[gap][0].cell == gap) ++gap;
        return BadInput("Participant ", Who(rows[0]), " has no score",
                        design_.within ? " for " : "", design_.Describe(design_.within, gap),
                        ". Add it, or leave out those who lack a cell with ",
                        Option("drop_incomplete"), ".",
                        design_.within ? " If separate groups of people have those levels, the "
                                         "factor belongs in between (--between)."
                                       : "");
      }
    }
    if (empty_scores > 0) {
      design_.notes.push_back(
          absl::StrCat("Left out for having no score: ", Counted(empty_scores, "row"), "."));
    }
    if (!dropped.empty()) {
      design_.notes.push_back(
          absl::StrCat("Left out for lacking a cell: ", Counted(dropped.size(), "participant"),
                       " (", QuotedList(dropped, 50), ")."));
    }
    RETURN_IF_ERROR(CheckGroups());
    design_.scores = Matrix(cells, design_.participants());
    for (size_t i = 0; i < kept.size(); ++i) {
      for (const Row& row : kept[i])
        design_.scores(row.cell, i / cells) += row.score / kept[i].size();
      if (kept[i].size() > 1) repeated.push_back(kept[i]);
    }
    RETURN_IF_ERROR(CheckAveraging(repeated));
    const auto [fewest, most] = std::ranges::minmax(kept, {}, &std::span<const Row>::size);
    if (fewest.size() < most.size()) {
      design_.notes.push_back(absl::StrCat(
          "Participants' cells hold from ", fewest.size(), " (", trials_.Place(fewest[0].row),
          ") to ", most.size(), " (", trials_.Place(most[0].row), ") scores. If some lack a ",
          "condition that is averaged over, its effect can pass for that of a factor."));
    }
    return absl::OkStatus();
  }

  absl::Status CheckGroups() const {
    const int groups = design_.Cells(design_.between);
    for (int group = 0; group < groups; ++group) {
      if (std::ranges::binary_search(design_.groups, group)) continue;
      return BadInput("No participant", design_.between ? " of " : "",
                      design_.Describe(design_.between, group), " has a score in every cell. ",
                      "Leave the levels that they lack out with ", Option("where"), ".");
    }
    if (design_.participants() > groups) return absl::OkStatus();
    return BadInput(
        "There is only one participant",
        design_.between ? " in each cell of " + Quoted(design_.Name(design_.between)) : "",
        ", so nothing shows how people vary. An ANOVA needs more.");
  }

  void NoteNumbersMatchedAcrossTables(std::span<const std::span<const Row>> people) {
    if (!std::ranges::all_of(ids_.levels, IsDigits)) return;
    for (const std::span<const Row> rows : people) {
      const int first = trials_.InputOf(rows[0].row);
      for (const Row& row : rows) {
        if (trials_.InputOf(row.row) == first) continue;
        design_.notes.push_back(absl::StrCat(
            "Participants were matched across tables by their numbers: ", Who(row), " of ",
            Quoted(request_.tables(first).label()), " and of ",
            Quoted(request_.tables(trials_.InputOf(row.row)).label()), " count as one person. If ",
            "the tables are of separate groups, their factor belongs in ", Option("between"),
            ", with ", Option("separate_groups"), "."));
        return;
      }
    }
  }

  const v1::AnovaRequest& request_;
  const Trials& trials_;
  const std::vector<std::string> label_factors_, averaged_;
  std::string participant_column_, value_column_;
  Factor ids_;
  std::vector<std::vector<int>> codes_;  // [factor, row]
  Design design_;
};

}  // namespace

absl::StatusOr<Design> ReadDesign(const v1::AnovaRequest& request) {
  std::set<std::string_view> labels;
  for (const v1::Input& table : request.tables()) {
    if (labels.insert(table.label()).second) continue;
    return AtField("tables", BadInput("Two tables are labelled ", Quoted(table.label()),
                                      ". Give each a label of its own."));
  }
  ASSIGN_OR_RETURN(const Trials trials, Trials::Stack(request.tables(), request.where()));
  return Reader(request, trials).Read();
}

}  // namespace likeness::statistics::anova
