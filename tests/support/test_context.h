#pragma once

#include <map>
#include <mutex>
#include <string>

#include "common/compute/context.h"
#include "common/compute/thread_pool.h"
#include "common/data/chunks.h"

namespace likeness {

class MemoryChunks : public ChunkStore {
 public:
  absl::StatusOr<v1::Chunk> Put(std::string_view bytes) override;
  absl::Status Read(const v1::Chunk& chunk, int64_t offset, std::span<char> out) override;

 private:
  std::mutex mutex_;
  std::map<std::string, std::string> chunks_;
};

// A context whose chunks are in memory.
struct TestContext {
  explicit TestContext(int threads = 2, int64_t memory_budget = int64_t{4} << 30)
      : pool(threads), context(pool, chunks, memory_budget) {}

  ThreadPool pool;
  MemoryChunks chunks;
  Context context;
};

}  // namespace likeness
