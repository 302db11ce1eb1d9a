// Which columns of a test's trials say who saw what.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "services/statistics/trials/trials.h"

namespace likeness::statistics::recognition {

// Without such a column, each of several files is a participant, which `notes` then says.
absl::StatusOr<std::string> ParticipantColumn(const Trials& trials, std::string_view typed,
                                              std::vector<std::string>& notes);

bool NamesRecordings(std::string_view name);

// Its cells are images' file names or empty, and some are not empty.
bool HoldsImageNames(const Trials& trials, std::string_view column);

// Of several columns with a likely name, the only one that holds images' file names is chosen.
absl::StatusOr<std::optional<std::string>> FindStimulusColumn(const Trials& trials,
                                                              std::string_view typed);
absl::StatusOr<std::string> StimulusColumn(const Trials& trials, std::string_view typed);

}  // namespace likeness::statistics::recognition
