// What the fuzzer's targets share.
#pragma once

#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "likeness/v1/data.pb.h"
#include "tests/support/test_context.h"

namespace likeness::fuzz {

// An input of several files: a head, and then for each "\n--file PATH\n" and its bytes.
struct Case {
  struct File {
    std::string_view path, bytes;
  };

  explicit Case(std::string_view input);
  // False if a path is not UTF-8, which gRPC would refuse.
  bool Upload(google::protobuf::RepeatedPtrField<v1::File>& uploaded);

  std::string_view head;
  std::vector<File> files;
  // The sanitizer reports an allocation of twice this budget.
  TestContext job{1, 64 << 20};
};

// Ends the process, as a sanitizer would, unless it holds.
void Expect(bool holds, std::string_view fault);
// Whether it is OK. Any failure must be a refusal of the input, in words that can be sent.
bool Accepts(const absl::Status& status);

// Each returns whether its parser accepted the input.
bool FuzzImport(std::string_view input);
bool FuzzMatlab(std::string_view input);
bool FuzzXlsx(std::string_view input);
bool FuzzWeights(std::string_view input);
bool FuzzConfig(std::string_view input);
bool FuzzTokenizer(std::string_view input);
bool FuzzOnnx(std::string_view input);
bool FuzzStudy(std::string_view input);
bool FuzzWords(std::string_view input);

}  // namespace likeness::fuzz
