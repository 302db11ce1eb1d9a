#pragma once

#include <string_view>

namespace likeness {

// As the start of a model's name, before a fingerprint: the stored model that has it.
inline constexpr std::string_view kByFingerprint = "fingerprint:";

}  // namespace likeness
