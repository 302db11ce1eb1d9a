// What a face mapper records of itself: its network, its generator, its options and its faces.
#pragma once

#include <string_view>

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/data.pb.h"
#include "likeness/v1/mapper.pb.h"

namespace likeness {

inline constexpr std::string_view kMapperArchitecture = "face-mapper";
// What a checkpoint has beside a mapper's files.
inline constexpr char kTrainingStateFile[] = "optimizer.safetensors";

// The mapper's config.json. It fills in the architecture and the format.
absl::StatusOr<v1::File> WriteMapperRecord(v1::MapperRecord record, Context& context);

// Of a mapper or its checkpoint, which has its value. Fails, naming it, for any other model. The
// sizes are then within bounds, and the options obey their rules.
absl::StatusOr<v1::MapperRecord> ReadMapperRecord(const v1::Input& mapper, Context& context);

}  // namespace likeness
