// Choosing and grouping the indices of a dimension by their labels and attributes. The dimensions
// here are never "pair". In errors, `owner` is the input's label and `field` the request's field.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/data/stimulus_join.h"
#include "common/errors/status.h"
#include "likeness/v1/data.pb.h"
#include "services/statistics/trials/trials.h"

namespace likeness::statistics {

using Notes = std::vector<std::string>;

// 0 to count - 1.
std::vector<int> AllPlaces(int count);
// The same, in the natural order of the labels if there are any.
std::vector<int> NaturalPlaces(const v1::Dimension& dimension);
// Where `among` has each of the labels, or -1.
std::vector<int> PlacesOf(const Texts& labels, const Texts& among);
v1::Dimension Selected(const v1::Dimension& dimension, std::span<const int> places);

// The joined stimuli, with the attributes of `stimuli` and then those of each axis.
v1::Dimension JoinedStimuli(const StimulusJoin& join, std::span<const v1::Dimension* const> axes,
                            const v1::Input& stimuli);
// The "pair" dimension of these stimuli.
v1::Dimension PairsOf(v1::Dimension stimuli);

// A dimension's columns are its attributes and, under its own name, its labels.
bool HasColumn(const v1::Dimension& dimension, std::string_view typed);
absl::StatusOr<v1::Column> ColumnOf(const v1::Dimension& dimension, std::string_view typed,
                                    std::string_view owner, std::string_view field);
// Refuses missing values, and words that differ only in letter case or a final full stop.
absl::StatusOr<Factor> CompleteLevelsOf(const v1::Dimension& dimension, const v1::Column& column,
                                        std::string_view owner);

// Clears the flags of those that do not meet a condition such as "category=face". Refuses a value
// that none has, since a typing error would otherwise change the result.
absl::Status KeepMeeting(const v1::Dimension& dimension, std::string_view condition,
                         std::string_view owner, std::vector<bool>& kept);
std::vector<int> KeptPlaces(const std::vector<bool>& kept);

struct Groups {
  // Named after the column, with its values as ids in natural order, and with the attributes that
  // are constant within every group.
  v1::Dimension dimension;
  std::vector<std::vector<int>> members;  // In the order of NaturalPlaces.
};

absl::StatusOr<Groups> GroupBy(const v1::Dimension& dimension, std::string_view typed,
                               std::string_view owner, std::string_view field);

// Makes a table's columns attributes, in place of any of the same names. Its rows join by a column
// of the labels or, where the dimension has none, in order.
absl::Status AttachTable(const v1::Input& table, std::string_view owner, v1::Dimension& dimension,
                         Notes& notes);

}  // namespace likeness::statistics
