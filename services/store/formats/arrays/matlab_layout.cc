#include "services/store/formats/arrays/matlab_layout.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/data/array.h"
#include "common/data/columns.h"
#include "common/eeg/layout.h"

namespace likeness::store {
namespace {

constexpr size_t kLongestName = 63;
constexpr std::string_view kRdmsVariable = "rdms", kDataVariable = "data";
constexpr std::string_view kKeywords[] = {"break",  "case",   "catch",     "classdef", "continue",
                                          "else",   "elseif", "end",       "for",      "function",
                                          "global", "if",     "otherwise", "parfor",   "persistent",
                                          "return", "spmd",   "switch",    "try",      "while"};

std::string ValidName(std::string_view name) {
  std::string valid;
  for (const char byte : name) {
    const bool continues_character = (byte & 0xC0) == 0x80;
    if (!continues_character) valid += absl::ascii_isalnum(byte) ? byte : '_';
  }
  if (!absl::ascii_isalpha(valid[0]) || std::ranges::count(kKeywords, valid) > 0) {
    valid.insert(0, "x");
  }
  return valid.substr(0, kLongestName);
}

// Valid and distinct. A name that is so already stays, whatever comes before it.
std::vector<std::string> Identifiers(const std::vector<std::string>& names,
                                     std::set<std::string> taken = {}) {
  std::vector<std::string> identifiers;
  for (const std::string& name : names) {
    identifiers.push_back(ValidName(name) == name && taken.insert(name).second ? name : "");
  }
  std::map<std::string, int> tries;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string valid = ValidName(names[i]);
    while (identifiers[i].empty()) {
      const int number = ++tries[valid];
      const std::string suffix = number == 1 ? "" : absl::StrCat("_", number);
      const std::string name = valid.substr(0, kLongestName - suffix.size()) + suffix;
      if (taken.insert(name).second) identifiers[i] = name;
    }
  }
  return identifiers;
}

}  // namespace

std::string_view MainVariable(const v1::Data& data) {
  return data.has_array() && HoldsRdms(data.array()) ? kRdmsVariable : kDataVariable;
}

std::vector<int64_t> MatlabShape(const v1::Array& array) {
  std::vector<int64_t> shape;
  for (const v1::Dimension& dimension : array.dimensions()) shape.push_back(dimension.size());
  if (HoldsRdms(array)) {
    shape.insert(shape.begin(), 2, StimuliForPairs(shape.back()));
    shape.pop_back();
  }
  return shape;
}

std::vector<double> TimesOf(const v1::Dimension& dimension) {
  std::vector<double> times;
  for (int64_t i = 0; i < dimension.size(); ++i) times.push_back(eeg::TimeAt(dimension, i));
  return times;
}

std::vector<DimensionVariables> VariablesOfDimensions(const v1::Array& array) {
  std::vector<std::string> names;
  for (const v1::Dimension& dimension : array.dimensions()) {
    const std::string name(dimension.name() == kPairDimension ? kStimulusDimension
                                                              : dimension.name());
    names.insert(names.end(), {name, name + "_attributes",
                               dimension.timing().has_events() ? "events" : name + "_events"});
  }
  names = Identifiers(names, {std::string(kRdmsVariable), std::string(kDataVariable),
                              std::string(kRecordVariable), std::string(kDimensionsVariable)});
  std::vector<DimensionVariables> variables;
  for (size_t i = 0; i < names.size(); i += 3) {
    variables.push_back({names[i], names[i + 1], names[i + 2]});
  }
  return variables;
}

std::vector<std::string> FieldsOfColumns(const Columns& columns) {
  return Identifiers(ColumnNames(columns));
}

}  // namespace likeness::store
