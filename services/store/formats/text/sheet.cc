#include "services/store/formats/text/sheet.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/data/names.h"
#include "common/data/table.h"
#include "common/data/text_columns.h"
#include "common/errors/wording.h"
#include "services/store/formats/files.h"
#include "services/store/formats/text/decoding.h"
#include "services/store/formats/text/summary_rows.h"
#include "services/store/formats/text/workbook.h"

namespace likeness::store {
namespace {

constexpr int kMostTitleRows = 20;
constexpr char kSeparators[] = {0, ',', ';', '\t', kSpaces};  // By v1::Separator.

absl::Status CheckRoomForCells(const std::string& text, Context& context) {
  // A cell costs its place and its value; a row, its own record.
  int64_t cells = 1, lines = 1;
  // Blocks of a fixed size, with counts of one byte, are vectorised.
  constexpr size_t kBlock = 128;
  const auto count = [&](const char* block, size_t size) {
    uint8_t separators = 0, ends = 0;
    for (size_t i = 0; i < size; ++i) {
      const char c = block[i], next = block[i + 1];
      separators += (c == ',') | (c == ';') | (c == '\t') | ((c == ' ') & (next != ' '));
      ends += (c == '\n') | (c == '\r');
    }
    cells += separators;
    lines += ends;
  };
  size_t done = 0;
  for (; done + kBlock <= text.size(); done += kBlock) count(&text[done], kBlock);
  count(&text[done], text.size() - done);
  if (lines > INT_MAX) return BadInput("It has more than ", INT_MAX, " lines.");
  return context.RequireMemory(text.size() + 16.0 * (cells + lines) + 1.0 * lines * sizeof(CellRow),
                               "Unlike an npy file, which streams, this text");
}

// Blanks the "sep=;" line that Excel honours, and returns its separator.
std::optional<char> TakeSeparatorLine(std::string& text) {
  if (!absl::StartsWithIgnoreCase(text, "sep=") || text.find_first_of("\r\n") != 5) return {};
  const char separator = text[4];
  text.erase(0, 5);
  return separator;
}

// As R writes a list. Otherwise the quotes in a list of lines are its author's, as in dialogue.
bool EveryLineIsQuoted(std::string_view text) {
  for (std::string_view line :
       absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipWhitespace())) {
    line = absl::StripAsciiWhitespace(line);
    if (!line.starts_with('"') || !line.ends_with('"')) return false;
  }
  return true;
}

bool HoldsNumber(const Sheet& sheet, int row, int column) {
  const std::string_view cell = sheet.at(row, column);
  return !cell.empty() && (ParseNumber(cell, '.') || ParseNumber(cell, ','));
}

// A row with gaps, above one that names every column, some of them columns of numbers.
bool NamesGroupsOfColumns(const Sheet& sheet, int row) {
  bool gap = false, numbers = false;
  for (int column = 0; column < sheet.extent(row + 1); ++column) {
    if (sheet.at(row + 1, column).empty() || HoldsNumber(sheet, row + 1, column)) return false;
    gap |= column > 0 && sheet.at(row, column).empty();
    numbers |= HoldsNumber(sheet, row + 2, column) && HoldsNumber(sheet, sheet.rows() - 1, column);
  }
  return gap && numbers;
}

// The header below short rows such as "Date, 2020", which could else be ragged data. Or `row`.
int HeaderBelowDetails(const Sheet& sheet, int row, int usual_extent) {
  int header = row;
  const int end = std::min(kMostTitleRows, sheet.rows() - 1);
  while (header < end && sheet.extent(header) < usual_extent - 1) ++header;
  bool numbers = false;
  for (int column = 0; column < usual_extent; ++column) {
    if (sheet.at(header, column).empty() || HoldsNumber(sheet, header, column)) return row;
    numbers |= HoldsNumber(sheet, sheet.rows() - 1, column);
  }
  return numbers ? header : row;
}

}  // namespace

