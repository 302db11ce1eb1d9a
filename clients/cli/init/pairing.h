// Which of a survey's sources are about the same stimuli, and which are data and which models.
#pragma once

#include <vector>

#include "clients/cli/init/survey.h"

namespace likeness::cli {

// People's RDMs, and all that could predict them. With no data, the models are only compared.
struct Pairing {
  const Source* data = nullptr;
  const Source* stimuli = nullptr;    // For networks: images, or else texts.
  const Source* order = nullptr;      // Has the ids that matrices without any may be given.
  std::vector<const Source*> models;  // RDMs, features, and lists with attributes.
  bool lacks_stimuli = false;         // The data has ids that a model has not.
  bool has_more_stimuli = false;      // And the other way round.
};

std::vector<Pairing> PairUp(const Survey& survey);

// Has a column of texts for a network to read.
bool HasTexts(const Source& list);
// Its ids are words, which a network can read in place of texts.
bool IdsAreWords(const Source& source);

}  // namespace likeness::cli
