#include "services/store/formats/labels.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "absl/strings/str_replace.h"
#include "common/data/array.h"
#include "common/data/names.h"
#include "common/data/natural_order.h"
#include "common/data/stimulus_join.h"
#include "common/errors/wording.h"

namespace likeness::store {
namespace {

std::vector<std::string> Unpadded(std::vector<std::string> ids) {
  for (std::string& id : ids) {
    if (IsDigits(id)) id.erase(0, std::min(id.find_first_not_of('0'), id.size() - 1));
  }
  return ids;
}

absl::Status SettleRowNumbers(v1::Dimension& dimension, Importing& importing) {
  Columns& attributes = *dimension.mutable_attributes();
  const auto column = std::ranges::find(attributes, kRowNumber, &v1::Column::name);
  if (column == attributes.end() || !dimension.labels().empty()) return absl::OkStatus();
  std::vector<std::string> numbers;
  for (const double number : column->numbers())
    numbers.push_back(absl::StrCat(std::llround(number)));
  const v1::ImportRequest& request = importing.request;

  if (!request.ignore_ids() && request.id_column() != "none") {
    if (!request.id_column().empty()) {
      dimension.mutable_labels()->Add(numbers.begin(), numbers.end());
    } else {
      RETURN_IF_ERROR(CheckRowNumbers(dimension, ToVector(importing.expected_stimuli().ids())));
      if (!importing.stimuli()) return absl::OkStatus();
    }
  }
  attributes.erase(column);
  return absl::OkStatus();
}

}  // namespace

int64_t LabelCount(const v1::Dimension& dimension) {
  return dimension.name() == kPairDimension ? StimuliForPairs(dimension.size()) : dimension.size();
}

std::vector<v1::Dimension> LeadingDimensions(std::span<const int64_t> sizes) {
  std::vector<v1::Dimension> dimensions;
  for (const int64_t size : sizes) {
    const std::string numbered = absl::StrCat("dimension", dimensions.size() + 1);
    dimensions.push_back(
        MakeDimension(dimensions.empty() ? kParticipantDimension : numbered, size));
  }
  return dimensions;
}

std::vector<int> IndicesOf(std::span<const std::string> ids, std::span<const std::string> among) {
  std::unordered_map<std::string_view, int> index;
  for (int i = 0; i < std::ssize(among); ++i) index.emplace(among[i], i);
  std::vector<int> indices;
  for (const std::string& id : ids) {
    const auto found = index.find(id);
    indices.push_back(found == index.end() ? -1 : found->second);
  }
  return indices;
}

std::vector<std::string> Lacking(std::span<const std::string> ids,
                                 std::span<const std::string> among) {
  const std::vector<int> indices = IndicesOf(ids, among);
  std::vector<std::string> lacking;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (indices[i] < 0) lacking.push_back(ids[i]);
  }
  return lacking;
}

v1::Column TakeColumn(Columns& columns, std::string_view name) {
  const auto found = std::ranges::find(columns, name, &v1::Column::name);
  v1::Column column = std::move(*found);
  columns.erase(found);
  return column;
}

const v1::Column* FindColumnAmong(const Columns& columns, std::string_view names) {
  const auto found = std::ranges::find_if(columns, [&](const v1::Column& column) {
    return IsOneOf(absl::StrReplaceAll(column.name(), {{" ", "_"}}), names);
  });
  return found == columns.end() ? nullptr : &*found;
}

std::vector<int> SortByLabels(v1::Dimension& dimension) {
  const std::vector<std::string> labels = ToVector(dimension.labels());
  std::vector<int> order = NaturalOrder(labels);
  if (std::ranges::is_sorted(order)) return {};
  for (int i = 0; i < std::ssize(order); ++i) dimension.set_labels(i, labels[order[i]]);
  *dimension.mutable_attributes() = SelectRows(dimension.attributes(), order);
  return order;
}

void KeepRowNumbers(int first, v1::Dimension& dimension) {
  if (FindColumn(dimension.attributes(), kRowNumber)) return;
  v1::Column& column = *dimension.add_attributes();
  column.set_name(kRowNumber);
  for (int64_t i = 0, count = LabelCount(dimension); i < count; ++i) column.add_numbers(first + i);
}

absl::Status LabelStimuli(v1::Dimension& dimension, Importing& importing) {
  RETURN_IF_ERROR(SettleRowNumbers(dimension, importing));
  if (importing.request.ignore_ids()) dimension.clear_labels();
  std::vector<std::string> own = ToVector(dimension.labels());
  const std::vector<int> first = IndicesOf(own, own);
  for (int i = 0; i < std::ssize(own); ++i) {
    if (own[i].empty()) return BadInput("Stimulus ", i + 1, " has no id. Give each one.");
    if (first[i] != i) {
      return BadInput("Stimuli ", first[i] + 1, " and ", i + 1, " both have the id ",
                      Quoted(own[i]), ". Make the ids distinct, or import it with --ignore-ids.");
    }
  }
  const v1::StimulusSet* set = importing.stimuli();
  if (set == nullptr) return absl::OkStatus();

  const std::vector<std::string> given = ToVector(set->ids());
  const std::string& set_name = importing.request.stimuli().label();
  if (own.empty() && !importing.request.ignore_ids()) {
    RETURN_IF_ERROR(CheckStatedOrder(dimension, given));
  }
  // A spreadsheet drops the zeros of "01".
  if (!Lacking(own, given).empty() && AreDistinct(Unpadded(given))) {
    const std::vector<int> same = IndicesOf(Unpadded(own), Unpadded(given));
    for (int i = 0; i < std::ssize(own); ++i) {
      if (same[i] >= 0) dimension.set_labels(i, own[i] = given[same[i]]);
    }
  }
  const std::vector<std::string> unknown = Lacking(own, given);
  // Row numbers that are no one's id only restate the order. If any is an id, they are meant so.
  if (unknown.size() == own.size() && (CountFrom(own, 0) || CountFrom(own, 1))) {
    importing.Note("Its stimuli are only numbered, and were taken in the order of ",
                   Quoted(set_name), ".");
    own.clear();
  } else if (!unknown.empty()) {
    return BadInput("The stimuli ", Quoted(set_name), " lack its ids ", QuotedList(unknown), ".",
                    DidYouMean(unknown[0], given),
                    " If both are in the same order, import it with --ignore-ids.");
  }
  if (own.empty()) {
    if (LabelCount(dimension) != set->ids_size()) {
      return BadInput("It has ", LabelCount(dimension), " stimuli, but ", Quoted(set_name), " has ",
                      set->ids_size(), ". Give one id for each, in the file's order.");
    }
    *dimension.mutable_labels() = set->ids();
    own = given;
  }
  for (v1::Column& column : SelectRows(set->attributes(), IndicesOf(own, given))) {
    if (!FindColumn(dimension.attributes(), column.name())) {
      *dimension.add_attributes() = std::move(column);
    }
  }
  return absl::OkStatus();
}

}  // namespace likeness::store