absl::StatusOr<Sheet> Sheet::Read(const v1::File& file, Importing& importing,
                                  std::optional<char> separator) {
  ASSIGN_OR_RETURN(const FileFormat format, FormatOf(file, importing.context));
  if (format != FileFormat::kText) {
    return BadInput(
        "It holds arrays, not text. Import it as features or RDMs, or give a CSV file.");
  }
  ASSIGN_OR_RETURN(const std::string start, ReadStart(file, importing.context));
  Sheet sheet;
  sheet.is_workbook_ = IsWorkbook(file.path(), start);
  if (sheet.is_workbook_) {
    // Its cells stand apart as surely as tabs would keep them.
    sheet.separator_ = '\t';
    ASSIGN_OR_RETURN(sheet.cells_, ReadWorksheet(file, importing));
  } else {
    ASSIGN_OR_RETURN(std::string text,
                     ReadText(file, importing.request.encoding(), importing.context));
    if (text.starts_with("*** Header Start ***")) {
      return BadInput("It is E-Prime's log of a run. Export its table from E-DataAid, as text.");
    }
    RETURN_IF_ERROR(CheckRoomForCells(text, importing.context));
    const v1::Separator wanted = importing.request.separator();
    const std::optional<char> stated = TakeSeparatorLine(text);
    if (!separator)
      separator = wanted > 0 && wanted < std::ssize(kSeparators) ? kSeparators[wanted] : stated;
    sheet.separator_ =
        separator ? *separator : GuessSeparator(text, !IsOneOf(Extension(file.path()), "csv tsv"));
    const bool quoting =
        separator != kNoSeparator || Extension(file.path()) != "txt" || EveryLineIsQuoted(text);
    ASSIGN_OR_RETURN(sheet.cells_, SplitCells(std::move(text), sheet.separator_, quoting));
  }
  RETURN_IF_ERROR(importing.context.KeepGoing());
  const auto& all = sheet.cells_.rows;
  const auto widest = std::ranges::max_element(all, {}, &CellRow::extent);
  for (const CellRow& row : all) {
    if (row.extent == 0 && (row.cells > 1 || sheet.is_workbook_) && row.cells == widest->cells)
      sheet.empty_lines_.push_back(row.line);
  }
  // pandas writes a missing value in a single column as "".
  std::erase_if(sheet.cells_.rows, [&](const CellRow& row) {
    return row.extent == 0 && (row.cells > 1 || sheet.separator_ != kNoSeparator);
  });
  if (sheet.rows() > 0) sheet.DropPreamble(importing);
  for (const CellRow& row : sheet.cells_.rows) sheet.width_ = std::max(sheet.width_, row.extent);
  if (sheet.width_ == 0) return BadInput("The file has no values.");

  const auto is_whole = [&](const CellRow& row) {
    return IsDigits(sheet.cells_.Text(row.first_cell)) &&
           (row.extent == 1 || IsDigits(sheet.cells_.Text(row.first_cell + 1)));
  };
  const auto is_fraction = [&](const CellRow& row) {
    return row.extent == 1 || sheet.cells_.Text(row.first_cell + 1).size() > 1;
  };
  if (!separator && sheet.separator_ == ',' && sheet.width_ == 2 && sheet.rows() > 2 &&
      std::ranges::all_of(sheet.cells_.rows, is_whole) &&
      std::ranges::any_of(sheet.cells_.rows, is_fraction)) {
    return AtField("separator", BadInput("It could be two columns, or one with decimal commas. Use "
                                         "--separator comma for two, or --separator tab for one."));
  }
  // A list of stimuli holds no numbers.
  if (sheet.width_ > 1 || importing.request.content() != v1::CONTENT_STIMULI) {
    RETURN_IF_ERROR(sheet.ChooseDecimalMark(importing.request.decimal_mark()));
  }
  DropSummary(sheet, importing);
  return sheet;
}

