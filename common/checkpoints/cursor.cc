#include "common/checkpoints/cursor.h"

#include <algorithm>

namespace likeness {

uint64_t Cursor::Unsigned(int bytes) {
  uint64_t value = 0;
  for (int i = 0; i < bytes; ++i) value |= uint64_t{Byte()} << 8 * i;
  return status_.ok() ? value : 0;
}

std::string Cursor::Text(size_t bytes) {
  std::string text(bytes, '\0');
  for (char& each : text) each = static_cast<char>(Byte());
  return text;
}

void Cursor::Skip(uint64_t bytes) {
  if (!status_.ok()) return;
  if (bytes > file_.size - position_) {
    return Fail(BadInput("It is truncated: it calls for more than its ", file_.size,
                         " bytes. Copy or download it again."));
  }
  position_ += static_cast<int64_t>(bytes);
}

uint8_t Cursor::Byte() {
  constexpr int64_t kBufferBytes = 4096;
  const int64_t place = position_;
  Skip(1);
  if (!status_.ok()) return 0;
  if (place >= buffer_start_ + std::ssize(buffer_)) {
    buffer_start_ = place;
    buffer_.resize(std::min(kBufferBytes, file_.size - place));
    Fail(file_.read(place, buffer_));
  }
  return buffer_[place - buffer_start_];
}

absl::Status Damaged(std::string_view fault) {
  return BadInput("It is damaged: ", fault, ". Copy or download it again.");
}

}  // namespace likeness
