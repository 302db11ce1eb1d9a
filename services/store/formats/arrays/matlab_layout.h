// The names and shapes of the variables in an exported MATLAB file, for export and import alike.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/data/table.h"

namespace likeness::store {

// A Data message as JSON, with only what no other variable shows, such as the columns' own names.
inline constexpr std::string_view kRecordVariable = "likeness_export";
// Names the axes, for people.
inline constexpr std::string_view kDimensionsVariable = "dimensions";

// That of an Array's elements, or of the struct of a Table's columns.
std::string_view MainVariable(const v1::Data& data);

// The array's own, except that RDMs are stacked as MATLAB's pages are: [n, n, ...].
std::vector<int64_t> MatlabShape(const v1::Array& array);

// The value of a dimension's variable, if it has timing and no labels.
std::vector<double> TimesOf(const v1::Dimension& dimension);

struct DimensionVariables {
  std::string labels;  // Or, without labels, the times.
  std::string attributes;
  std::string events;
};

// For each of the array's dimensions.
std::vector<DimensionVariables> VariablesOfDimensions(const v1::Array& array);

// For each column, the name of its field in a struct.
std::vector<std::string> FieldsOfColumns(const Columns& columns);

}  // namespace likeness::store
