// Pieces of error messages.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace likeness {

// The text in double quotes, cut short if long, with control characters and bad UTF-8 escaped.
std::string Quoted(std::string_view text);

// `"a", "b" and "c"`, or the first `most` and "and 7 more".
std::string QuotedList(std::span<const std::string> texts, size_t most = 8);

// ` Did you mean "x"?` for the nearest of the choices, or nothing if none is near.
std::string DidYouMean(std::string_view typed, std::span<const std::string> choices);

// Such as "1.5 GB".
std::string HumanBytes(int64_t bytes);

}  // namespace likeness
