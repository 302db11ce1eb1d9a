#include "tests/fuzz/case.h"

#include <utf8_validity.h>

#include <cstdlib>
#include <iostream>

#include "absl/strings/str_split.h"

namespace likeness::fuzz {

Case::Case(std::string_view input) {
  const std::vector<std::string_view> parts = absl::StrSplit(input, "\n--file ");
  if (parts.empty()) return;
  head = parts[0];
  for (const std::string_view part : std::span(parts).subspan(1)) {
    const std::pair<std::string_view, std::string_view> file =
        absl::StrSplit(part, absl::MaxSplits('\n', 1));
    files.push_back({file.first, file.second});
  }
}

bool Case::Upload(google::protobuf::RepeatedPtrField<v1::File>& uploaded) {
  uploaded.Clear();
  for (const auto& [path, bytes] : files) {
    if (!utf8_range::IsStructurallyValid(path)) return false;
    *uploaded.Add() = WriteFile(path, bytes, job.context).value();
  }
  return true;
}

void Expect(bool holds, std::string_view fault) {
  if (holds) return;
  std::cerr << "FAULT: " << fault << std::endl;
  std::abort();
}

bool Accepts(const absl::Status& status) {
  if (status.ok()) return true;
  Expect(
      IsBadInput(status) || absl::IsResourceExhausted(status) || absl::IsPermissionDenied(status),
      status.ToString());
  Expect(utf8_range::IsStructurallyValid(status.message()), status.ToString());
  return false;
}

}  // namespace likeness::fuzz
