// What holds for Data of all five kinds.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "likeness/v1/data.pb.h"

namespace likeness {

// Checks all that data.proto promises, except that the chunks exist. The store does so before it
// keeps data or hands it to an analysis.
absl::Status Validate(const v1::Data& data);
absl::Status Validate(const v1::Chunk& chunk);
absl::Status Validate(const v1::Dimension& dimension);

// The kind as it stands in a resource name: "arrays", "stimulusSets" and so on.
std::string_view CollectionOf(const v1::Data& data);

// Such as "float32 [stimulus 92, unit 384]" or "92 stimuli with images".
std::string Summarise(const v1::Data& data);

// Every chunk that the message mentions, at any depth.
std::vector<const v1::Chunk*> ChunksIn(const google::protobuf::Message& message);

}  // namespace likeness
