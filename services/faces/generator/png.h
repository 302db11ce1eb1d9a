#pragma once

#include <string>
#include <string_view>

#include "common/errors/status.h"
#include "common/images/image.h"

namespace likeness::faces {

// A PNG file that says that it is synthetic: to programs, by the IPTC's digital source type in XMP,
// and to people, in a comment. `generator` is its fingerprint. Thread-safe.
absl::StatusOr<std::string> EncodeSyntheticPng(const Image& image, std::string_view generator);

}  // namespace likeness::faces
