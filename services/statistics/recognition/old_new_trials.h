// The trials of an old/new test, read and checked. Thread-safe.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/compute/context.h"
#include "likeness/v1/recognition.pb.h"
#include "services/statistics/trials/trial_stimuli.h"

namespace likeness::statistics::recognition {

// Something that may predict false alarms.
struct Term {
  bool categorical() const { return !levels.empty(); }

  std::string name;
  std::vector<double> values;  // For each trial: a number, or a place in `levels`. NaN is missing.
  std::vector<std::string> levels;
  bool is_distance = false;
};

inline bool AsksForRegressions(const v1::MemoryRequest& request) {
  return !request.models().empty() || !request.features().empty() || !request.numeric().empty() ||
         !request.scores().empty() || !request.categorical().empty() || !request.fits().empty();
}

// One person's one test.
struct Recording {
  int participant;
  std::string name;       // Empty if the trials have no such column.
  std::vector<int> rows;  // In the order of the tables.
};

struct OldNewTrials {
  // `trials` and `request` must outlive it. `old` stays empty if only the studied lists can tell.
  // Drops the rows that are no test trials at all.
  static absl::StatusOr<OldNewTrials> Read(Trials& trials, const v1::MemoryRequest& request);

  // A column of the trials or, failing that, an attribute of the stimuli.
  absl::StatusOr<Term> ReadTerm(std::string_view typed, std::string_view field,
                                bool categorical) const;
  int StimulusOf(int row) const { return stimuli.codes[0][row]; }
  // Such as `participant "3", recording "7"`.
  std::string Describe(const Recording& recording) const;

  const Trials& trials;
  const v1::MemoryRequest& request;
  // Empty for those that the trials lack.
  std::string participant_column, recording_column, stimulus_column, old_column;
  std::vector<std::string> participants;
  std::vector<Recording> recordings;  // By participant, and then by name.
  TrialStimuli stimuli;
  Term category;  // Without a name if there is none.

  // For each trial.
  std::vector<int> recording_of;
  std::vector<bool> old;
  std::vector<double> said_old;  // 1 or 0, and NaN for no response.
  // Rises with the belief that the stimulus is old. Empty if there are only two responses.
  std::vector<double> strength;

  std::string response_rule;  // A sentence on what counts as "old".
  std::vector<std::string> notes;
};

// Refuses more terms than are of use, or than there is memory for.
absl::Status CheckTermCount(int64_t terms, const OldNewTrials& test, const Context& context);

}  // namespace likeness::statistics::recognition
