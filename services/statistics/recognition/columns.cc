#include "services/statistics/recognition/columns.h"

#include <algorithm>

#include "common/data/names.h"

namespace likeness::statistics::recognition {
namespace {

// In a table of trials, "id", "condition" and the like seldom hold the stimuli.
bool IsStimulusColumn(std::string_view name) {
  return NamesStimuli(name) &&
         !IsOneOf(name, "id name label condition conditions cond row file filename file_name");
}

}  // namespace

absl::StatusOr<std::string> ParticipantColumn(const Trials& trials, std::string_view typed,
                                              std::vector<std::string>& notes) {
  if (typed.empty() && trials.Files().size() > 1 &&
      std::ranges::none_of(trials.columns(), [](const std::string& name) {
        return NamesParticipants(name) || IsOneOf(name, kFileColumn);
      })) {
    notes.emplace_back("No column names participants, so each file was taken to be one.");
    return std::string(kFileColumn);
  }
  return trials.Require(typed, "participant_column", NamesParticipants,
                        "the participants (\"file\" if each file is one person's)");
}

bool NamesRecordings(std::string_view name) {
  return IsOneOf(name, "recording recording_id session session_id");
}

bool HoldsImageNames(const Trials& trials, std::string_view column) {
  const absl::StatusOr<Factor> cells = trials.Levels(column);
  return cells.ok() && cells->size() > 0 && std::ranges::all_of(cells->levels, IsImageName);
}

absl::StatusOr<std::optional<std::string>> FindStimulusColumn(const Trials& trials,
                                                              std::string_view typed) {
  const auto found = trials.Find(typed, "stimulus_column", IsStimulusColumn);
  if (found.ok() || !typed.empty()) return found;
  const auto images = trials.Find("", "stimulus_column", [&](std::string_view name) {
    return IsStimulusColumn(name) && HoldsImageNames(trials, name);
  });
  return images.ok() && images->has_value() ? images : found;
}

absl::StatusOr<std::string> StimulusColumn(const Trials& trials, std::string_view typed) {
  ASSIGN_OR_RETURN(const std::optional<std::string> found, FindStimulusColumn(trials, typed));
  return trials.Require(found.value_or(""), "stimulus_column", IsStimulusColumn, "the stimuli");
}

}  // namespace likeness::statistics::recognition