bool Sheet::IsTitle(int row, int usual_extent) const {
  const auto is_number = [&](int r, int c) { return HoldsNumber(*this, r, c); };
  const auto has_number = [&](int r) {
    for (int column = 0; column < extent(r); ++column) {
      if (is_number(r, column)) return true;
    }
    return false;
  };
  if (row + 2 >= rows() || usual_extent < 2 || is_number(row, 0)) return false;
  const int own = extent(row), last = extent(row + 1) - 1;
  // The top of a lower triangle, with its labels.
  if (last == own && extent(row + 2) == own + 2 && is_number(row + 1, last) &&
      (own > 1 ? is_number(row, own - 1) : ParseNumber(at(row + 1, last), '.') != 0)) {
    return false;
  }
  if (NamesGroupsOfColumns(*this, row)) return true;
  if (separator_ == kSpaces && own > usual_extent + 1 && own > extent(row + 1) + 1) return true;
  if (at(row, 0).empty() && own > 2) return false;
  // A row of data may end in empty cells, but then it is followed by its like.
  if (cells(row) > own && cells(row) == cells(row + 1) && has_number(row + 1) &&
      !at(row + 1, 0).empty() && !is_number(row + 1, 0) && !NamesStimuli(at(row + 1, 0)) &&
      !NamesParticipants(at(row + 1, 0))) {
    return false;
  }
  if (own < usual_extent - 1) return true;
  // Just one cell short, it may be R's header, unless a header follows.
  const bool header_follows = !has_number(row + 1) && (own == 1 || has_number(rows() - 1));
  return header_follows && (own < extent(row + 1) || own < usual_extent ||
                            (separator_ == kSpaces && !has_number(row)));
}

void Sheet::DropPreamble(Importing& importing) {
  auto& all = cells_.rows;
  const auto is_comment = [&](const CellRow& row) {
    const std::string_view first = cells_.Text(row.first_cell);
    return first.starts_with("# ") || first.starts_with("##") ||
           (first == "#" && (separator_ == kSpaces || row.extent == 1));
  };
  const int comments = static_cast<int>(std::ranges::find_if_not(all, is_comment) - all.begin());
  std::optional<CellRow> header;
  if (comments > 0 && comments < rows() && ParseNumber(at(comments, extent(comments) - 1), '.')) {
    // numpy.savetxt writes its header as a comment.
    header = all[comments - 1];
    Cell& first = cells_.cells[header->first_cell];
    if (first.size == 1) {
      *header = {header->first_cell + 1, header->line, header->cells - 1, header->extent - 1};
    } else {
      first = {first.offset + uint64_t{2}, first.size - uint64_t{2}};
    }
    if (header->extent != extent(comments) || header->extent < 2) header.reset();
  }
  all.erase(all.begin(), all.begin() + comments);
  if (header) all.insert(all.begin(), *header);
  if (all.empty()) return;

  // Empty columns before the table. Under a header, the first holds row names, if anything.
  const auto starts_empty = [&](const CellRow& row) {
    return row.cells > 1 && cells_.Text(row.first_cell).empty();
  };
  const bool labelled = std::ranges::any_of(RowTexts(0, 0, extent(0)), [](const std::string& cell) {
    return !ParseNumber(cell, '.') && !ParseNumber(cell, ',');
  });
  while ((labelled || all.back().extent == all.front().extent) &&
         std::ranges::all_of(all, starts_empty)) {
    for (CellRow& row : all) row = {row.first_cell + 1, row.line, row.cells - 1, row.extent - 1};
    ++margin_;
  }

  std::vector<int> extents;
  for (int row = rows() / 2; row < std::min(rows(), rows() / 2 + 1000); ++row)
    extents.push_back(extent(row));
  std::ranges::sort(extents);
  const int usual_extent = extents[extents.size() / 2];
  int titles = 0;
  while (titles < kMostTitleRows && IsTitle(titles, usual_extent)) ++titles;
  titles = HeaderBelowDetails(*this, titles, usual_extent);
  if (titles == 0) return;
  importing.Note("What stands before line ", line(titles), " was taken for a title.");
  all.erase(all.begin(), all.begin() + titles);
}

