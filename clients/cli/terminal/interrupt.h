// Ctrl-C as an error, so that a job is cancelled and temporary files are removed on the way out.
#pragma once

#include "absl/status/status.h"

namespace likeness::cli {

// Catches the first Ctrl-C. A second one ends the program at once.
void CatchInterrupt();

// CANCELLED once Ctrl-C has been pressed. Thread-safe.
absl::Status KeepGoing();

}  // namespace likeness::cli
