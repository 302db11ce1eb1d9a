// Assertions on absl::Status and absl::StatusOr.
#pragma once

#include <gmock/gmock.h>

#include <string>

#include "common/errors/status.h"

#define ASSERT_OK(...) ASSERT_EQ(::likeness::StatusOf(__VA_ARGS__), absl::OkStatus())

namespace likeness {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// EXPECT_THAT(Parse(text), FailsWith("row 3")).
MATCHER_P(FailsWith, words, "") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).message().find(words) != std::string_view::npos;
}

}  // namespace likeness
