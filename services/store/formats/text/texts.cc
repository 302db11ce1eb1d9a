#include "services/store/formats/text/texts.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "common/data/names.h"
#include "common/data/text_columns.h"
#include "common/errors/wording.h"
#include "services/store/formats/text/columns.h"
#include "services/store/formats/text/decoding.h"

namespace likeness::store {
namespace {

void SetTexts(const std::vector<std::string>& texts, v1::Column& column) {
  column.clear_numbers();
  column.mutable_texts()->Assign(texts.begin(), texts.end());
}

// As "sentence1" above "sentence2" does.
bool BeginsSeries(const Sheet& sheet) {
  const std::string first = sheet.Text(0, 0), stem = WithoutDigits(first);
  return stem != first && stem == WithoutDigits(sheet.Text(1, 0));
}

// As within a sentence. Programs write no space after a separator.
int CountSpacedCommas(const Sheet& sheet, int row) {
  int count = 0;
  for (int column = 1; column < sheet.extent(row); ++column)
    count += sheet.Before(row, column) == ' ';
  return count;
}

// Whether the columns may be only the clauses of sentences that all have as many commas.
bool MayBeWholeLines(const Sheet& sheet, const Columned& columns) {
  const std::string first = sheet.Text(0, 0);
  const bool is_code = !absl::StrContains(first, ' ') && WithoutDigits(first) != first;
  if (sheet.width() < 2 || is_code || IsImageName(first) || NamesStimuli(columns.names[0]) ||
      std::ranges::any_of(columns.names, NamesTexts)) {
    return false;
  }
  for (int row = 0; row < sheet.rows(); ++row) {
    if (CountSpacedCommas(sheet, row) < sheet.width() - 1) return false;
  }
  const std::string_view last = sheet.at(0, sheet.width() - 1);
  if (columns.first_row > 0) return last.ends_with('.') || last.ends_with('!');
  for (int column = 0; column < sheet.width(); ++column) {
    if (HoldsProse(sheet.ColumnTexts(column, 0))) return true;
  }
  return false;
}

}  // namespace

absl::StatusOr<std::string> ReadTextStimulus(const v1::File& file, Importing& importing) {
  ASSIGN_OR_RETURN(const std::string text,
                   ReadText(file, importing.request.encoding(), importing.context));
  return absl::StrReplaceAll(absl::StripAsciiWhitespace(text), {{"\r\n", "\n"}, {"\r", "\n"}});
}

bool HasHeadingOverTexts(const Sheet& sheet, bool is_table, Importing& importing) {
  const std::string_view first = sheet.at(0, 0);
  if (sheet.rows() < 2 || first.empty() || IsProse(first) || BeginsSeries(sheet)) return false;
  const std::vector<std::string> rest = sheet.ColumnTexts(0, 1);
  const bool one_word = first.find(' ') == first.npos;
  const bool named = NamesTexts(first) || NamesWords(first);
  if (HoldsProse(rest) && (named || NamesStimuli(first))) {
    if (!one_word) importing.Note(Quoted(first), " was taken for a header.");
    return true;
  }
  // Such as "passage_a" above "passage_b", or "text1" above "face1".
  const bool is_id =
      !std::ranges::all_of(first, absl::ascii_isalpha) &&
      (WithoutDigits(std::string(first)) != first || std::ranges::any_of(rest, NamesTexts));
  const bool stands_out = std::ranges::all_of(rest, IsProse) && !absl::ascii_ispunct(first.back());
  if (one_word && is_table && ((named && !is_id) || (stands_out && rest.size() > 2))) {
    if (first != kTextColumn) importing.Note(Quoted(first), " was taken for a header.");
    return true;
  }
  if (one_word && (named || NamesStimuli(first) || stands_out)) {
    importing.Note("Line ", sheet.line(0), ", ", Quoted(first),
                   ", was read as a stimulus. If it is a header, delete it or use --header yes.");
  }
  return false;
}

bool StartsWithText(const Sheet& sheet, Importing& importing) {
  const std::vector<std::string> first = sheet.RowTexts(0, 0, sheet.extent(0));
  if (sheet.rows() < 2) return false;
  if (BeginsSeries(sheet)) return true;
  bool prose = false;
  for (int column = 0; column < std::ssize(first); ++column) {
    if (NamesTexts(first[column]) || NamesStimuli(first[column])) return false;
    prose |= IsProse(first[column]) && HoldsProse(sheet.ColumnTexts(column, 1));
  }
  if (prose) {
    importing.Note(
        "Line ", sheet.line(0),
        " was read as a stimulus. If it is a header, import the file with --header yes.");
  }
  return prose;
}

absl::Status CheckTextLayout(const Sheet& sheet, const Columned& columns,
                             const Importing& importing) {
  constexpr int kMostTitleRows = 5;
  const bool has_heading =
      importing.request.header() || std::ranges::any_of(columns.names, NamesTexts);
  for (int row = 1; row <= kMostTitleRows && !has_heading; ++row) {
    const std::string_view cell = sheet.at(row, 0);
    if (NamesTexts(cell) && cell.find(' ') == cell.npos &&
        HoldsProse(sheet.ColumnTexts(0, row + 1))) {
      return BadInput(
          "Line ", sheet.line(row), ", ", Quoted(cell),
          ", looks like a header. Delete the lines above it, or import the file with --header no.");
    }
  }
  if (sheet.separator() != ',') return absl::OkStatus();
  if (!importing.request.separator() && MayBeWholeLines(sheet, columns)) {
    return BadInput("The comma in line ", sheet.line(0),
                    " could part two columns, or be within a text. If each line is one text, put "
                    "the line \"text\" above them, with no other heading. Otherwise, import the "
                    "file with --separator comma.");
  }
  if (columns.first_row == 0 || !sheet.HasShortHeader()) return absl::OkStatus();
  // R leaves the header a cell short too, but quotes its texts.
  const bool split =
      CountSpacedCommas(sheet, 1) > CountSpacedCommas(sheet, 0) ||
      (NamesTexts(columns.names.back()) && sheet.Before(1, sheet.width() - 1) != '"');
  if (!split) return absl::OkStatus();
  return BadInput("Line ", sheet.line(1), " has more cells than line ", sheet.line(0),
                  ". Put quotes around a text that holds a comma.");
}

bool TextsLackIds(const Sheet& sheet, const Columned& columns, std::span<const int> used) {
  const auto holds_texts = [&](int column) {
    const std::string& name = columns.names[column];
    // Under a name such as "sentence", numbers are ids.
    return absl::EqualsIgnoreCase(name, kTextColumn) ||
           (NamesTexts(name) &&
            !std::ranges::all_of(sheet.ColumnTexts(column, columns.first_row), IsDigits));
  };
  if (std::ranges::none_of(used, holds_texts)) return false;
  if (used.size() == 1) return true;
  return (holds_texts(used[0]) ||
          HasWord(columns.names[used[0]], "condition cond category class group label type")) &&
         !AreDistinct(sheet.ColumnTexts(used[0], columns.first_row));
}

void KeepTextsAsWritten(const Sheet& sheet, const Columned& columns, std::span<const int> chosen,
                        int id_column, v1::StimulusSet& set) {
  for (int i = 0; i < std::ssize(chosen); ++i) {
    v1::Column& column = *set.mutable_attributes(i);
    if (columns.first_row == 0 && sheet.width() == 1) column.set_name(kTextColumn);
    // Under a name such as "sentence", numbers count the texts.
    if (column.texts().empty() && !absl::EqualsIgnoreCase(column.name(), kTextColumn)) continue;
    std::vector<std::string> texts = sheet.ColumnTexts(chosen[i], columns.first_row);
    if (!NamesTexts(column.name())) {
      if (!HoldsProse(texts)) continue;
      std::ranges::replace_if(texts, IsMissing, "");
    }
    SetTexts(texts, column);
  }
  if (id_column == kNoColumn) return;
  const std::vector<std::string> texts = sheet.ColumnTexts(id_column, columns.first_row);
  const std::string& heading = columns.names[id_column];
  const bool named = NamesTexts(heading) && !std::ranges::all_of(texts, IsDigits);
  const bool altered = chosen.empty() && !std::ranges::equal(texts, set.ids()) &&
                       2 * std::ranges::count_if(texts, IsImageName) <= std::ssize(texts);
  if ((!named && !altered) || FindColumn(set.attributes(), heading)) return;
  v1::Column& column = *set.add_attributes();
  column.set_name(named ? heading : kTextColumn);
  SetTexts(texts, column);
}

}  // namespace likeness::store
