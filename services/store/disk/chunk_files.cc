#include "services/store/disk/chunk_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <future>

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

// 0 if there is no such file.
int64_t SizeOf(const fs::path& path) {
  struct stat file;
  return stat(path.c_str(), &file) == 0 ? file.st_size : 0;
}

fs::path SparedPath(const Scratch& spared, const std::string& project, const std::string& digest) {
  return *spared / absl::StrCat(project, ".", digest);
}

// Each sync waits for the disk to empty its cache, and those that wait together share one emptying.
absl::Status SyncAll(std::span<const fs::path> paths) {
  constexpr size_t kMostAtOnce = 16, kFilesWorthAThread = 8;
  std::atomic<size_t> next = 0;
  const auto sync = [&]() -> absl::Status {
    for (size_t i = next++; i < paths.size(); i = next++) RETURN_IF_ERROR(Sync(paths[i]));
    return absl::OkStatus();
  };
  std::vector<std::future<absl::Status>> others;
  while (others.size() + 1 < std::min(paths.size() / kFilesWorthAThread, kMostAtOnce)) {
    others.push_back(std::async(std::launch::async, sync));
  }
  absl::Status status = sync();
  for (std::future<absl::Status>& other : others) status.Update(other.get());
  return status;
}

}  // namespace

absl::Status ChunkFiles::Open() {
  RETURN_IF_ERROR(MakeFolder(home_ / kStagingFolder));
  std::error_code ignored;
  for (const auto& file : fs::directory_iterator(home_ / kStagingFolder)) {
    if (file.path().extension() == kStagedSuffix) fs::remove_all(file, ignored);
  }
  return MakeFolder(home_ / kChunksFolder);
}

ChunkFiles::Shelf& ChunkFiles::ShelfOf(const std::string& project) {
  const std::lock_guard lock(mutex_);
  return shelves_[project];
}

fs::path ChunkFiles::NewStagingPath() {
  return home_ / kStagingFolder / absl::StrCat(++staged_files_, kStagedSuffix);
}

std::vector<std::string> ChunkFiles::Projects() const {
  std::vector<std::string> projects;
  for (const auto& folder : fs::directory_iterator(home_ / kChunksFolder)) {
    if (folder.is_directory()) projects.push_back(folder.path().filename());
  }
  return projects;
}

int64_t ChunkFiles::Bytes(const std::string& project) {
  Shelf& shelf = ShelfOf(project);
  const std::lock_guard lock(shelf.mutex);
  if (!shelf.bytes) {
    int64_t bytes = 0;
    for (const std::string& digest : List(project)) bytes += SizeOf(PathOf(project, digest));
    shelf.bytes = bytes;
  }
  return *shelf.bytes + shelf.staged_bytes;
}

int64_t ChunkFiles::Remove(const std::string& project, const std::string& digest) {
  Scratch spared;
  if (const std::lock_guard lock(mutex_); !spared_.expired()) spared = spared_.lock();
  const fs::path path = PathOf(project, digest);
  Shelf& shelf = ShelfOf(project);
  const std::lock_guard lock(shelf.mutex);
  if (shelf.held.contains(digest)) return 0;
  const int64_t bytes = SizeOf(path);
  if ((spared ? rename(path.c_str(), SparedPath(spared, project, digest).c_str())
              : unlink(path.c_str())) != 0) {
    return 0;
  }
  // Between two links to one file, rename does nothing.
  if (spared) unlink(path.c_str());
  if (shelf.bytes) *shelf.bytes -= bytes;
  return bytes;
}

absl::StatusOr<Scratch> ChunkFiles::MakeScratch() {
  const fs::path path = NewStagingPath();
  RETURN_IF_ERROR(MakeFolder(path));
  return Scratch(new fs::path(path), [](const fs::path* folder) {
    std::error_code ignored;
    fs::remove_all(*folder, ignored);
    delete folder;
  });
}

absl::StatusOr<Scratch> ChunkFiles::SpareRemoved() {
  ASSIGN_OR_RETURN(const Scratch fresh, MakeScratch());
  const std::lock_guard lock(mutex_);
  if (Scratch kept = spared_.lock()) return kept;
  spared_ = fresh;
  return fresh;
}

