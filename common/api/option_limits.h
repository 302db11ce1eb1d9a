// The bounds on the options of every request, whatever they mean.
#pragma once

#include "absl/status/status.h"
#include "google/protobuf/message.h"

namespace likeness {

// Refuses a text or a list of absurd length, and a text with a NUL in it. Data and files, which
// have their own rules, are not looked into.
absl::Status CheckOptionLimits(const google::protobuf::Message& request);

}  // namespace likeness
