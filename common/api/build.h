#pragma once

#include <string_view>

namespace likeness {

// The SHA-256 of the servers' sources and pinned libraries. It is part of every result's key.
std::string_view BuildDigest();
std::string_view Version();

}  // namespace likeness
