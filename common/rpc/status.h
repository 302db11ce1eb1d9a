// Errors as gRPC carries them, with their details.
#pragma once

#include <grpcpp/support/status.h>

#include "absl/status/status.h"

namespace likeness {

grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);

}  // namespace likeness
