#include "services/store/disk/chunk_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/data/digest.h"
#include "common/data/kinds.h"

namespace likeness::store {

namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStagedSuffix = ".likeness-chunk";
constexpr size_t kMostRemembered = 200'000;
constexpr size_t kMostOpen = 16;

int64_t ChangeTime(const struct stat& file) {
  return file.st_mtim.tv_sec * 1'000'000'000 + file.st_mtim.tv_nsec;
}

}  // namespace

absl::Status ChunkFiles::Open() {
  RETURN_IF_ERROR(MakeFolder(Staging()));
  for (const auto& file : fs::directory_iterator(Staging())) {
    if (file.path().extension() == kStagedSuffix) unlink(file.path().c_str());
  }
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

absl::Status ChunkFiles::Verify(const std::string& path, const OpenFile& file,
                                const v1::Chunk& chunk) {
  struct stat found;
  if (fstat(file.descriptor(), &found) != 0) return SystemError(errno, "read " + path);
  if (const std::lock_guard lock(mutex_);
      sound_.contains(path) && sound_[path] == ChangeTime(found))
    return absl::OkStatus();
  Sha256 hash;
  std::string block(1 << 16, '\0');
  for (int64_t offset = 0; offset < found.st_size; offset += block.size()) {
    block.resize(std::min<int64_t>(block.size(), found.st_size - offset));
    RETURN_IF_ERROR(file.Read(offset, block));
    hash.Update(block);
  }
  if (hash.Finish() != chunk.digest()) {
    rename(path.c_str(), (path + ".damaged").c_str());
    return absl::DataLossError(
        path + " is damaged. Import or compute its data again, or restore it from a backup.");
  }
  RememberSound(path, ChangeTime(found));
  return absl::OkStatus();
}

void ChunkFiles::RememberSound(const std::string& path, int64_t changed) {
  const std::lock_guard lock(mutex_);
  if (sound_.size() == kMostRemembered) sound_.clear();
  sound_[path] = changed;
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
  const fs::path path = files_.Staging() / absl::StrCat(++files_.staged_files_, kStagedSuffix);
  ASSIGN_OR_RETURN(const OpenFile file, OpenFile::Open(path, O_WRONLY | O_CREAT | O_TRUNC));
  const absl::Status written = file.Write(bytes);
  // The disk starts now, so that Publish has little to wait for.
  sync_file_range(file.descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);
  const std::lock_guard lock(mutex_);
  if (!written.ok() || !staged_.emplace(chunk.digest(), path).second) unlink(path.c_str());
  RETURN_IF_ERROR(written);
  return chunk;
}

// Arrays are read a row at a time, and opening the file would cost more than the row.
absl::StatusOr<std::shared_ptr<const OpenFile>> ChunkLease::Opened(const v1::Chunk& chunk) {
  std::unique_lock lock(mutex_);
  if (const auto found = open_.find(chunk.digest()); found != open_.end()) return found->second;
  const bool staged = staged_.contains(chunk.digest());
  const fs::path path = staged ? staged_[chunk.digest()] : folder_ / chunk.digest();
  lock.unlock();
  ASSIGN_OR_RETURN(OpenFile file, OpenFile::Open(path, O_RDONLY));
  if (!staged) RETURN_IF_ERROR(files_.Verify(path, file, chunk));
  lock.lock();
  if (open_.size() == kMostOpen) open_.clear();
  return open_[chunk.digest()] = std::make_shared<const OpenFile>(std::move(file));
}

absl::Status ChunkLease::Read(const v1::Chunk& chunk, int64_t offset, std::span<char> out) {
  ASSIGN_OR_RETURN(const auto file, Opened(chunk));
  return file->Read(offset, out);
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
                                              chunk->size(),
                                              " bytes. Upload, import or compute its data again."));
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
    const std::string path = folder_ / staged->first;
    struct stat file;
    if (stat(staged->second.c_str(), &file) != 0 ||
        rename(staged->second.c_str(), path.c_str()) != 0) {
      return SystemError(errno, "write in " + folder_.string());
    }
    files_.RememberSound(path, ChangeTime(file));
  }
  // Also covers a chunk that another lease has renamed but not yet synced.
  return Sync(folder_);
}

void ChunkLease::Discard() {
  const std::lock_guard lock(mutex_);
  for (const auto& [digest, path] : staged_) unlink(path.c_str());
  staged_.clear();
  open_.clear();
}

}  // namespace likeness::store
