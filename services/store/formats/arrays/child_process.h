// Running likeness-parse, under caps on memory and time. Thread-safe.
#pragma once

#include <utf8_validity.h>

#include <memory>
#include <string>

#include "common/errors/wording.h"
#include "services/store/formats/arrays/tensor.h"

namespace likeness::store {

// What the child wrote. `owner` keeps the bytes alive.
struct ChildOutput {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

// `job` is one of those in protocol.h. The bytes are its standard input.
absl::StatusOr<ChildOutput> RunChild(std::string_view job, const Bytes& input_bytes,
                                     Context& context);

// For input that is made piece by piece, and comes to about `size` bytes.
using ChildInput = absl::FunctionRef<absl::Status(std::string_view bytes)>;
absl::StatusOr<ChildOutput> RunChild(std::string_view job, int64_t size,
                                     absl::FunctionRef<absl::Status(ChildInput)> write_input,
                                     Context& context);

// The child's words may come from a damaged file.
inline std::string Printable(std::string_view text) {
  return utf8_range::IsStructurallyValid(text) ? std::string(text) : Quoted(text);
}

}  // namespace likeness::store
