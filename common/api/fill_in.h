#pragma once

#include <string_view>

namespace likeness {

// What `likeness init` writes for a value that only the user can know, and a study may not have.
inline constexpr std::string_view kFillIn = "FILL_IN";

}  // namespace likeness
