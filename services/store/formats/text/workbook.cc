#include "services/store/formats/text/workbook.h"

#include <utf8_validity.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "common/errors/wording.h"
#include "services/store/formats/arrays/child_parser.h"

namespace likeness::store {
namespace {

absl::StatusOr<const ParsedRecord*> ChooseSheet(const std::vector<ParsedRecord>& sheets,
                                                Importing& importing) {
  const std::string& wanted = importing.request.variable();
  std::vector<std::string> all, visible, hidden;
  const ParsedRecord* chosen = nullptr;
  for (const ParsedRecord& sheet : sheets) {
    // Excel lets no two names differ in case alone.
    if (!wanted.empty() && absl::EqualsIgnoreCase(sheet.name, wanted)) return &sheet;
    all.push_back(sheet.name);
    if (sheet.content.empty()) continue;
    (sheet.header.kind == Record::kSheet ? visible : hidden).push_back(sheet.name);
    if (sheet.header.kind == Record::kSheet) chosen = &sheet;
  }
  if (!wanted.empty()) {
    return BadInput("It has no sheet ", Quoted(wanted), ".", DidYouMean(wanted, all),
                    " Its sheets are ", QuotedList(all, 20), ".");
  }
  if (visible.empty() && hidden.empty()) return BadInput("The file has no values.");
  if (visible.size() != 1) {
    return BadInput("It has values in ", visible.empty() ? "the hidden " : "the sheets ",
                    QuotedList(visible.empty() ? hidden : visible, 20),
                    ". Choose one with FILE:SHEET or --variable.");
  }
  if (!hidden.empty()) importing.Note("Hidden sheets were left out: ", QuotedList(hidden), ".");
  return chosen;
}

template <typename Visit>
absl::Status EachCell(std::string_view content, Visit visit) {
  while (!content.empty()) {
    const auto cell = Take<SheetCell>(content);
    RETURN_IF_ERROR(visit(cell, TakeBytes(content, cell.text_bytes)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Cells> ReadWorksheet(const v1::File& file, Importing& importing) {
  ASSIGN_OR_RETURN(const ParsedFile parsed,
                   ParseInChild("xlsx", BytesOf(file, importing.context), importing.context));
  const absl::StatusOr<const ParsedRecord*> chosen = ChooseSheet(parsed.records, importing);
  RETURN_IF_ERROR(AtField("variable", chosen.status()));
  const std::string_view content = (*chosen)->content;
  int64_t rows = 0;
  int width = 0;
  RETURN_IF_ERROR(EachCell(content, [&](const SheetCell& cell, std::string_view text) {
    if (!utf8_range::IsStructurallyValid(text)) {
      return BadInput("The workbook is damaged (a cell is not UTF-8). Copy or save it again.");
    }
    rows = std::max(rows, int64_t{cell.row} + 1);
    width = std::max(width, cell.column + 1);
    if (cell.kind != SheetCell::kUncalculated) return absl::OkStatus();
    return BadInput("In line ", cell.row + 1, ", column ", cell.column + 1,
                    ", a formula was never calculated. Open the file in a spreadsheet program, "
                    "recalculate it and save it.");
  }));
  RETURN_IF_ERROR(importing.context.RequireMemory(
      2.0 * content.size() + rows * (16.0 * width + sizeof(CellRow)),
      absl::StrCat("A sheet with values as far as row ", rows, " and column ", width)));

  Cells cells;
  cells.cells.resize(rows * width);
  for (int64_t row = 0; row < rows; ++row) cells.rows.push_back({row * width, row + 1, width, 0});
  RETURN_IF_ERROR(EachCell(content, [&](const SheetCell& cell, std::string_view text) {
    CellRow& row = cells.rows[cell.row];
    cells.cells[row.first_cell + cell.column] = {cells.text.size(), text.size(),
                                                 cell.kind == SheetCell::kNumber};
    cells.text += text;
    row.extent = std::max(row.extent, cell.column + 1);
    return absl::OkStatus();
  }));
  return cells;
}

}  // namespace likeness::store