absl::Status Sheet::ChooseDecimalMark(v1::DecimalMark wanted) {
  decimal_mark_ = wanted == v1::DECIMAL_MARK_COMMA ? ',' : '.';
  if (wanted || cells_.text.find(separator_ == ',' ? '"' : ',') == std::string::npos) {
    return absl::OkStatus();
  }
  // Points are the rule. Where cells stand apart by commas, one number with a point settles it.
  bool comma = false;
  std::vector<bool> has_points(width_);
  std::vector<int> first_doubt(width_, -1);
  for (int row = 0; row < rows(); ++row) {
    for (int column = 0; column < extent(row); ++column) {
      const std::string_view cell = at(row, column);
      if (cell.find_first_of(".,") == cell.npos || HasPoint(row, column)) continue;
      const bool by_point = ParseNumber(cell, '.').has_value(),
                 by_comma = ParseNumber(cell, ',').has_value();
      if (by_point && !by_comma) {
        if (separator_ == ',') return absl::OkStatus();
        has_points[column] = true;
      }
      if (!by_comma || NamesTexts(at(0, column))) continue;
      comma |= !by_point;
      if (by_point && first_doubt[column] < 0 && GroupsThousands(cell, ','))
        first_doubt[column] = row;
    }
  }
  const bool point = std::ranges::count(has_points, true) > 0;
  if (comma && !point) {
    decimal_mark_ = ',';
    return absl::OkStatus();
  }
  // Amid signs of decimal commas, another column's "1.2" may be an item, a date or a version.
  if (point && !comma && separator_ != ';') return absl::OkStatus();
  for (int column = 0; column < width_; ++column) {
    const int row = first_doubt[column];
    if (row < 0 || has_points[column]) continue;
    return AtField("decimal_mark",
                   BadInput("In line ", line(row), ", the comma of ", Quoted(at(row, column)),
                            " could mark decimals or thousands. Use --decimal-mark comma or "
                            "--decimal-mark point."));
  }
  return absl::OkStatus();
}

std::string Sheet::Text(int row, int column) const {
  return std::string(is_workbook_ ? at(row, column) : TextOfCsvCell(at(row, column)));
}

std::vector<std::string> Sheet::RowTexts(int row, int first_column, int end_column) const {
  std::vector<std::string> texts;
  for (int column = first_column; column < end_column; ++column) texts.push_back(Text(row, column));
  return texts;
}

std::vector<std::string> Sheet::ColumnTexts(int column, int first_row) const {
  std::vector<std::string> texts;
  for (int row = first_row; row < rows(); ++row) texts.push_back(Text(row, column));
  return texts;
}

bool Sheet::IsLabel(int row, int column) const {
  return IsDigitsOfAnId(at(row, column)) || !Number(row, column);
}

bool Sheet::IsWhole(int row, int column) const {
  const double number = Number(row, column).value_or(NAN);
  return std::isfinite(number) && number == std::floor(number);
}

absl::Status Sheet::NotANumber(int row, int column) const {
  return BadInput("In line ", line(row), ", column ", column + 1, ", ", Quoted(at(row, column)),
                  " is not a number. Correct it, or write NaN for a missing value.");
}

bool Sheet::HasShortHeader() const {
  return rows() > 1 && !at(0, 0).empty() && extent(0) == width_ - 1 && cells(0) == cells(1) - 1 &&
         cells(1) == cells(rows() - 1) && AreDistinct(ColumnTexts(0, 1));
}

bool Sheet::RowsAreEqual(int a, int b) const {
  if (extent(a) != extent(b)) return false;
  for (int column = 0; column < extent(a); ++column) {
    if (at(a, column) != at(b, column)) return false;
  }
  return true;
}

void Sheet::DropRows(const std::vector<int>& dropped) {
  for (const int row : dropped) cells_.rows[row].line = 0;
  std::erase_if(cells_.rows, [](const CellRow& row) { return row.line == 0; });
}

int64_t Sheet::bytes() const {
  return cells_.text.size() + cells_.cells.size() * sizeof(Cell) + rows() * sizeof(CellRow);
}

absl::StatusOr<Columned> NameColumns(const Sheet& sheet, bool has_header) {
  const bool short_header = has_header && sheet.HasShortHeader();
  const int expected = sheet.cells(0) + short_header;
  const int needed = std::min(expected, sheet.width());
  for (int row = 1; row < sheet.rows(); ++row) {
    if (sheet.cells(row) >= needed && sheet.extent(row) <= expected) continue;
    return BadInput("Line ", sheet.line(row), " has ", sheet.cells(row), " cells, but line ",
                    sheet.line(0), " has ", sheet.cells(0), ". ",
                    sheet.cells(row) < needed
                        ? "Is the file cut short? Give each row all its cells."
                        : "Put quotes around a cell that holds the separator.");
  }
  Columned columns = {has_header, std::vector<std::string>(short_header)};
  for (int column = 0; column < sheet.width() - short_header; ++column) {
    std::string name = has_header ? sheet.Text(0, column) : "";
    if (name.starts_with("Unnamed: ")) name.clear();  // What pandas calls an unnamed column.
    columns.names.push_back(std::move(name));
  }
  return columns;
}

