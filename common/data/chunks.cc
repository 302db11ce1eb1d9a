#include "common/data/chunks.h"

#include <algorithm>

namespace likeness {

int64_t TotalBytes(const Chunks& chunks) {
  int64_t total = 0;
  for (const v1::Chunk& chunk : chunks) total += chunk.size();
  return total;
}

ChunkReader::ChunkReader(const Chunks& chunks, ChunkStore& store)
    : chunks_(chunks), store_(store), starts_{0} {
  for (const v1::Chunk& chunk : chunks) starts_.push_back(starts_.back() + chunk.size());
}

absl::Status ChunkReader::Read(int64_t offset, std::span<char> out) const {
  if (offset < 0 || offset > size() || std::ssize(out) > size() - offset) {
    return absl::OutOfRangeError(absl::StrCat("It ends early, after ", size(), " bytes."));
  }
  int index = static_cast<int>(std::ranges::upper_bound(starts_, offset) - starts_.begin()) - 1;
  for (; !out.empty(); ++index) {
    const int64_t count = std::min<int64_t>(out.size(), starts_[index + 1] - offset);
    RETURN_IF_ERROR(store_.Read(chunks_[index], offset - starts_[index], out.first(count)));
    offset += count;
    out = out.subspan(count);
  }
  return absl::OkStatus();
}

absl::Status ChunkWriter::Append(std::string_view bytes, bool last) {
  std::vector<std::string_view> pieces;
  if (!pending_.empty()) {
    const std::string_view top_up = bytes.substr(0, kChunkBytes - pending_.size());
    pending_ += top_up;
    if (pending_.size() < kChunkBytes && !last) return absl::OkStatus();
    bytes.remove_prefix(top_up.size());
    pieces.push_back(pending_);
  }
  while (bytes.size() >= (last ? 1 : kChunkBytes)) {
    bytes.remove_prefix(pieces.emplace_back(bytes.substr(0, kChunkBytes)).size());
  }
  const int first = chunks_.size();
  for (size_t i = 0; i < pieces.size(); ++i) chunks_.Add();
  RETURN_IF_ERROR(context_.ParallelFor(pieces.size(), [&](int64_t i, int) -> absl::Status {
    ASSIGN_OR_RETURN(chunks_[first + i], context_.chunks().Put(pieces[i]));
    return absl::OkStatus();
  }));
  pending_ = bytes;
  return absl::OkStatus();
}

absl::StatusOr<Chunks> ChunkWriter::Finish() {
  RETURN_IF_ERROR(Append({}, true));
  return std::move(chunks_);
}

absl::StatusOr<std::string> ReadFile(const v1::File& file, Context& context) {
  const ChunkReader reader(file.chunks(), context.chunks());
  RETURN_IF_ERROR(context.RequireMemory(reader.size(), file.path()));
  std::string bytes(reader.size(), '\0');
  RETURN_IF_ERROR(reader.Read(0, bytes));
  return bytes;
}

absl::StatusOr<v1::File> WriteFile(std::string_view path, std::string_view bytes,
                                   Context& context) {
  ChunkWriter writer(context);
  RETURN_IF_ERROR(writer.Append(bytes));
  v1::File file;
  file.set_path(path);
  ASSIGN_OR_RETURN(*file.mutable_chunks(), writer.Finish());
  return file;
}

}  // namespace likeness
