// Sheets and rsatoolbox's files have no place for the generator that latents belong to, but for a
// unit's name. The last is called unitN_SPACE_FINGERPRINT, which R and pandas leave as it is.
#pragma once

#include <optional>

#include "likeness/v1/data.pb.h"

namespace likeness::store {

// Nothing, unless the data are latents that record their generator.
std::optional<v1::Data> WithGeneratorMarked(const v1::Data& data);
// Turns such names back into an origin.
void RecallGenerator(v1::Dimension& units);

}  // namespace likeness::store
