#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/time/clock.h"

namespace likeness::cli {

// One line of progress on standard error, if that is a terminal. Quick work never shows it, and it
// is wiped at the end. Not thread-safe.
class ProgressBar {
 public:
  enum class Unit { kCount, kBytes };

  explicit ProgressBar(Unit unit) : unit_(unit) {}
  ProgressBar(const ProgressBar&) = delete;
  ~ProgressBar();

  // A total of 0 is unknown.
  void Show(std::string_view stage, int64_t done, int64_t total);

 private:
  const Unit unit_;
  const absl::Time start_ = absl::Now();
  absl::Time next_draw_ = start_ + absl::Milliseconds(150);
  // Where the current stage stood when first seen, for its pace.
  std::string stage_;
  absl::Time stage_start_;
  int64_t stage_done_ = 0;
};

}  // namespace likeness::cli
