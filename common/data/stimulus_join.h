// Which stimulus of one input is which of another. Every analysis decides that here.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/errors/status.h"
#include "likeness/v1/data.pb.h"

namespace likeness {

// The stimuli of one input, in its own order.
struct StimulusAxis {
  std::string input;  // Its label.
  int64_t size;
  std::vector<std::string> ids;                                         // Empty if it has none.
  const v1::Dimension* dimension = &v1::Dimension::default_instance();  // Where it has attributes.
};

struct StimulusJoin {
  int size() const { return places[0].size(); }
  // Such as `"cat"` or `stimulus 3`.
  std::string NameOf(int stimulus) const;

  std::vector<std::string> ids;  // In natural order. Empty if no input has any.
  // For each axis, and then for `stimuli` if given: where it holds each of the joined stimuli.
  std::vector<std::vector<int>> places;
  std::vector<std::string> notes;
};

// Joins by id. `stimuli`, unless it is empty, lends its ids to the axes that have none, and joins
// like any other input. If no input has ids, they join by position, with a note. Ids that are not
// in every input are an error, or with `common_only` are left out, with a note. An RDM needs
// two stimuli, and anything else one.
absl::StatusOr<StimulusJoin> JoinStimuli(std::vector<StimulusAxis> axes, const v1::Input& stimuli,
                                         bool common_only, bool for_rdm = true);

// Refuses `ids` as the order of a dimension without labels, if an attribute has them in another.
absl::Status CheckStatedOrder(const v1::Dimension& dimension, std::span<const std::string> ids);

// For an error about ids that differ, if the first of `paths` is one of `ids` behind a folder, as
// PsychoPy writes them: a sentence, after a space, on how to make them agree. Otherwise empty.
std::string FolderRemedy(std::span<const std::string> paths, std::span<const std::string> ids);

}  // namespace likeness
