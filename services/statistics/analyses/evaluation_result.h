// An Evaluation, put into tables and words.
#pragma once

#include <span>
#include <string>

#include "likeness/v1/result.pb.h"
#include "services/statistics/inference/evaluation.h"
#include "services/statistics/joining/rdm_inputs.h"

namespace likeness::statistics {

// What was asked and what was found.
struct Evaluated {
  const std::string& NameOf(const ModelEvaluation& model) const { return models[model.model].name; }
  bool bootstrapped() const { return found.bootstrap.participants || found.bootstrap.stimuli; }
  // The test that findings and figures go by: the bootstrap's, or else the one over participants.
  const TTest& MainTest(const Effect& effect) const {
    return bootstrapped() ? effect.by_bootstrap : effect.over_participants;
  }

  const Measure& measure;
  int stimuli;
  std::span<const NamedRdm> participants, models;
  const EvaluationOptions& options;
  const Evaluation& found;
};

// The outputs "" (with its bars), "comparisons" and "participants".
void AddTables(const Evaluated& evaluated, v1::Result& result);

std::string Finding(const Evaluated& evaluated);
std::string Methods(const Evaluated& evaluated);
// For the whole result.
std::vector<std::string> Notes(const Evaluated& evaluated);

// Such as "rho-a" or "Fisher z of pearson".
std::string ScoreName(const Evaluated& evaluated);
// Such as "95%".
std::string Coverage(const Evaluated& evaluated);
// Such as "participants and stimuli".
std::string Resampled(const Evaluated& evaluated);
// Such as "corrected over 8 models by Holm's (1979) method".
std::string CorrectedOverModels(const Evaluated& evaluated);
std::string CorrectedOverPairs(const Evaluated& evaluated);

}  // namespace likeness::statistics
