// Bytes of any length, kept as a list of content-addressed chunks.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/data.pb.h"

namespace likeness {

inline constexpr int64_t kChunkBytes = 4 << 20;

using Chunks = google::protobuf::RepeatedPtrField<v1::Chunk>;

// One project's chunks. Thread-safe.
class ChunkStore {
 public:
  virtual ~ChunkStore() = default;
  // Takes from 1 to kChunkBytes bytes.
  virtual absl::StatusOr<v1::Chunk> Put(std::string_view bytes) = 0;
  // Fills `out` from `offset` within the chunk.
  virtual absl::Status Read(const v1::Chunk& chunk, int64_t offset, std::span<char> out) = 0;
};

int64_t TotalBytes(const Chunks& chunks);

// Reads any range of the bytes. Thread-safe. `chunks` must outlive it.
class ChunkReader {
 public:
  ChunkReader(const Chunks& chunks, ChunkStore& store);
  int64_t size() const { return starts_.back(); }
  // OUT_OF_RANGE if the bytes end before `out` is full.
  absl::Status Read(int64_t offset, std::span<char> out) const;

 private:
  const Chunks& chunks_;
  ChunkStore& store_;
  std::vector<int64_t> starts_;
};

// Cuts bytes into chunks of kChunkBytes, however they are appended. It holds at most one chunk,
// and stores the chunks of a long append in parallel.
class ChunkWriter {
 public:
  explicit ChunkWriter(Context& context) : context_(context) {}
  // If nothing will follow, `last` lets the short final chunk be stored beside the others.
  absl::Status Append(std::string_view bytes, bool last = false);
  absl::StatusOr<Chunks> Finish();

 private:
  Context& context_;
  std::string pending_;
  Chunks chunks_;
};

// A whole file, if it fits the memory budget.
absl::StatusOr<std::string> ReadFile(const v1::File& file, Context& context);
absl::StatusOr<v1::File> WriteFile(std::string_view path, std::string_view bytes, Context& context);

}  // namespace likeness
