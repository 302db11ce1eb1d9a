#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "common/checkpoints/model_files.h"

namespace likeness {

// Reads a file's fields in turn. After a failure every field is zero, so a reader need only check
// status() before it trusts what it read.
class Cursor {
 public:
  explicit Cursor(const ByteSource& file, uint64_t position = 0) : file_(file) { Skip(position); }

  int64_t position() const { return position_; }
  const absl::Status& status() const { return status_; }
  // Keeps the first failure.
  void Fail(absl::Status status) { status_.Update(std::move(status)); }

  // Little-endian, of up to 8 bytes.
  uint64_t Unsigned(int bytes);
  std::string Text(size_t bytes);
  void Skip(uint64_t bytes);

 private:
  uint8_t Byte();

  const ByteSource& file_;
  int64_t position_ = 0;
  std::string buffer_;
  int64_t buffer_start_ = 0;
  absl::Status status_;
};

// That the file has the `fault`, such as "its directory is incomplete".
absl::Status Damaged(std::string_view fault);

}  // namespace likeness
