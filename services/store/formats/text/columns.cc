#include "services/store/formats/text/columns.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "absl/strings/ascii.h"
#include "common/data/names.h"
#include "common/data/spelling.h"
#include "common/errors/wording.h"
#include "services/store/formats/labels.h"

namespace likeness::store {
namespace {

bool IsBlank(const Sheet& sheet, int column) {
  for (int row = 0; row < sheet.rows(); ++row) {
    if (!sheet.at(row, column).empty()) return false;
  }
  return true;
}

// Such as "participant" or "image"; among trials, also "stim2", "item_a" or "b".
bool NamesIds(std::string_view name, ColumnUse use) {
  if (use == ColumnUse::kTrials) {
    name = name.substr(0, name.find_last_not_of("0123456789") + 1);
    if (name.size() > 2 && !absl::ascii_isalpha(name.end()[-2])) name.remove_suffix(2);
    if (IsOneOf(name, "a b")) return true;
  }
  return NamesStimuli(name) || NamesParticipants(name);
}

// What PsychoPy and jsPsych write where nothing was answered.
bool IsNoAnswer(std::string_view cell) { return cell == "None" || cell == "undefined"; }

// Such as "1e5" or "12E3". Programs give an exponent a sign, or the number a point.
bool IsCodeWithE(std::string_view cell) {
  const auto letter = std::ranges::find_if_not(cell, absl::ascii_isdigit);
  return letter != cell.end() && absl::ascii_tolower(*letter) == 'e' &&
         IsDigits({letter + 1, cell.end()});
}

// Watches the fractions of a column's numbers for zeros that mean something, as in "1.10".
class Fractions {
 public:
  void Add(std::string_view cell, double number) {
    if (number == std::trunc(number)) return;
    size_t digits = 0;
    while (digits < cell.size() && absl::ascii_isdigit(cell[cell.size() - 1 - digits])) ++digits;
    if (digits == cell.size() || (cell.end()[-1 - digits] != '.' && cell.end()[-1 - digits] != ','))
      return;
    shortest_ = std::min(shortest_, digits);
    if (cell.back() == '0') longest_padded_ = std::max(longest_padded_, digits);
  }

  bool padded() const { return longest_padded_ > 0; }
  // No format writes both "1.10" and "1.2".
  bool ragged() const { return longest_padded_ > shortest_; }

 private:
  size_t shortest_ = SIZE_MAX, longest_padded_ = 0;
};

// Makes one Column. Different ones may be made at once.
class ColumnTyper {
 public:
  ColumnTyper(std::span<const SheetPart> parts, int index, int rows, v1::Column& typed)
      : parts_(parts), index_(index), rows_(rows), typed_(typed) {}

  // Returns a note, or nothing.
  std::string Run(ColumnUse use) {
    const bool ids = NamesIds(typed_.name(), use);
    if (ReadAsNumbers(ids) && !(ids && fractions_.padded()) &&
        !(use == ColumnUse::kTrials && fractions_.ragged())) {
      return no_answer_.empty() ? ""
                                : absl::StrCat("In the column ", Quoted(typed_.name()), ", ",
                                               Quoted(no_answer_), " was read as missing.");
    }
    google::protobuf::RepeatedField<double>().Swap(typed_.mutable_numbers());
    return ReadAsTexts(use);
  }

 private:
  // Stops, and is false, once `visit` is.
  template <typename Visit>
  bool Each(Visit visit) const {
    for (const SheetPart& part : parts_) {
      for (int row = part.first_row; row < part.sheet->rows(); ++row) {
        if (!visit(part, row, part.columns[index_])) return false;
      }
    }
    return true;
  }

  bool ReadAsNumbers(bool ids) {
    typed_.mutable_numbers()->Reserve(rows_);
    bool any = false;
    const bool all = Each([&](const SheetPart& part, int row, int column) {
      const std::string_view cell = part.sheet->at(row, column);
      const std::optional<double> number = part.sheet->Number(row, column);
      if (!number) {
        if (ids || !IsNoAnswer(cell)) return false;
        no_answer_ = cell;
      } else if (!std::isnan(*number)) {
        if (IsDigitsOfAnId(cell) || IsCodeWithE(cell)) return false;
        fractions_.Add(cell, *number);
        any = true;
      }
      typed_.add_numbers(number.value_or(NAN));
      return true;
    });
    return all && (any || no_answer_.empty());
  }