absl::Status ChunkFiles::ReadChecked(const std::string& project, const std::string& digest,
                                     const Scratch& spared, std::string& bytes) {
  // A chunk moves only from the first place to the second.
  for (const fs::path& path : {PathOf(project, digest), SparedPath(spared, project, digest)}) {
    const absl::StatusOr<OpenFile> file = OpenFile::Open(path, O_RDONLY);
    if (!file.ok() && !fs::exists(path)) continue;
    RETURN_IF_ERROR(file.status());
    ASSIGN_OR_RETURN(const int64_t size, file->Size());
    bytes.resize(std::min(size, kChunkBytes + 1));
    RETURN_IF_ERROR(file->Read(0, bytes));
    return DigestOf(bytes) == digest ? absl::OkStatus() : SetAside(project, digest, *file);
  }
  return absl::NotFoundError(PathOf(project, digest).string() + " is missing.");
}

absl::Status ChunkFiles::Verify(const std::string& project, const std::string& digest,
                                const OpenFile& file) {
  const std::string path = PathOf(project, digest);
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
  if (hash.Finish() != digest) return SetAside(project, digest, file);
  RememberSound(path, ChangeTime(found));
  return absl::OkStatus();
}

absl::Status ChunkFiles::SetAside(const std::string& project, const std::string& digest,
                                  const OpenFile& damaged) {
  const std::string path = PathOf(project, digest);
  Shelf& shelf = ShelfOf(project);
  const std::lock_guard lock(shelf.mutex);
  // A sound file may have taken its place by now.
  if (struct stat opened, named; fstat(damaged.descriptor(), &opened) == 0 &&
                                 stat(path.c_str(), &named) == 0 && opened.st_ino == named.st_ino) {
    unlink((path + ".damaged").c_str());
    rename(path.c_str(), (path + ".damaged").c_str());
    shelf.bytes.reset();  // Its size need not be the one that was counted.
  }
  return absl::DataLossError(
      path + " is damaged. Import or compute its data again, or restore it from a backup.");
}

void ChunkFiles::RememberSound(const std::string& path, int64_t changed) {
  const std::lock_guard lock(mutex_);
  if (sound_.size() == kMostRemembered) sound_.clear();
  sound_[path] = changed;
}

ChunkLease::~ChunkLease() { Release(); }

void ChunkLease::Release() {
  Discard();
  const std::lock_guard own_lock(mutex_);
  if (held_.empty()) return;
  const std::lock_guard lock(shelf_.mutex);
  for (const std::string& digest : held_) shelf_.held.erase(shelf_.held.find(digest));
  held_.clear();
}

absl::StatusOr<v1::Chunk> ChunkLease::Put(std::string_view bytes) {
  v1::Chunk chunk;
  chunk.set_digest(DigestOf(bytes));
  chunk.set_size(bytes.size());
  RETURN_IF_ERROR(Validate(chunk));
  RETURN_IF_ERROR(Stage(chunk, true, [&](const fs::path& path) {
    if (files_.admit_) RETURN_IF_ERROR(files_.admit_(project_));
    return WriteWhole(path, bytes);
  }));
  return chunk;
}

absl::Status ChunkLease::PutKnown(const v1::Chunk& chunk, std::string_view bytes) {
  return Stage(chunk, true, [&](const fs::path& path) { return WriteWhole(path, bytes); });
}

absl::Status ChunkLease::Link(const v1::Chunk& chunk, const std::string& from_project) {
  return Stage(chunk, false, [&](const fs::path& path) {
    const fs::path source = files_.PathOf(from_project, chunk.digest());
    if (SizeOf(source) != chunk.size()) {
      return absl::DataLossError(
          "A chunk of it is missing or damaged. Its project has to import or compute it again.");
    }
    return link(source.c_str(), path.c_str()) == 0 ? absl::OkStatus()
                                                   : SystemError(errno, "link " + source.string());
  });
}

