// Which stimulus a trial's cell names. Every analysis of trials decides that here.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "services/statistics/trials/trials.h"

namespace likeness::statistics {

struct TrialStimuli {
  // Reads the `columns`, none of whose cells may be empty. An image's extension is dropped.
  //
  // If `stimuli` is given, each cell must be one of its ids or, with a `key`, a value of that
  // attribute, apart from leading zeros and a folder that all cells start with. The result then
  // goes by its ids, and has its attributes.
  // Without it, two names that differ only in letter case or leading zeros are refused.
  static absl::StatusOr<TrialStimuli> Read(const Trials& trials,
                                           std::span<const std::string> columns,
                                           const v1::Input& stimuli, std::string_view key);

  int size() const { return ids.size(); }
  // For RDMs over these stimuli.
  v1::Dimension PairDimension() const;

  std::vector<std::string> ids;         // Those that trials name, in natural order.
  std::vector<std::vector<int>> codes;  // [column, row]: places in `ids`.
  google::protobuf::RepeatedPtrField<v1::Column> attributes;
  std::vector<std::string> notes;  // Such as the given stimuli that no trial names.
};

}  // namespace likeness::statistics
