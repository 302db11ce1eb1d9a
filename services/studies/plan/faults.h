// What is wrong with a study, and where.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/errors/status.h"

namespace likeness::studies {

struct Fault {
  int line;
  std::string step;  // Empty if the fault is in the text, and no step has met it.
  absl::Status status;
};

// Each once, in the order in which they were found, up to a hundred.
class Faults {
 public:
  void Add(Fault fault);
  // Takes OK, or an error that starts as those of BadNode do. True for OK.
  bool Passes(const absl::Status& status);

  bool full() const { return faults_.size() >= kMost; }
  std::span<const Fault> all() const { return faults_; }

 private:
  static constexpr size_t kMost = 100;
  std::vector<Fault> faults_;
};

// An error with a line for each, and the first one's code. OK if there are none.
absl::Status Refusal(std::string_view file_name, std::span<const Fault> faults);

}  // namespace likeness::studies
