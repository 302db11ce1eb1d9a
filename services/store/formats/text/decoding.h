// A file's bytes as text.
#pragma once

#include <string>
#include <string_view>

#include "common/data/chunks.h"

namespace likeness::store {

inline constexpr std::string_view kGzipMagic = "\x1F\x8B";

// Refuses what would fill over a quarter of the memory budget.
absl::StatusOr<std::string> Gunzip(std::string_view packed, Context& context);

// Valid UTF-8, without zeros or a byte-order mark. The file may be gzipped. Without a byte-order
// mark it is in `encoding`, or else in UTF-8.
absl::StatusOr<std::string> ReadText(const v1::File& file, const std::string& encoding,
                                     Context& context);

}  // namespace likeness::store
