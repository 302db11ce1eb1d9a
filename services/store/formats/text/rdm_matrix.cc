// RDMs whose text is a matrix: square, a triangle, or lists of pairs.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "common/data/array.h"
#include "common/data/names.h"
#include "common/errors/wording.h"
#include "services/store/formats/labels.h"
#include "services/store/formats/rdm_layout.h"
#include "services/store/formats/text/pair_names.h"
#include "services/store/formats/text/rdm_tables.h"

namespace likeness::store {
namespace {

using Labels = std::vector<std::string>;

// The sheet's numbers, within its labels.
struct Matrix {
  double at(int64_t row, int64_t column) const { return values[row * columns + column]; }

  int first_row = 0, first_column = 0;
  int rows = 0, columns = 0;
  Labels row_labels, column_labels;
  std::optional<int> numbered_from;  // If its only labels were default ones, in order.
  std::vector<double> values;
};

bool AreDistinctDigits(const Labels& texts) {
  return std::ranges::all_of(texts, IsDigits) && AreDistinct(texts);
}

bool SameSet(const Labels& a, const Labels& b) {
  return a.size() == b.size() && Lacking(a, b).empty() && Lacking(b, a).empty();
}

absl::StatusOr<bool> HasHeader(const Sheet& sheet, Importing& importing) {
  if (importing.request.header()) return importing.request.header() == v1::HEADER_YES;
  const Labels top = sheet.RowTexts(0, 0, sheet.extent(0));
  if (sheet.width() == 1 && sheet.at(0, 0) == "0" && sheet.rows() > 3) {
    return StimuliForPairs(sheet.rows() - 1) > 0;  // pandas' name for a lone column.
  }
  if (sheet.width() > 1 && sheet.rows() == sheet.width() + 1 && sheet.extent(0) == sheet.width() &&
      AreDistinctDigits(top)) {
    return true;
  }
  const Labels rest(top.begin() + !top.empty(), top.end());
  const auto is_label = [&](const std::string& cell) {
    return !ParseNumber(cell, '.') && !ParseNumber(cell, ',');
  };
  // pandas numbers the columns of a frame in which only the rows were named.
  if (sheet.rows() == sheet.width() && rest.size() > 1 && sheet.IsLabel(1, 0) &&
      CountFrom(rest, 0) && (top[0].empty() || rest.size() > 3)) {
    return true;
  }
  if (sheet.rows() != sheet.width() || sheet.rows() < 3 || std::ranges::any_of(top, is_label)) {
    // An upper triangle starts with an empty cell too, but has one below it.
    if (top.size() > 1 && top[0].empty() && sheet.at(1, 0).empty()) return false;
    return HasHeaderOverNumbers(sheet, importing);
  }
  // Such a frame may have codes for names.
  if (top[0].empty() && CountFrom(rest, 0) && !IsMissing(sheet.at(1, 0)) &&
      !IsMissing(sheet.at(1, 1)))
    return true;
  // All numbers, and square. The first row and column of a symmetric matrix agree just as labels
  // do.
  if (!SameSet(rest, sheet.ColumnTexts(0, 1)) || !AreDistinct(rest)) return false;
  const bool counts = CountFrom(rest, 0) || CountFrom(rest, 1);
  if (!IsMissing(top[0]))
    return counts && top[0] == "0" && !IsDigits(sheet.at(1, 2)) && rest.size() > 3;
  const bool has_diagonal = !IsMissing(sheet.at(1, 1));
  if (sheet.IsLabel(0, 1) || (counts && (has_diagonal || rest.size() > 3))) return true;
  if (!AreDistinctDigits(rest)) {
    if (!has_diagonal || !top[0].empty()) return false;
  } else if (!IsDigits(sheet.at(1, 2)) && !IsDigits(sheet.at(2, 1))) {
    return true;
  }
  return AtField("header", BadInput("Line ", sheet.line(0),
                                    " could hold ids or dissimilarities. "
                                    "Use --header yes or --header no."));
}

bool HasRowLabels(const Sheet& sheet, bool has_header, Importing& importing) {
  if (!importing.request.id_column().empty()) return importing.request.id_column() != "none";
  if (sheet.width() < 2) return false;
  const int rows = sheet.rows() - has_header;
  int labels = 0;
  for (int row = has_header; row < sheet.rows(); ++row) labels += sheet.IsLabel(row, 0);
  const Labels first = sheet.ColumnTexts(0, has_header);
  if (2 * labels > rows) return true;
  if (!AreDistinct(first)) return false;
  const bool one_wider = sheet.width() == rows + 1 && AreDistinctDigits(first);
  if (has_header) {
    const std::string_view corner = sheet.at(0, 0);
    return one_wider || corner.empty() || corner.starts_with("Unnamed: ") ||
           sheet.HasShortHeader() || SameSet(first, sheet.RowTexts(0, 1, sheet.extent(0))) ||
           (AreDistinctDigits(first) && (NamesStimuli(corner) || NamesParticipants(corner)));
  }
  for (int row = 1; row < rows && one_wider; ++row) {
    if (sheet.Number(row, row + 1) != sheet.Number(0, 1) && !IsMissing(sheet.at(row, row + 1)))
      return false;
  }
  return one_wider && rows > 2;
}

// What R makes of a column's name: "01" becomes "X01", and "a b" "a.b". Case may differ.
bool IsRSpellingOf(std::string_view column, std::string_view row) {
  if (column.size() == row.size() + 1) absl::ConsumePrefix(&column, "X");
  return std::ranges::equal(column, row, [](char a, char b) {
    return absl::ascii_tolower(a) == absl::ascii_tolower(b) ||
           (a == '.' && !absl::ascii_isalnum(b));
  });
}

// Drops the numbers that R and pandas put where there are no labels.
void DropDefaultLabels(Matrix& matrix, bool has_corner_name) {
  Labels &rows = matrix.row_labels, &columns = matrix.column_labels;
  if (!SameSet(rows, columns) && std::ranges::equal(columns, rows, IsRSpellingOf)) columns = rows;
  const bool from_r = CountFrom(columns, 1, "V") || CountFrom(columns, 1, "X");
  const bool rows_count = CountFrom(rows, 0) || CountFrom(rows, 1);
  const Labels numbers = rows.empty() ? columns : rows;
  if (SameSet(rows, columns)) {
    if (CountFrom(rows, 0) && CountFrom(columns, 0) && !has_corner_name) rows = columns = {};
  } else if (from_r ||
             (CountFrom(columns, 0) && (rows.empty() || Lacking(rows, columns).size() > 1 ||
                                        matrix.rows != matrix.columns))) {
    columns.clear();
    if (rows_count && !has_corner_name) rows.clear();
  } else if (rows_count && !columns.empty() && !has_corner_name &&
             Lacking(rows, columns).size() == rows.size()) {
    rows.clear();
  }
  if (rows.empty() && columns.empty() && (CountFrom(numbers, 0) || CountFrom(numbers, 1))) {
    matrix.numbered_from = numbers[0] == "1";
  }
}

// pandas writes its own index before a column of labels.
bool HasIndexBeforeLabels(const Sheet& sheet) {
  return sheet.width() == sheet.rows() + 1 && sheet.at(0, 0).empty() &&
         AreDistinctDigits(sheet.ColumnTexts(0, 1)) &&
         SameSet(sheet.ColumnTexts(1, 1), sheet.RowTexts(0, 2, sheet.width()));
}

absl::StatusOr<Matrix> ReadMatrix(const Sheet& sheet, Importing& importing) {
  Matrix matrix;
  ASSIGN_OR_RETURN(matrix.first_row, HasHeader(sheet, importing));
  matrix.first_column = HasRowLabels(sheet, matrix.first_row, importing);
  const int index_columns = matrix.first_row && matrix.first_column && HasIndexBeforeLabels(sheet);
  matrix.rows = sheet.rows() - matrix.first_row;
  if (matrix.first_column) matrix.row_labels = sheet.ColumnTexts(index_columns, matrix.first_row);
  matrix.first_column += index_columns;
  int corner = 0;
  if (matrix.first_row) {
    // A header over row labels has a cell for their column, unless R or a space-separated file left
    // it out.
    const bool starts_with_label = std::ranges::count(matrix.row_labels, sheet.Text(0, 0)) > 0 &&
                                   sheet.extent(0) < sheet.width();
    corner = matrix.first_column && !sheet.HasShortHeader() && !starts_with_label &&
             !(sheet.separator() == kSpaces && sheet.extent(0) < sheet.width());
    matrix.column_labels = sheet.RowTexts(0, corner + index_columns, sheet.extent(0));
  }
  matrix.columns = sheet.width() - matrix.first_column;
  if (matrix.rows == 0 || matrix.columns == 0) return BadInput("It has labels, but no values.");
  if (matrix.first_row && std::ssize(matrix.column_labels) != matrix.columns) {
    return BadInput("Line ", sheet.line(0), " names ", matrix.column_labels.size(),
                    " columns, but there are ", matrix.columns, " of values.");
  }
  std::vector<int> columns(matrix.columns);
  std::iota(columns.begin(), columns.end(), matrix.first_column);
  ASSIGN_OR_RETURN(matrix.values, ReadNumbers(sheet, matrix.first_row, columns, importing.context));
  DropDefaultLabels(matrix, index_columns || (corner && !sheet.at(0, 0).empty() &&
                                              !sheet.at(0, 0).starts_with("Unnamed: ")));
  return matrix;
}

LabelledTensor Square(std::vector<double> values, int64_t stimuli, Labels ids) {
  for (std::string& id : ids) id = StimulusId(id);
  return {TensorOf(std::move(values), {stimuli, stimuli}), {MakePairDimension(stimuli, ids)}};
}

// Rows that grow or shrink by one cell each, with or without the diagonal.
std::optional<LabelledTensor> ReadTriangle(const Sheet& sheet, const Matrix& matrix,
                                           Importing& importing) {
  const int rows = matrix.rows;
  bool lower = rows > 1, upper = rows > 1, constant_edge = true;
  std::vector<int> starts;
  for (int row = 0; row < rows; ++row) {
    const int end = sheet.extent(matrix.first_row + row) - matrix.first_column;
    int start = 0;
    while (start < end && sheet.at(matrix.first_row + row, matrix.first_column + start).empty())
      ++start;
    lower &= end == row + 1;
    upper &= end - start == rows - row;
    starts.push_back(start);
  }
  if (!lower && !upper) return std::nullopt;
  const auto edge = [&](int row) { return matrix.at(row, lower ? row : starts[row]); };
  for (int row = 0; row < rows; ++row) {
    constant_edge &= !(std::abs(edge(row) - edge(0)) > 1e-6);
  }
  Labels ids = matrix.column_labels.empty() ? matrix.row_labels : matrix.column_labels;
  if (!matrix.row_labels.empty() && !matrix.column_labels.empty()) {
    // As R prints a dist, the rows lack the first stimulus and the columns the last.
    ids = lower ? matrix.column_labels : matrix.row_labels;
    const Labels& other = lower ? matrix.row_labels : matrix.column_labels;
    if (std::ssize(ids) != rows || std::ssize(other) != rows ||
        !std::equal(ids.begin() + 1, ids.end(), other.begin())) {
      if (lower || matrix.row_labels != matrix.column_labels) return std::nullopt;
    } else {
      ids.push_back(other.back());
    }
  }
  const bool diagonal =
      ids.empty() ? constant_edge || importing.request.ignore_diagonal() : std::ssize(ids) == rows;
  const int64_t stimuli = rows + !diagonal;
  if (!ids.empty() && std::ssize(ids) != stimuli) return std::nullopt;
  if (!diagonal)
    importing.Note("It was read as a triangle of ", stimuli, " stimuli without its diagonal.");
  std::vector<double> square(stimuli * stimuli, NAN);
  for (int row = 0; row < rows; ++row) {
    const int count = lower ? row + 1 : rows - row;
    std::copy_n(&matrix.values[int64_t{row} * matrix.columns + (lower ? 0 : starts[row])], count,
                &square[lower ? (row + !diagonal) * stimuli : row * stimuli + row + !diagonal]);
  }
  return Square(std::move(square), stimuli, std::move(ids));
}

// Columns may come in another order than rows.
absl::StatusOr<LabelledTensor> JoinRowsToColumns(Matrix matrix, Importing& importing) {
  for (Labels* labels : {&matrix.row_labels, &matrix.column_labels}) {
    for (std::string& label : *labels) label = StimulusId(label);
  }
  const Labels &rows = matrix.row_labels, &columns = matrix.column_labels;
  if (rows == columns || (importing.request.ignore_ids() && matrix.rows == matrix.columns &&
                          !SameSet(rows, columns))) {
    return Square(std::move(matrix.values), matrix.rows, rows);
  }
  if (!SameSet(rows, columns) || !AreDistinct(rows)) {
    const Labels only_rows = Lacking(rows, columns), only_columns = Lacking(columns, rows);
    return BadInput(
        "Its ", matrix.rows, " rows and ", matrix.columns,
        " columns must name the same stimuli, each once.",
        only_rows.empty() ? "" : " Only the rows have " + QuotedList(only_rows) + ".",
        only_columns.empty() ? "" : " Only the columns have " + QuotedList(only_columns) + ".");
  }
  const std::vector<int> order = IndicesOf(rows, columns);
  std::vector<double> square;
  square.reserve(matrix.values.size());
  for (int row = 0; row < matrix.rows; ++row) {
    for (const int column : order) square.push_back(matrix.at(row, column));
  }
  return Square(std::move(square), matrix.rows, rows);
}

// Only a lower triangle may have short rows.
absl::Status CheckRowLengths(const Sheet& sheet, const Matrix& matrix) {
  bool lower = true;
  for (int row = 0; row < matrix.rows; ++row) {
    const int cells = sheet.cells(matrix.first_row + row) - matrix.first_column;
    lower &= cells == row || cells == row + 1;
  }
  for (int row = matrix.first_row; row < sheet.rows() && !lower; ++row) {
    if (sheet.cells(row) >= sheet.width()) continue;
    int widest = 0;
    while (sheet.extent(widest) < sheet.width()) ++widest;
    return BadInput("Line ", sheet.line(row), " has ", sheet.cells(row), " cells, but line ",
                    sheet.line(widest), " has ", sheet.width(),
                    ". Is the file cut short? Give each row all its cells.");
  }
  return absl::OkStatus();
}

// A row or column of empty cells is usually padding. Where nothing labels it, it may be a missing
// pair or stimulus, and the shape tells which.
absl::Status RestoreEmptyCells(const Sheet& sheet, Matrix& matrix, Importing& importing) {
  const int rows = matrix.rows, columns = matrix.columns;
  std::vector<int64_t> lines;
  for (const int64_t line : sheet.empty_lines()) {
    if (!matrix.first_column && (!matrix.first_row || line > sheet.line(0))) lines.push_back(line);
  }
  int before = matrix.first_row || matrix.first_column ? 0 : sheet.margin();
  int all_rows = rows + std::ssize(lines);
  int all_columns = matrix.first_row ? columns : before + sheet.cells(0) - matrix.first_column;
  if (all_rows == rows && all_columns <= columns) return absl::OkStatus();
  if (rows == columns) {
    const int expected = importing.expected_stimuli().ids_size();
    if (all_rows != all_columns || expected == rows) return absl::OkStatus();
    if (expected != all_rows) {
      return BadInput(
          "It has ", all_rows, " stimuli with its empty rows and columns, and ", rows,
          " without. Write NaN for a missing pair, remove the empty cells, or give --stimuli.");
    }
  }
  if (all_rows == columns) all_columns = columns;
  if (all_rows != all_columns) {
    (rows > columns ? all_columns : all_rows) = std::min(rows, columns);
    const int pairs = std::max(rows, columns), all_pairs = std::max(all_rows, all_columns);
    if (all_pairs == pairs || StimuliForPairs(all_pairs) < 2) return absl::OkStatus();
    if (StimuliForPairs(pairs) >= 2) {
      return BadInput("It lists ", all_pairs, " pairs with its empty cells, and ", pairs,
                      " without. Write NaN for a missing pair, or remove the empty cells.");
    }
  }
  if (all_columns < before + columns) before = 0;
  if (all_columns < columns) return absl::OkStatus();
  if (all_rows == rows) lines.clear();
  RETURN_IF_ERROR(
      importing.context.RequireMemory(1.0 * all_rows * all_columns * sizeof(double), "Its matrix"));
  std::vector<double> values(int64_t{all_rows} * all_columns, NAN);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t above =
        std::ranges::lower_bound(lines, sheet.line(matrix.first_row + row)) - lines.begin();
    std::copy_n(&matrix.values[row * columns], columns,
                &values[(row + above) * all_columns + before]);
  }
  matrix.values = std::move(values);
  matrix.rows = all_rows;
  matrix.columns = all_columns;
  return absl::OkStatus();
}

absl::StatusOr<LabelledTensor> ArrangeMatrix(const Sheet& sheet, Matrix matrix,
                                             Importing& importing) {
  std::optional<LabelledTensor> rdms;
  const v1::RdmLayout layout = importing.request.layout();
  const bool may_be_square = !layout || layout == v1::RDM_LAYOUT_SQUARE;
  if (may_be_square && (rdms = ReadTriangle(sheet, matrix, importing))) return *std::move(rdms);
  RETURN_IF_ERROR(CheckRowLengths(sheet, matrix));
  // A labelled lower triangle without its diagonal has nothing in its last column.
  if (may_be_square && matrix.column_labels.empty() && matrix.rows == matrix.columns + 1 &&
      !matrix.row_labels.empty() && sheet.extent(matrix.first_row) == 1) {
    std::vector<double> square(int64_t{matrix.rows} * matrix.rows, NAN);
    for (int64_t row = 0; row < matrix.rows; ++row) {
      std::copy_n(&matrix.values[row * matrix.columns], matrix.columns, &square[row * matrix.rows]);
    }
    return Square(std::move(square), matrix.rows, matrix.row_labels);
  }
  if (may_be_square && !matrix.row_labels.empty() && !matrix.column_labels.empty() &&
      matrix.columns > 1 &&
      (matrix.rows == matrix.columns ||
       2 * Lacking(matrix.row_labels, matrix.column_labels).size() < matrix.row_labels.size())) {
    return JoinRowsToColumns(std::move(matrix), importing);
  }
  RETURN_IF_ERROR(RestoreEmptyCells(sheet, matrix, importing));
  ASSIGN_OR_RETURN(
      rdms,
      ArrangeRdms(TensorOf(std::move(matrix.values), {matrix.rows, matrix.columns}), 0, importing));
  v1::Dimension& outer = rdms->dimensions[0];
  if (rdms->tensor.rank() > std::ssize(rdms->dimensions)) {
    for (const std::string& label :
         matrix.row_labels.empty() ? matrix.column_labels : matrix.row_labels) {
      outer.add_labels(StimulusId(label));
    }
    return *std::move(rdms);
  }
  const bool pairs_across =
      rdms->dimensions.size() > 1 ? rdms->tensor.IsRowMajor() : matrix.rows == 1;
  const Labels& names = pairs_across ? matrix.row_labels : matrix.column_labels;
  if (rdms->dimensions.size() > 1) outer.mutable_labels()->Add(names.begin(), names.end());
  RETURN_IF_ERROR(LabelByPairNames(pairs_across ? matrix.column_labels : matrix.row_labels,
                                   rdms->dimensions.back()));
  return *std::move(rdms);
}

}  // namespace

absl::StatusOr<LabelledTensor> ReadRdmTable(const v1::File& file, Importing& importing) {
  ASSIGN_OR_RETURN(const Sheet sheet, Sheet::Read(file, importing));
  ASSIGN_OR_RETURN(std::optional<LabelledTensor> long_rdms, ReadLongRdms(sheet, importing));
  if (long_rdms) return *std::move(long_rdms);

  ASSIGN_OR_RETURN(Matrix matrix, ReadMatrix(sheet, importing));
  std::string name;
  if (matrix.first_row && (matrix.first_column || matrix.columns == 1)) {
    name = sheet.Text(0, matrix.columns == 1 ? sheet.extent(0) - 1 : 0);
  }
  const std::optional<int> numbered_from = matrix.numbered_from;
  ASSIGN_OR_RETURN(LabelledTensor rdms, ArrangeMatrix(sheet, std::move(matrix), importing));
  rdms.name = std::move(name);
  if (numbered_from && rdms.tensor.rank() > std::ssize(rdms.dimensions)) {
    KeepRowNumbers(*numbered_from, rdms.dimensions.back());
  }
  return rdms;
}

}  // namespace likeness::store
