// What a reader must know of the stimuli that a mapper is applied to.
#pragma once

#include <span>
#include <string_view>

#include "common/errors/status.h"
#include "likeness/v1/mapper.pb.h"
#include "likeness/v1/result.pb.h"

namespace likeness::faces {

// Notes those of the ids at these places that the mapper was trained on, and of the identities
// likewise. They are in the attribute `identity_column`. Without it, they are looked for both in
// `group_by`, which need not be an identity, and in the attribute of the mapper's training.
absl::Status NoteOverlap(const v1::MapperRecord& mapper, const v1::Input& features,
                         std::span<const int> places, std::string_view identity_column,
                         std::string_view group_by, v1::Result& result);

// Notes so many stimuli that lie far from the training faces, if any.
void NoteStrangers(int64_t strangers, v1::Result& result);

}  // namespace likeness::faces
