#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace likeness::cli {

// Whether their paths say that each file is another participant's, as "sub-01/ratings.csv" or
// "subjects/alice.csv" does. "sub1_run2.csv" beside "sub1_run1.csv", or "layer1.npy", does not.
bool NameAParticipantEach(std::span<const std::string> files);

// Such as "AK", "bm" or "02_JRS".
bool AreInitials(std::string_view folder);

struct PeoplesFiles {
  std::vector<std::string> files;
  int64_t people = 0;
  bool numbered = false;  // Names alone may as well be those of tasks.
};
// Files in folders side by side that may be a person's each, and differ by more than a number.
// The sets with most people come first.
std::vector<PeoplesFiles> FoldersOfPeople(std::span<const std::string> files);

}  // namespace likeness::cli
