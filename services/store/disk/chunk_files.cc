#include "services/store/disk/chunk_files.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/data/digest.h"
#include "common/data/kinds.h"
#include "services/store/disk/files.h"

namespace likeness::store {

namespace fs = std::filesystem;

absl::Status ChunkFiles::Open() {
  RETURN_IF_ERROR(MakeFolder(Staging()));
  for (const auto& file : fs::directory_iterator(Staging())) unlink(file.path().c_str());
  return MakeFolder(home_ / "chunks");
}

std::map<std::string, std::vector<std::string>> ChunkFiles::List() const {
  std::map<std::string, std::vector<std::string>> digests;
  std::error_code not_a_folder;
  for (const auto& project : fs::directory_iterator(home_ / "chunks")) {
    for (const auto& file : fs::directory_iterator(project, not_a_folder)) {
      const std::string name = file.path().filename();
      if (IsDigest(name)) digests[project.path().filename()].push_back(name);
    }
  }
  return digests;
}

void ChunkFiles::Remove(const std::string& project, const std::string& digest) {
  const std::string path = Folder(project) / digest;
  const std::lock_guard lock(mutex_);
  if (!held_.contains(path)) unlink(path.c_str());
}

ChunkLease::~ChunkLease() {
  Discard();
  const std::lock_guard lock(files_.mutex_);
  for (const std::string& path : held_) files_.held_.erase(files_.held_.find(path));
}

absl::StatusOr<v1::Chunk> ChunkLease::Put(std::string_view bytes) {
  v1::Chunk chunk;
  chunk.set_digest(DigestOf(bytes));
  chunk.set_size(bytes.size());
  RETURN_IF_ERROR(Validate(chunk));
  if (Hold(chunk)) return chunk;
  const fs::path path = files_.Staging() / absl::StrCat(++files_.staged_files_);
  ASSIGN_OR_RETURN(const OpenFile file, OpenFile::Open(path, O_WRONLY | O_CREAT | O_TRUNC));
  const absl::Status written = file.Write(bytes);
  // The disk starts now, so that Publish has little to wait for.
  sync_file_range(file.descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);
  const std::lock_guard lock(mutex_);
  if (!written.ok() || !staged_.emplace(chunk.digest(), path).second) unlink(path.c_str());
  RETURN_IF_ERROR(written);
  return chunk;
}

absl::Status ChunkLease::Read(const v1::Chunk& chunk, int64_t offset, std::span<char> out) {
  fs::path path = folder_ / chunk.digest();
  {
    const std::lock_guard lock(mutex_);
    if (const auto staged = staged_.find(chunk.digest()); staged != staged_.end())
      path = staged->second;
  }
  ASSIGN_OR_RETURN(const OpenFile file, OpenFile::Open(path, O_RDONLY));
  while (!out.empty()) {
    const ssize_t count = pread(file.descriptor(), out.data(), out.size(), offset);
    if (count < 0) return SystemError(errno, "read " + path.string());
    if (count == 0) return absl::DataLossError(path.string() + " is cut short. Import it again.");
    offset += count;
    out = out.subspan(count);
  }
  return absl::OkStatus();
}

bool ChunkLease::Hold(const v1::Chunk& chunk) {
  const std::string path = folder_ / chunk.digest();
  {
    const std::scoped_lock lock(mutex_, files_.mutex_);
    if (held_.insert(path).second) files_.held_.insert(path);
  }
  std::error_code absent;
  return fs::file_size(path, absent) == static_cast<uintmax_t>(chunk.size());
}

absl::Status ChunkLease::HoldAll(const google::protobuf::Message& message) {
  for (const v1::Chunk* chunk : ChunksIn(message)) {
    RETURN_IF_ERROR(Validate(*chunk));
    if (!Hold(*chunk)) {
      return absl::NotFoundError(absl::StrCat("The project has no chunk ", chunk->digest(), " of ",
                                              chunk->size(), " bytes. Upload its file again."));
    }
  }
  return absl::OkStatus();
}

absl::Status ChunkLease::Publish() {
  const std::lock_guard lock(mutex_);
  if (held_.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(MakeFolder(folder_));
  for (const auto& [digest, path] : staged_) RETURN_IF_ERROR(Sync(path));
  for (auto staged = staged_.begin(); staged != staged_.end(); staged = staged_.erase(staged)) {
    if (rename(staged->second.c_str(), (folder_ / staged->first).c_str()) != 0) {
      return SystemError(errno, "write in " + folder_.string());
    }
  }
  // Also covers a chunk that another lease has renamed but not yet synced.
  return Sync(folder_);
}

void ChunkLease::Discard() {
  const std::lock_guard lock(mutex_);
  for (const auto& [digest, path] : staged_) unlink(path.c_str());
  staged_.clear();
}

}  // namespace likeness::store
