#include "services/store/formats/eeg/map_table.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "common/data/array.h"
#include "common/data/names.h"
#include "common/eeg/layout.h"
#include "common/errors/wording.h"
#include "services/store/formats/eeg/plain_arrays.h"
#include "services/store/formats/labels.h"
#include "services/store/formats/text/columns.h"

namespace likeness::store {
namespace {

using Texts = std::vector<std::string>;

// Of cells such as "0.1", "0,1" or "100 ms".
std::vector<double> TimesIn(const Texts& cells) {
  std::vector<double> times;
  for (const std::string& text : cells) {
    std::string_view cell = text;
    const double scale = absl::ConsumeSuffix(&cell, "ms") ? 1e-3 : 1;
    cell = absl::StripAsciiWhitespace(absl::StripSuffix(cell, "s"));
    times.push_back(scale *
                    ParseNumber(cell, absl::StrContains(cell, '.') ? '.' : ',').value_or(NAN));
  }
  return times;
}

std::optional<v1::Timing> TimingOfCells(const Texts& cells) { return TimingOf(TimesIn(cells)); }

// Clusters are made of neighbours, so times that were sorted as text must not pass.
absl::Status CheckTimeOrder(const Texts& cells) {
  const std::vector<double> times = TimesIn(cells);
  if (std::ranges::any_of(times, [](double time) { return std::isnan(time); }))
    return absl::OkStatus();
  const size_t late = std::ranges::is_sorted_until(times) - times.begin();
  if (late == times.size()) return absl::OkStatus();
  return BadInput(
      "Its times are out of order: ", Quoted(cells[late]), " comes after ", Quoted(cells[late - 1]),
      ". Sort them as numbers or, if they are participants, head the column of times \"time\".");
}

v1::Dimension TimesOf(std::string_view name, const Texts& cells, Importing& importing) {
  v1::Dimension time = eeg::MakeTimeDimension(name, std::ssize(cells), 0, 0);
  const std::optional<v1::Timing> timing = TimingOfCells(cells);
  if (timing) *time.mutable_timing() = *timing;
  if (eeg::HasSeconds(time) && !importing.request.has_rate()) {
    importing.Note("Its times were read as ", eeg::DescribeTimes(time), ".");
  }
  const auto is_number = [](const std::string& cell) {
    return !IsMissing(cell) && ParseNumber(cell, '.');
  };
  if (!timing && cells.size() > 1 && std::ranges::any_of(cells, is_number)) {
    importing.Note("Its times, ", QuotedList(cells, 4),
                   ", are not numbers that rise evenly, so they were not kept.");
  }
  return time;
}

absl::StatusOr<bool> HasHeader(const Sheet& sheet, Importing& importing) {
  if (importing.request.header()) return importing.request.header() == v1::HEADER_YES;
  if (NamesParticipants(sheet.at(0, 0)) || IsOneOf(sheet.at(0, 0), "time train contrast"))
    return true;
  // pandas and R leave the corner empty.
  if (sheet.at(0, 0).empty() && !sheet.at(1, 0).empty() &&
      TimingOfCells(sheet.RowTexts(0, 1, sheet.width())))
    return true;
  // Times are numbers too, but rise evenly, as no participant's values do.
  const auto rises = [&](int row) { return TimingOfCells(sheet.RowTexts(row, 1, sheet.width())); };
  if (sheet.width() > 4 && sheet.rows() > 1 && rises(0) && !rises(1)) {
    if (!sheet.IsLabel(0, 0)) importing.Note("Line ", sheet.line(0), " was taken for the times.");
    return true;
  }
  return HasHeaderOverNumbers(sheet, importing);
}

bool HoldsIds(const Sheet& sheet, const Columned& columns, int column) {
  const Texts cells = sheet.ColumnTexts(column, columns.first_row);
  const std::string& name = columns.names[column];
  return (columns.first_row > 0 && name.empty()) || NamesParticipants(name) ||
         IsOneOf(name, "id time train contrast") ||
         2 * CountLabels(sheet, columns.first_row, column) > std::ssize(cells) ||
         (cells.size() > 2 && (CountFrom(cells, 0) || CountFrom(cells, 1)));
}

}  // namespace

absl::StatusOr<LabelledTensor> ReadMapTable(const v1::File& file, bool is_alone,
                                            Importing& importing) {
  ASSIGN_OR_RETURN(const Sheet sheet, Sheet::Read(file, importing));
  ASSIGN_OR_RETURN(const bool has_header, HasHeader(sheet, importing));
  ASSIGN_OR_RETURN(const Columned columns, NameColumns(sheet, has_header));
  const int first_row = columns.first_row, rows = sheet.rows() - first_row;
  std::vector<int> values = UsedColumns(sheet, columns), attributes;
  if (rows == 0 || values.empty()) return BadInput("It has a header, but no values.");
  Texts ids, headings;
  std::string corner;
  if (values.size() > 1 && HoldsIds(sheet, columns, values[0])) {
    ids = sheet.ColumnTexts(values[0], first_row);
    corner = absl::AsciiStrToLower(columns.names[values[0]]);
    values.erase(values.begin());
  }
  // Such as a participant's group, or the times of a table with a row for each participant and
  // time.
  while (values.size() > 1 && (CountLabels(sheet, first_row, values[0]) == rows ||
                               IsOneOf(columns.names[values[0]], "group age sex gender time"))) {
    attributes.push_back(values[0]);
    values.erase(values.begin());
  }
  for (const int column : values) headings.push_back(columns.names[column]);
  ASSIGN_OR_RETURN(std::vector<double> numbers,
                   ReadNumbers(sheet, first_row, values, importing.context));
  LabelledTensor maps = {TensorOf(std::move(numbers), {rows, std::ssize(values)})};
  RETURN_IF_ERROR(CheckTimeOrder(corner == eeg::kTimeDimension ? ids : headings));
  if (corner == eeg::kTrainDimension) RETURN_IF_ERROR(CheckTimeOrder(ids));
  const bool is_square = rows > 1 && rows == std::ssize(values) && corner.empty() && has_header;
  if (corner == eeg::kTrainDimension ||
      (is_square && (ids.empty() ? !is_alone : ids == headings))) {
    maps.dimensions = {TimesOf(eeg::kTrainDimension, ids.empty() ? headings : ids, importing),
                       TimesOf(eeg::kTestDimension, headings, importing)};
  } else if (corner == eeg::kTimeDimension) {
    if (!AreDistinct(ids)) return BadInput("Its times repeat. Give each participant a column.");
    maps.tensor.RotateAxes(0, 1);
    if (values.size() > 1) {
      maps.dimensions = {MakeDimension(kParticipantDimension, std::ssize(values), headings)};
    }
    maps.dimensions.push_back(TimesOf(corner, ids, importing));
  } else if (!ids.empty() || (has_header && values.size() > 1 && TimingOfCells(headings))) {
    const std::vector<int> first = IndicesOf(ids, ids);
    for (int row = 0; row < std::ssize(ids); ++row) {
      if (IsOneOf(ids[row], "total sum mean average avg sd sem")) {
        return BadInput("Line ", sheet.line(first_row + row), ", ", Quoted(ids[row]),
                        ", would count as a participant. Delete it.");
      }
      if (first[row] == row) continue;
      return BadInput("Lines ", sheet.line(first_row + first[row]), " and ",
                      sheet.line(first_row + row), " are both of ", Quoted(ids[row]),
                      ". Give each participant one row, with a column for each time. For maps "
                      "with more axes, use npy.");
    }
    const bool contrasts = corner == eeg::kContrastDimension;
    maps.dimensions = {MakeDimension(contrasts ? corner : kParticipantDimension, rows, ids),
                       TimesOf(eeg::kTimeDimension, headings, importing)};
    ASSIGN_OR_RETURN(*maps.dimensions[0].mutable_attributes(),
                     AttributeColumns(sheet, columns, attributes, importing));
  }
  return maps;
}

}  // namespace likeness::store
