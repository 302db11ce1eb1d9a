#pragma once

#include "absl/functional/function_ref.h"
#include "common/data/chunks.h"
#include "likeness/v1/store.pb.h"

namespace likeness::store {

// Sends the slice of `request.array().value()` in messages small enough for any client.
absl::Status SendSlice(const v1::ReadArrayRequest& request, ChunkStore& chunks,
                       absl::FunctionRef<absl::Status(const v1::ReadArrayResponse&)> send);

}  // namespace likeness::store