absl::StatusOr<int> ColumnNamed(const Columned& columns, std::string_view name) {
  const std::vector<std::string>& names = columns.names;
  auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    found =
        std::ranges::find_if(names, [&](auto& each) { return absl::EqualsIgnoreCase(each, name); });
  }
  if (found != names.end()) return found - names.begin();
  if (int number; absl::SimpleAtoi(name, &number) && number >= 1 && number <= std::ssize(names)) {
    return number - 1;
  }
  return BadInput("It has no column ", Quoted(name), ".", DidYouMean(name, names),
                  columns.first_row > 0 ? " Its columns are " + QuotedList(names) + "."
                                        : " It has no header, so give a number from 1.");
}

absl::StatusOr<bool> HasHeaderOverNumbers(const Sheet& sheet, Importing& importing) {
  if (importing.request.header()) return importing.request.header() == v1::HEADER_YES;
  const int last = sheet.rows() - 1;
  if (sheet.width() == 1) return !sheet.Number(0, 0);
  int labels = 0, numbers = 0, whole = 0, whole_below = 0;
  for (int column = 1; column < sheet.extent(0); ++column) {
    if (sheet.IsLabel(last, column) && last > 0) continue;
    const bool label = sheet.IsLabel(0, column);
    labels += label;
    numbers += !label;
    whole += !label && IsDigits(sheet.at(0, column));
    whole_below += IsDigits(sheet.at(1, column));
  }
  const std::string_view corner = sheet.at(0, 0);
  const bool corner_stands_out = corner.empty() || (sheet.IsLabel(0, 0) && !sheet.IsLabel(last, 0));
  // One text among numbers is a typing error, not a header.
  if (labels > 0)
    return labels >= numbers || (sheet.IsLabel(0, 0) && whole == numbers) || corner.empty();
  if (last == 0) return false;
  if (sheet.HasShortHeader() || IsOneOf(corner, "id stimulus stimuli participant subject") ||
      (corner_stands_out &&
       (NamesStimuli(corner) ||
        (whole == numbers && AreDistinct(sheet.RowTexts(0, 1, sheet.extent(0))))))) {
    return true;
  }
  // pandas numbers the columns from 0.
  const std::vector<std::string> first = sheet.RowTexts(0, sheet.IsLabel(0, 0), sheet.extent(0));
  if (first.size() < 2 || !(CountFrom(first, 0) || (first.size() > 3 && CountFrom(first, 1))))
    return false;
  if (whole_below == 0) {
    importing.Note("Line ", sheet.line(0),
                   " only numbers the columns, and was taken for a header.");
    return true;
  }
  // Beside an id, or in a tiny matrix, a short count is more likely chance.
  if (first.size() < 5 && (sheet.IsLabel(0, 0) || sheet.rows() < 3)) return false;
  return AtField("header",
                 BadInput("Line ", sheet.line(0), " counts from ", first[0],
                          ", and could be a header or values. Use --header yes or --header no."));
}

absl::StatusOr<std::vector<double>> ReadNumbers(const Sheet& sheet, int first_row,
                                                const std::vector<int>& columns, Context& context) {
  const int64_t rows = sheet.rows() - first_row, width = std::ssize(columns);
  RETURN_IF_ERROR(context.RequireMemory(1.0 * rows * width * sizeof(double), "Its matrix"));
  std::vector<double> values(rows * width);
  const int64_t step = 1 + 20000 / std::max<int64_t>(width, 1);
  RETURN_IF_ERROR(context.ParallelFor((rows + step - 1) / step, [&](int64_t block, int) {
    for (int64_t row = block * step; row < std::min(rows, (block + 1) * step); ++row) {
      for (int64_t i = 0; i < width; ++i) {
        const std::optional<double> value = sheet.Number(first_row + row, columns[i]);
        if (!value && sheet.at(first_row + row, columns[i]) != "-")
          return sheet.NotANumber(first_row + row, columns[i]);
        values[row * width + i] = value.value_or(NAN);
      }
    }
    return absl::OkStatus();
  }));
  return values;
}

}  // namespace likeness::store
