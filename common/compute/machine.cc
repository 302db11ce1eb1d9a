#include "common/compute/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace likeness {
namespace {

// The text after the last colon of the first line that starts with `key`.
std::string ProcField(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) {
      return std::string(absl::StripAsciiWhitespace(line.substr(line.rfind(':') + 1)));
    }
  }
  return "";
}

// This process's cgroup (v2) and those above it, any of which may set a limit.
std::vector<std::filesystem::path> Cgroups() {
  std::vector<std::filesystem::path> folders = {"/sys/fs/cgroup"};
  for (const auto& part :
       std::filesystem::path(ProcField("/proc/self/cgroup", "0::")).relative_path()) {
    folders.push_back(folders.back() / part);
  }
  return folders;
}

}  // namespace

int AvailableThreads() {
  cpu_set_t allowed;
  int64_t threads = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : sysconf(_SC_NPROCESSORS_ONLN);
  for (const auto& cgroup : Cgroups()) {
    if (int64_t quota, period; std::ifstream(cgroup / "cpu.max") >> quota >> period) {
      threads = std::min(threads, (quota + period - 1) / period);
    }
  }
  return static_cast<int>(threads);
}

int64_t AvailableMemory() {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const auto& cgroup : Cgroups()) {
    if (int64_t limit; std::ifstream(cgroup / "memory.max") >> limit)
      bytes = std::min(bytes, limit);
  }
  return bytes;
}

std::string ProcessorType() {
  constexpr const char* kPath = "/proc/cpuinfo";
  return absl::StrCat("cpu: ", ProcField(kPath, "model name"), " (family ",
                      ProcField(kPath, "cpu family"), ", model ", ProcField(kPath, "model\t"), ")");
}

}  // namespace likeness
