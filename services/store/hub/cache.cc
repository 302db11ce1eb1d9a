#include "services/store/hub/cache.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <nlohmann/json.hpp>
#include <thread>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "common/data/chunks.h"
#include "common/errors/wording.h"
#include "services/store/hub/settings.h"

namespace likeness::store {
namespace {

namespace fs = std::filesystem;
using OpenFile = std::unique_ptr<FILE, int (*)(FILE*)>;

absl::Status CannotWrite(const fs::path& path, int error_number = errno) {
  return SystemError(error_number, absl::StrCat("write ", path.string(),
                                                " in the model cache, which HF_HUB_CACHE moves"));
}

// What is made in the cache gets the permissions of its top folder. By this process's umask, it
// would shut out the others of a lab that shares a cache.
mode_t CacheMode() {
  struct stat top;
  return stat(HubCacheRoot().c_str(), &top) == 0 ? top.st_mode & ALLPERMS : S_IRWXU;
}

absl::Status MakeFolderFor(const fs::path& path) {
  const fs::path folder = path.parent_path();
  if (std::error_code absent; folder.empty() || fs::is_directory(folder, absent)) {
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(MakeFolderFor(folder));
  if (mkdir(folder.c_str(), S_IRWXU) == 0) {
    chmod(folder.c_str(), CacheMode() | S_IRWXU);
  } else if (errno != EEXIST) {
    return CannotWrite(folder);
  }
  return absl::OkStatus();
}

absl::StatusOr<OpenFile> Create(const fs::path& path) {
  RETURN_IF_ERROR(MakeFolderFor(path));
  OpenFile file(std::fopen(path.c_str(), "we"), std::fclose);
  if (file == nullptr) return CannotWrite(path);
  fchmod(fileno(file.get()), (CacheMode() | S_IRWXU) & DEFFILEMODE);
  return file;
}

// The lock that Hugging Face's libraries take too. It is held until the file is closed.
absl::StatusOr<OpenFile> Lock(const fs::path& folder, const std::string& name, Context* context) {
  const fs::path path = folder.parent_path() / ".locks" / folder.filename() / (name + ".lock");
  ASSIGN_OR_RETURN(OpenFile lock, Create(path));
  while (flock(fileno(lock.get()), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return CannotWrite(path);
    if (context != nullptr) RETURN_IF_ERROR(context->KeepGoing());
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return lock;
}

// `path` appears only if `produce` succeeds. The caller holds its lock.
absl::Status WriteWhole(const fs::path& path, absl::FunctionRef<absl::Status(ByteSink)> produce) {
  // On Lustre and GPFS, a lock may hold only within one host.
  char host[HOST_NAME_MAX + 1] = {};
  gethostname(host, HOST_NAME_MAX);
  const fs::path partial = absl::StrCat(path.native(), ".", host, ".incomplete");
  ASSIGN_OR_RETURN(const OpenFile file, Create(partial));
  const absl::Cleanup remove_partial = [&] { unlink(partial.c_str()); };
  RETURN_IF_ERROR(produce([&](std::string_view bytes) {
    const bool written = std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size();
    return written ? absl::OkStatus() : CannotWrite(path);
  }));
  const bool kept = std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0 &&
                    std::rename(partial.c_str(), path.c_str()) == 0;
  return kept ? absl::OkStatus() : CannotWrite(path);
}

// Tells whether bytes that come in pieces have an etag.
class EtagCheck {
 public:
  // Git's hash of a file is as long as that of a commit. Where both are SHA-256, an etag does not
  // show which kind it is.
  EtagCheck(std::string etag, int64_t size, std::string_view commit) : etag_(std::move(etag)) {
    const EVP_MD* const kind = etag_.size() == 40 ? EVP_sha1() : EVP_sha256();
    const auto add = [&](std::string_view start) {
      EVP_MD_CTX* const state = states_.emplace_back(EVP_MD_CTX_new(), EVP_MD_CTX_free).get();
      EVP_DigestInit(state, kind);
      EVP_DigestUpdate(state, start.data(), start.size());
    };
    if (etag_.size() == commit.size()) add(absl::StrCat("blob ", size) + '\0');
    if (kind == EVP_sha256()) add("");
  }

  void Update(std::string_view bytes) {
    for (const auto& state : states_) EVP_DigestUpdate(state.get(), bytes.data(), bytes.size());
  }

  bool Matches() {
    return std::ranges::any_of(states_, [this](const auto& state) {
      unsigned char hash[EVP_MAX_MD_SIZE];
      unsigned size = 0;
      EVP_DigestFinal(state.get(), hash, &size);
      return absl::BytesToHexString({reinterpret_cast<char*>(hash), size}) == etag_;
    });
  }

 private:
  std::string etag_;
  std::vector<std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)>> states_;
};

absl::Status DownloadChecked(const HubFile& file, ByteSink sink, Context& context) {
  EtagCheck check(file.etag, file.size, file.commit);
  const auto check_and_keep = [&](std::string_view bytes) {
    check.Update(bytes);
    return sink(bytes);
  };
  RETURN_IF_ERROR(DownloadHubFile(file, check_and_keep, context));
  if (check.Matches()) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("The download of ", file.name, " of ",
                                          Quoted(file.model_id),
                                          " does not match the hub's checksum. Try again."));
}

}  // namespace

HubCache::HubCache(const std::string& model_id)
    : folder_(HubCacheRoot() / ("models--" + absl::StrReplaceAll(model_id, {{"/", "--"}}))) {}

std::string HubCache::MainCommit() const {
  std::string commit;
  std::ifstream(folder_ / "refs/main") >> commit;
  return IsHubHash(commit) ? commit : "";
}

absl::Status HubCache::SetMainCommit(const std::string& commit) const {
  ASSIGN_OR_RETURN(const OpenFile lock, Lock(folder_, "main", nullptr));
  return WriteWhole(folder_ / "refs/main", [&](ByteSink sink) { return sink(commit); });
}

fs::path HubCache::PathOf(const std::string& commit, std::string_view name) const {
  return folder_ / "snapshots" / commit / name;
}

std::optional<std::set<std::string>> HubCache::Listing(const std::string& commit) const {
  const auto tree =
      nlohmann::json::parse(std::ifstream(folder_ / "trees" / (commit + ".json")), nullptr, false);
  const auto version = tree.find("format_version"), files = tree.find("files");
  if (version == tree.end() || *version != 1 || files == tree.end() || !files->is_object()) {
    return std::nullopt;
  }
  std::set<std::string> names;
  for (const auto& file : files->items()) names.insert(file.key());
  return names;
}

bool HubCache::KnowsAbsent(const std::string& commit, std::string_view name) const {
  std::error_code unmarked;
  return fs::is_regular_file(folder_ / ".no_exist" / commit / name, unmarked);
}

absl::Status HubCache::MarkAbsent(const std::string& commit, std::string_view name) const {
  return Create(folder_ / ".no_exist" / commit / name).status();
}

bool HubCache::Has(const std::string& commit, std::string_view name) const {
  std::error_code absent;
  return fs::is_regular_file(PathOf(commit, name), absent);
}

absl::Status HubCache::Add(const HubFile& file, Context& context) const {
  ASSIGN_OR_RETURN(const OpenFile lock, Lock(folder_, file.etag, &context));
  if (Has(file.commit, file.name)) return absl::OkStatus();
  const fs::path blob = folder_ / "blobs" / file.etag;
  std::error_code error;
  if (!fs::exists(blob, error)) {
    RETURN_IF_ERROR(
        WriteWhole(blob, [&](ByteSink sink) { return DownloadChecked(file, sink, context); }));
  }
  const fs::path link = PathOf(file.commit, file.name);
  RETURN_IF_ERROR(MakeFolderFor(link));
  fs::remove(link, error);  // A link stays behind when its blob is deleted.
  fs::create_symlink(blob.lexically_relative(link.parent_path()), link, error);
  return error ? CannotWrite(link, error.value()) : absl::OkStatus();
}

absl::Status HubCache::Read(const std::string& commit, std::string_view name, ByteSink sink,
                            Context& context) const {
  const fs::path link = PathOf(commit, name);
  std::error_code error;
  const fs::path blob = fs::canonical(link, error);
  const int64_t size = error ? 0 : fs::file_size(blob, error);
  const OpenFile file(std::fopen(blob.c_str(), "re"), std::fclose);
  if (error || file == nullptr) {
    return SystemError(error ? error.value() : errno, "read " + link.string());
  }
  context.BeginStage("Storing the model", size);
  // blobs/ETAG may itself link to a file that repositories share, whose name is another hash.
  const std::string etag = fs::read_symlink(link, error).filename();
  EtagCheck check(etag, size, commit);
  std::string buffer(std::min(size, 4 * kChunkBytes), '\0');
  while (const size_t count = std::fread(buffer.data(), 1, buffer.size(), file.get())) {
    const std::string_view bytes(buffer.data(), count);
    RETURN_IF_ERROR(context.ParallelFor(2, [&](int64_t task, int) {
      if (task == 0) return sink(bytes);
      check.Update(bytes);
      return absl::OkStatus();
    }));
    context.Advance(count);
  }
  if (std::ferror(file.get()) != 0) return SystemError(EIO, "read " + link.string());
  // A cache that was copied without its links has no etags to check against.
  if (!IsHubHash(etag) || check.Matches()) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("The cached copy of ", name, " is damaged. Delete ",
                                          blob.string(), " and try again."));
}

}  // namespace likeness::store