absl::Status ChunkLease::Stage(const v1::Chunk& chunk, bool sound,
                               absl::FunctionRef<absl::Status(const fs::path&)> make) {
  if (Hold(chunk)) return absl::OkStatus();
  if (const std::lock_guard lock(mutex_); staged_.contains(chunk.digest())) return absl::OkStatus();
  const Staged staged{files_.NewStagingPath(), chunk.size(), sound};
  shelf_.staged_bytes += staged.bytes;
  const absl::Status made = CatchExceptions([&] { return make(staged.path); });
  const std::lock_guard lock(mutex_);
  if (!made.ok() || !staged_.emplace(chunk.digest(), staged).second) Drop(staged);
  return made;
}

void ChunkLease::Drop(const Staged& staged) {
  unlink(staged.path.c_str());
  shelf_.staged_bytes -= staged.bytes;
}

// Arrays are read a row at a time, and opening the file would cost more than the row.
absl::StatusOr<std::shared_ptr<const OpenFile>> ChunkLease::Opened(const v1::Chunk& chunk) {
  std::unique_lock lock(mutex_);
  if (const auto found = open_.find(chunk.digest()); found != open_.end()) return found->second;
  const auto staged = staged_.find(chunk.digest());
  const bool published = staged == staged_.end();
  const fs::path path = published ? files_.PathOf(project_, chunk.digest()) : staged->second.path;
  const bool sound = !published && staged->second.sound;
  lock.unlock();
  ASSIGN_OR_RETURN(OpenFile file, OpenFile::Open(path, O_RDONLY));
  if (!sound) RETURN_IF_ERROR(files_.Verify(project_, chunk.digest(), file));
  lock.lock();
  if (open_.size() == kMostOpen) open_.clear();
  return open_[chunk.digest()] = std::make_shared<const OpenFile>(std::move(file));
}

absl::Status ChunkLease::Read(const v1::Chunk& chunk, int64_t offset, std::span<char> out) {
  ASSIGN_OR_RETURN(const auto file, Opened(chunk));
  return file->Read(offset, out);
}

bool ChunkLease::Hold(const v1::Chunk& chunk) {
  if (const std::lock_guard lock(mutex_); held_.insert(chunk.digest()).second) {
    const std::lock_guard shelf_lock(shelf_.mutex);
    shelf_.held.insert(chunk.digest());
  }
  return SizeOf(files_.PathOf(project_, chunk.digest())) == chunk.size();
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
  const fs::path folder = ChunkFolder(files_.home_, project_);
  RETURN_IF_ERROR(MakeFolder(folder));
  std::vector<fs::path> written;
  for (const auto& [digest, staged] : staged_) {
    if (staged.sound) written.push_back(staged.path);  // A linked file is on the disk already.
  }
  RETURN_IF_ERROR(CatchExceptions([&] { return SyncAll(written); }));
  for (auto staged = staged_.begin(); staged != staged_.end(); staged = staged_.erase(staged)) {
    RETURN_IF_ERROR(Shelve(staged->first, staged->second));
  }
  // Also covers a chunk that another lease has renamed but not yet synced.
  return Sync(folder);
}

absl::Status ChunkLease::Shelve(const std::string& digest, const Staged& staged) {
  const fs::path path = files_.PathOf(project_, digest);
  struct stat file;
  if (stat(staged.path.c_str(), &file) != 0) return SystemError(errno, "write " + path.string());
  const std::lock_guard lock(shelf_.mutex);
  const int64_t replaced = SizeOf(path);
  RETURN_IF_ERROR(Rename(staged.path, path));
  shelf_.staged_bytes -= staged.bytes;
  if (shelf_.bytes) *shelf_.bytes += staged.bytes - replaced;
  // What it replaces was another lease's copy, or else was damaged after it had been counted.
  if (replaced != 0 && replaced != staged.bytes) shelf_.bytes.reset();
  if (staged.sound) files_.RememberSound(path, ChangeTime(file));
  return absl::OkStatus();
}

void ChunkLease::Discard() {
  const std::lock_guard lock(mutex_);
  for (const auto& [digest, staged] : staged_) Drop(staged);
  staged_.clear();
  open_.clear();
}

}  // namespace likeness::store
