#include "common/disk/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <fstream>

namespace likeness {

absl::StatusOr<OpenFile> OpenFile::Open(const std::filesystem::path& path, int flags) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, 0600);
  if (descriptor < 0) return SystemError(errno, "open " + path.string());
  return OpenFile(descriptor, path);
}

OpenFile::~OpenFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<int64_t> OpenFile::Size() const {
  struct stat file;
  if (fstat(descriptor_, &file) != 0) return SystemError(errno, "read " + path_.string());
  return file.st_size;
}

absl::Status OpenFile::Write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0) return SystemError(errno, "write in " + path_.parent_path().string());
    bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::Status OpenFile::Read(int64_t offset, std::span<char> out) const {
  while (!out.empty()) {
    const ssize_t count = pread(descriptor_, out.data(), out.size(), offset);
    if (count < 0) return SystemError(errno, "read " + path_.string());
    if (count == 0) return absl::DataLossError(path_.string() + " is cut short.");
    offset += count;
    out = out.subspan(count);
  }
  return absl::OkStatus();
}

absl::Status WriteWhole(const std::filesystem::path& path, std::string_view bytes) {
  ASSIGN_OR_RETURN(const OpenFile file, OpenFile::Open(path, O_WRONLY | O_CREAT | O_TRUNC));
  RETURN_IF_ERROR(file.Write(bytes));
  sync_file_range(file.descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);
  // NFS reports a failed write when a descriptor is closed, and need not tell a later Sync.
  const int copy = fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0);
  if (copy >= 0 && close(copy) == 0) return absl::OkStatus();
  return SystemError(errno, "write in " + path.parent_path().string());
}

absl::Status ReadWhole(const std::filesystem::path& path, int64_t most_bytes, std::string& bytes) {
  ASSIGN_OR_RETURN(const OpenFile file, OpenFile::Open(path, O_RDONLY));
  ASSIGN_OR_RETURN(const int64_t size, file.Size());
  if (size > most_bytes) return absl::DataLossError(path.string() + " is longer than it can be.");
  bytes.resize(size);
  return file.Read(0, bytes);
}

absl::Status Rename(const std::filesystem::path& from, const std::filesystem::path& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus()
                                               : SystemError(errno, "write " + to.string());
}

absl::Status Sync(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const OpenFile file, OpenFile::Open(path, O_RDONLY));
  if (fsync(file.descriptor()) == 0) return absl::OkStatus();
  const int error_number = errno;
  // Some shared and FUSE file systems have no sync for a folder.
  if (std::error_code error; error_number == EINVAL && std::filesystem::is_directory(path, error)) {
    return absl::OkStatus();
  }
  return SystemError(error_number, "sync " + path.string());
}

absl::Status MakeFolder(const std::filesystem::path& path) {
  if (std::error_code error; std::filesystem::is_directory(path, error)) return absl::OkStatus();
  RETURN_IF_ERROR(MakeFolder(path.parent_path()));
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) {
    return SystemError(errno, "make the folder " + path.string());
  }
  return Sync(path.parent_path());
}

absl::StatusOr<OpenFile> LockFolder(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "lock";
  ASSIGN_OR_RETURN(OpenFile lock, OpenFile::Open(path, O_RDWR | O_CREAT));
  // Linux passes flock on to an NFS server, so it holds across hosts.
  if (flock(lock.descriptor(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return SystemError(errno, "lock " + path.string());
    std::string owner;
    std::getline(std::ifstream(path), owner);
    return absl::FailedPreconditionError(absl::StrCat(
        "The store in ", folder.string(), " is in use by ",
        owner.empty() ? "another process" : owner,
        ". Run `likeness stop` there, reach it with --server, or set another LIKENESS_HOME."));
  }
  char host[HOST_NAME_MAX + 1] = {};
  gethostname(host, HOST_NAME_MAX);
  // The owner's name is a courtesy, which a full disk may deny.
  lock.Write(absl::StrCat("process ", getpid(), " on ", host, "\n")).IgnoreError();
  return lock;
}

}  // namespace likeness
