// Which stimuli each rater knows.
#pragma once

#include <vector>

#include "services/statistics/behaviour/rating_table.h"

namespace likeness::statistics::behaviour {

// Whether a participant knows a stimulus, by their codes, as far as the tables say.
using KnownStimuli = absl::flat_hash_map<std::pair<int, int>, bool>;

// `typed` is a request's familiarity_columns. Names that the indexes lack are passed over.
absl::StatusOr<KnownStimuli> ReadKnownStimuli(const Trials& sheet, const Texts& typed,
                                              NameIndex participants, NameIndex stimuli);

struct Familiarity {
  // The request's tables are long, have a row for each participant or for each stimulus, or list
  // what each does not know. They must have an answer for each stimulus of each answered trial.
  static absl::StatusOr<Familiarity> Read(const v1::AverageRatingsRequest& request,
                                          const Trials& trials, const RatingTable& table);

  std::vector<bool> has_unknown;      // For each judgement.
  std::vector<double> unknown_share;  // For each RDM: of its stimuli that have an answer.
};

}  // namespace likeness::statistics::behaviour
