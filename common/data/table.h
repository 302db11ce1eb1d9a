// Tables, their columns, and their form as CSV.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "likeness/v1/data.pb.h"

namespace likeness {

using Columns = google::protobuf::RepeatedPtrField<v1::Column>;

inline std::vector<std::string> ToVector(
    const google::protobuf::RepeatedPtrField<std::string>& texts) {
  return {texts.begin(), texts.end()};
}

int RowCount(const v1::Column& column);
int RowCount(const v1::Table& table);
// Null if there is none of that name.
const v1::Column* FindColumn(const Columns& columns, std::string_view name);

// The shortest text that reads back as the same double; empty for NaN.
std::string FormatNumber(double value);
std::string CellText(const v1::Column& column, int row);

// A text as a CSV cell: quoted if need be, and behind an apostrophe if a spreadsheet would take it
// for a formula. TextOfCsvCell, given the unquoted cell, takes that apostrophe away.
std::string CsvCell(std::string_view text, char separator);
std::string_view TextOfCsvCell(std::string_view cell);

std::string ToCsv(const v1::Table& table, char separator = ',');

}  // namespace likeness
