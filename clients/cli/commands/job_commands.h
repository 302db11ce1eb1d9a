#pragma once

#include "clients/cli/connection/connection.h"
#include "clients/cli/results/delivery.h"
#include "clients/cli/usage/command.h"

namespace likeness::cli {

// Sets the request's remaining fields from the arguments, uploads what they name, and starts the
// job. Then it waits and delivers the result or, with --detach, prints the operation.
absl::Status RunJob(Message& request, const Arguments& arguments, Connection& connection);

}  // namespace likeness::cli
