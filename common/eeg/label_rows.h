// Which row of a table of labels belongs to which trial.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/errors/status.h"
#include "likeness/v1/data.pb.h"

namespace likeness::eeg {

// An epoch's row among the events that MNE cut it from, before any epoch was dropped.
inline constexpr std::string_view kEventIndex = "event_index";

// One participant's trials in one Array of epochs.
struct TrialGroup {
  const v1::Dimension& trial_dimension() const { return epochs->value().array().dimensions(0); }

  std::string participant;
  const v1::Input* epochs;
  std::vector<int> trials;
  std::vector<int> label_rows;  // One for each trial, once labels are joined.
};

// Null if there is none.
const v1::Column* ParticipantColumn(const v1::Table& labels);
// Such as "epoch" or "trial_number".
bool NumbersTrials(std::string_view column);

// Fills each group's rows: by participant and trial where the table has them, and else in order.
// `participants` is one of its columns, or null.
absl::Status JoinLabels(const v1::Table& labels, const v1::Column* participants,
                        std::span<TrialGroup> groups, std::vector<std::string>& notes);

}  // namespace likeness::eeg
