// libFuzzer's entry points. LIKENESS_FUZZ_TARGET names the target; what follows a dash in it
// chooses only the seeds.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <map>
#include <random>

#include "tests/fuzz/case.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace likeness::fuzz {
namespace {

using Target = bool (*)(std::string_view input);

const std::map<std::string_view, Target> kTargets = {
    {"config", FuzzConfig},   {"import", FuzzImport}, {"matlab", FuzzMatlab},
    {"onnx", FuzzOnnx},       {"study", FuzzStudy},   {"tokenizer", FuzzTokenizer},
    {"weights", FuzzWeights}, {"words", FuzzWords},   {"xlsx", FuzzXlsx}};

constexpr std::string_view kExtremeTexts[] = {"0",
                                              "1",
                                              "-1",
                                              "65536",
                                              "2147483647",
                                              "-2147483648",
                                              "4294967296",
                                              "9223372036854775807",
                                              "-9223372036854775808",
                                              "1e19",
                                              "1e308",
                                              "-1e308",
                                              "1e-320",
                                              "nan",
                                              "inf",
                                              ""};
// Also as doubles and, in either half, as floats: not a number, infinite, the largest, the least.
constexpr uint64_t kExtremeWords[] = {0,
                                      1,
                                      ~uint64_t{0},
                                      0x7FFFFFFF,
                                      0x80000000,
                                      0x7F800000,
                                      0x7F7FFFFF,
                                      0x7FFFFFFFFFFFFFFF,
                                      0x8000000000000000,
                                      0x7FF0000000000000,
                                      0x7FEFFFFFFFFFFFFF,
                                      0xFFEFFFFFFFFFFFFF};

Target target = nullptr;
int64_t accepted = 0;

// Flipped bits seldom make the numbers at which sums overflow.
void PutExtremeNumber(std::string& input, std::minstd_rand& random) {
  constexpr char kDigits[] = "0123456789";
  const size_t at = random() % input.size();
  if (const size_t start = input.find_first_of(kDigits, at); start != input.npos && random() % 2) {
    const std::string_view text = kExtremeTexts[random() % std::size(kExtremeTexts)];
    const size_t digits = input.find_first_not_of("0123456789.", start) - start;
    // Fields of a fixed width must keep it.
    input.replace(start, random() % 4 ? digits : text.size(), text);
    return;
  }
  const uint64_t word = kExtremeWords[random() % std::size(kExtremeWords)];
  std::string bytes(reinterpret_cast<const char*>(&word), word >> 32 || random() % 4 == 0 ? 8 : 4);
  if (random() % 2) std::ranges::reverse(bytes);
  input.replace(at, bytes.size(), bytes);
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int*, char***) {
  const char* variable = std::getenv("LIKENESS_FUZZ_TARGET");
  const std::string_view name = variable ? variable : "";
  const auto found = kTargets.find(name.substr(0, name.find('-')));
  Expect(found != kTargets.end(), "LIKENESS_FUZZ_TARGET names no target. Use ./dev fuzz.");
  target = found->second;
  std::atexit([] { std::cerr << "stat::accepted_inputs: " << accepted << "\n"; });
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  accepted += target({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  if (size == 0 || random() % 4 != 0) return LLVMFuzzerMutate(data, size, most);
  std::string input(data, data + size);
  PutExtremeNumber(input, random);
  return input.copy(reinterpret_cast<char*>(data), most);
}

}  // namespace likeness::fuzz
