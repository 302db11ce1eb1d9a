// likeness-parse: runs the third-party readers of binary formats where a crash or a runaway
// allocation cannot harm the store.
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <new>
#include <tuple>

#include "services/store/formats/parser/parser.h"

namespace likeness::store {
namespace {

constexpr rlim_t kLibrariesBytes = 64 << 20;

constexpr std::pair<std::string_view, void (*)()> kJobs[] = {{"matlab", ParseMatlab},
                                                             {"eeglab", ParseEeglab},
                                                             {"npz", ParseNpz},
                                                             {"hdf5", ParseHdf5},
                                                             {"xlsx", ParseXlsx},
                                                             {"write-hdf5", WriteHdf5},
                                                             {"write-matlab5", WriteMatlab5},
                                                             {"write-matlab73", WriteMatlab73}};

void Limit(int resource, rlim_t most) {
  rlimit limit;
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_cur, most);
  if (setrlimit(resource, &limit) != 0) Fail("Cannot limit the reader's resources.", 1);
}

[[noreturn]] void FailTooLarge() { Fail("Unpacked, it needs more memory", kExitTooLarge); }

}  // namespace

void Fail(std::string_view message, int exit_status) {
  std::ignore = write(STDERR_FILENO, message.data(), message.size());
  _exit(exit_status);
}

std::string_view MapInput() {
  const off_t size = lseek(STDIN_FILENO, 0, SEEK_END);
  void* mapped = mmap(nullptr, size, PROT_READ, MAP_SHARED, STDIN_FILENO, 0);
  if (mapped == MAP_FAILED) Fail("Cannot map the file.", 1);
  return {static_cast<const char*>(mapped), static_cast<size_t>(size)};
}

void WriteAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) FailTooLarge();
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

void BeginRecord(Record::Kind kind, std::string_view name, uint64_t content_bytes,
                 int container_axes) {
  static int records = 0;
  if (++records > kMostVariables) {
    Fail("It holds more than " + std::to_string(kMostVariables) +
         " arrays. Save the one that is needed by itself.");
  }
  const Record record = {kind, container_axes, name.size(), content_bytes};
  WriteAll(STDOUT_FILENO, {reinterpret_cast<const char*>(&record), sizeof(record)});
  WriteAll(STDOUT_FILENO, name);
}

void WriteRemark(Record::Kind kind, std::string_view name, std::string_view remark) {
  BeginRecord(kind, name, remark.size());
  WriteAll(STDOUT_FILENO, remark);
}

}  // namespace likeness::store

int main(int argc, char** argv) {
  using namespace likeness::store;  // NOLINT(google-build-using-namespace)
  if (argc != 5) Fail("likeness-parse is run by the Likeness server. Use `likeness import`.\n");
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != std::atoll(argv[4])) return 1;
  std::signal(SIGXFSZ, SIG_IGN);
  std::set_new_handler(FailTooLarge);
  const rlim_t most_bytes = std::atoll(argv[2]);
  Limit(RLIMIT_CORE, 0);
  Limit(RLIMIT_DATA, most_bytes + kLibrariesBytes);
  Limit(RLIMIT_FSIZE, most_bytes);
  Limit(RLIMIT_CPU, std::atoll(argv[3]));
  for (const auto& [name, run] : kJobs) {
    if (name != argv[1]) continue;
    run();
    _exit(0);
  }
  Fail("It is of another build than the server.", 1);
}
