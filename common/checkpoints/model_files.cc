#include "common/checkpoints/model_files.h"

#include <algorithm>

#include "common/data/chunks.h"
#include "common/errors/wording.h"

namespace likeness {

ModelFiles FilesOf(const v1::Model& model, Context& context) {
  ModelFiles files;
  for (const v1::File& file : model.files()) {
    const ChunkReader reader(file.chunks(), context.chunks());
    // One tensor may be most of a network, as in VGG, so a long read is shared among threads.
    const auto read = [reader, &context](int64_t offset, std::span<char> out) {
      const int64_t size = std::ssize(out);
      if (size <= kChunkBytes) return reader.Read(offset, out);
      const int64_t first = offset / kChunkBytes;
      const int64_t count = (offset + size - 1) / kChunkBytes - first + 1;
      return context.ParallelFor(count, [&](int64_t index, int) {
        const int64_t start = std::max(offset, (first + index) * kChunkBytes);
        const int64_t end = std::min(offset + size, (first + index + 1) * kChunkBytes);
        return reader.Read(start, out.subspan(start - offset, end - start));
      });
    };
    files[file.path()] = {reader.size(), read};
  }
  return files;
}

absl::Status RequireFile(const ModelFiles& files, const std::string& name) {
  if (files.contains(name)) return absl::OkStatus();
  return BadInput("It has no ", name, ". Give the whole folder that the model was saved in.");
}

absl::StatusOr<std::string> ReadWhole(const ModelFiles& files, const std::string& name,
                                      int64_t most_bytes) {
  RETURN_IF_ERROR(RequireFile(files, name));
  const auto file = files.find(name);
  if (file->second.size > most_bytes) {
    return BadInput(name, " is larger than ", HumanBytes(most_bytes), ".");
  }
  std::string content(file->second.size, '\0');
  RETURN_IF_ERROR(file->second.read(0, content));
  return content;
}

}  // namespace likeness
