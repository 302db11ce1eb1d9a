#include "tests/support/test_context.h"

#include "common/data/digest.h"

namespace likeness {

absl::StatusOr<v1::Chunk> MemoryChunks::Put(std::string_view bytes) {
  v1::Chunk chunk;
  chunk.set_digest(DigestOf(bytes));
  chunk.set_size(bytes.size());
  const std::lock_guard lock(mutex_);
  chunks_.try_emplace(chunk.digest(), bytes);
  return chunk;
}

absl::Status MemoryChunks::Read(const v1::Chunk& chunk, int64_t offset, std::span<char> out) {
  std::unique_lock lock(mutex_);
  const std::string& bytes = chunks_.at(chunk.digest());
  lock.unlock();
  bytes.copy(out.data(), out.size(), offset);
  return absl::OkStatus();
}

}  // namespace likeness
