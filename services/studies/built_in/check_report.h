// The tables and the finding of `faces-check`.
#pragma once

#include <string>
#include <vector>

#include "likeness/v1/generation.pb.h"
#include "likeness/v1/result.pb.h"
#include "services/studies/built_in/judgement.h"

namespace likeness::studies {

struct CheckedFaces {
  std::vector<std::string> ids;
  std::vector<bool> seen;             // In training, or while its weights were chosen.
  std::vector<Judgement> judgements;  // The mapper's own network comes first.
};

// Adds the main output, "agreement" and "ranks", and sets the finding.
void ReportCheck(const v1::CheckMapperRequest& request, const CheckedFaces& faces,
                 v1::Result& result);

}  // namespace likeness::studies
