// The network and the generator that a mapper records. Each is the one given, if that has the
// recorded fingerprint, or else the stored model that has it, or else the model of the recorded
// name.
#pragma once

#include <string_view>

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/embedding.pb.h"
#include "likeness/v1/mapper.pb.h"

namespace likeness::studies {

// Gives `embed` the options that decided what the network saw.
absl::Status SetRecordedOptions(const v1::Origin& origin, v1::EmbedRequest& embed);

// The request, without stimuli, that embeds images as the mapper's own were. `given` and `layer`
// may be empty. Features of another model that has the recorded name are refused when mapped.
absl::StatusOr<v1::EmbedRequest> RecordedEmbedding(const v1::MapperRecord& record,
                                                   const v1::Input& given, std::string_view layer,
                                                   Context& context);

absl::StatusOr<v1::Input> RecordedGenerator(const v1::MapperRecord& record, const v1::Input& given,
                                            Context& context);

}  // namespace likeness::studies