  std::string ReadAsTexts(ColumnUse use) {
    typed_.mutable_texts()->Reserve(rows_);
    int words = 0, numbers = 0;
    std::string first_word;
    Each([&](const SheetPart& part, int row, int column) {
      const std::string_view cell = part.sheet->at(row, column);
      const bool missing = IsMissing(cell);
      typed_.add_texts(missing ? "" : Composed(part.sheet->Text(row, column)));
      if (missing) return true;
      if (part.sheet->Number(row, column)) {
        ++numbers;
        return true;
      }
      ++words;
      // jsPsych's space bar stays in the column, and is refused in a row that needs a number.
      if (first_word.empty() && !(use == ColumnUse::kTrials && cell == " ")) {
        first_word = absl::StrCat("line ", part.sheet->line(row), part.path.empty() ? "" : " of ",
                                  part.path, " holds ", Quoted(cell));
      }
      return true;
    });
    if (numbers >= words) RespellNumbers();
    if (first_word.empty() || numbers <= words) return "";
    return absl::StrCat("The column ", Quoted(typed_.name()), " was read as text, as ", first_word,
                        ".");
  }

  // Whoever reads the texts as numbers no longer knows the file's decimal mark.
  void RespellNumbers() {
    int next = 0;
    Each([&](const SheetPart& part, int row, int column) {
      std::string& text = *typed_.mutable_texts(next++);
      const std::optional<double> number = part.sheet->Number(row, column);
      if (!number || text.empty() || ParsePlainNumber(text) == number) return true;
      std::ranges::replace(text, ',', '.');
      if (ParsePlainNumber(text) != number) text = FormatNumber(*number);
      return true;
    });
  }

  const std::span<const SheetPart> parts_;
  const int index_, rows_;
  v1::Column& typed_;
  Fractions fractions_;
  std::string_view no_answer_;
};

}  // namespace

bool HoldsWholeNumbers(const Sheet& sheet, int first_row, int column) {
  for (int row = first_row; row < sheet.rows(); ++row) {
    if (!sheet.IsWhole(row, column) && !IsMissing(sheet.at(row, column))) return false;
  }
  return true;
}

int CountLabels(const Sheet& sheet, int first_row, int column) {
  int labels = 0;
  for (int row = first_row; row < sheet.rows(); ++row) labels += sheet.IsLabel(row, column);
  return labels;
}

bool IsRowIndex(const Sheet& sheet, const Columned& columns, int column) {
  if (columns.first_row == 0 || !columns.names[column].empty() || sheet.width() < 2 || column > 1)
    return false;
  const std::vector<std::string> texts = sheet.ColumnTexts(column, columns.first_row);
  return CountFrom(texts, 0) || CountFrom(texts, 1);
}

std::vector<int> UsedColumns(const Sheet& sheet, const Columned& columns) {
  std::vector<int> used;
  for (int column = 0; column < sheet.width(); ++column) {
    const bool blank =
        columns.first_row > 0 && columns.names[column].empty() && IsBlank(sheet, column);
    if (!blank && !IsRowIndex(sheet, columns, column)) used.push_back(column);
  }
  return used;
}

absl::StatusOr<std::vector<std::string>> DistinctNames(const Columned& columns,
                                                       std::span<const int> chosen) {
  std::vector<std::string> names;
  for (const int column : chosen) {
    const std::string& name = columns.names[column];
    names.push_back(name.empty() ? absl::StrCat("column", column + 1) : name);
  }
  const std::vector<int> first = IndicesOf(names, names);
  for (int i = 0; i < std::ssize(names); ++i) {
    if (first[i] == i) continue;
    return BadInput("The column name ", Quoted(names[i]), " occurs twice, in columns ",
                    chosen[first[i]] + 1, " and ", chosen[i] + 1, ". Rename or remove one.");
  }
  return names;
}

absl::StatusOr<Columns> TypedColumns(std::span<const SheetPart> parts,
                                     std::span<const std::string> names, ColumnUse use,
                                     Importing& importing) {
  // A text takes several times its length as a string of its own.
  constexpr double kBytesPerCell = 64;
  int64_t rows = 0;
  for (const SheetPart& part : parts) rows += part.sheet->rows() - part.first_row;
  if (rows > INT_MAX) return BadInput("There are more than ", INT_MAX, " rows.");
  Context& context = importing.context;
  RETURN_IF_ERROR(context.RequireMemory(kBytesPerCell * rows * names.size(), "The table"));
  Columns typed;
  for (const std::string& name : names) typed.Add()->set_name(name);
  std::vector<std::string> notes(names.size());
  RETURN_IF_ERROR(context.ParallelFor(typed.size(), [&](int64_t i, int) {
    notes[i] = ColumnTyper(parts, i, rows, typed[i]).Run(use);
    return absl::OkStatus();
  }));
  for (const std::string& note : notes) {
    if (!note.empty()) importing.Note(note);
  }
  return typed;
}

absl::StatusOr<Columns> AttributeColumns(const Sheet& sheet, const Columned& columns,
                                         const std::vector<int>& chosen, Importing& importing) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names, DistinctNames(columns, chosen));
  const SheetPart part = {&sheet, columns.first_row, chosen};
  return TypedColumns({&part, 1}, names, ColumnUse::kAttributes, importing);
}

}  // namespace likeness::store
