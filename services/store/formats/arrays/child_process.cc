#include "services/store/formats/arrays/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "common/errors/wording.h"
#include "common/system/installation.h"
#include "services/store/formats/parser/protocol.h"

namespace likeness::store {
namespace {

constexpr int64_t kLeastSeconds = 30, kBytesPerFurtherSecond = 2 << 20;
// The cap is on processor time. This one is for a child that hangs without using any.
constexpr int kWallClockFactor = 10;
constexpr int kPollMilliseconds = 50;
constexpr size_t kLongestMessage = 1000;
constexpr int64_t kBlockBytes = 1 << 20;

absl::Status WriteTo(int descriptor, std::string_view bytes, Context& context) {
  while (!bytes.empty()) {
    RETURN_IF_ERROR(context.KeepGoing());
    const std::string_view block = TakeBytes(bytes, kBlockBytes);
    if (write(descriptor, block.data(), block.size()) != std::ssize(block)) {
      return SystemError(errno, "hand the file to its reader");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<pid_t> Spawn(std::vector<std::string> arguments, std::span<const int, 3> streams) {
  ASSIGN_OR_RETURN(const std::filesystem::path folder, ProgramFolder());
  const std::string program = folder / kParserProgram;
  std::vector<char*> argv = {const_cast<char*>(kParserProgram)};
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  // HDF5's default driver insists on a real path, which a file in memory lacks.
  char driver[] = "HDF5_DRIVER=stdio";
  char* environment[] = {driver, nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < 3; ++i) posix_spawn_file_actions_adddup2(&actions, streams[i], i);
  pid_t child;
  const int error =
      posix_spawn(&child, program.c_str(), &actions, nullptr, argv.data(), environment);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return SystemError(error, "start " + program);
  return child;
}

// Collects the child's message until it ends, or ends it.
absl::Status Await(pid_t child, int messages, int64_t seconds, Context& context) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::seconds(kWallClockFactor * seconds);
  std::string message;
  for (pollfd pending = {messages, POLLIN};;) {
    if (!context.KeepGoing().ok() || Clock::now() > deadline) kill(child, SIGKILL);
    if (poll(&pending, 1, kPollMilliseconds) <= 0) continue;
    char piece[kLongestMessage];
    const ssize_t count = read(messages, piece, sizeof(piece));
    if (count == 0) break;
    if (count > 0 && message.size() < kLongestMessage) message.append(piece, count);
  }
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
    return SystemError(errno, "await a reader");
  RETURN_IF_ERROR(context.KeepGoing());
  if (WIFSIGNALED(status)) {
    return BadInput(
        WTERMSIG(status) == SIGKILL ? "Its reader ran out of time or memory" : "Its reader crashed",
        ", so the file is probably damaged. Copy or save it again.");
  }
  switch (WEXITSTATUS(status)) {
    case 0:
      return absl::OkStatus();
    case kExitBadFile:
      return BadInput(Printable(message));
    case kExitTooLarge:
      return absl::ResourceExhaustedError(
          absl::StrCat(message, " than the budget of ", HumanBytes(context.memory_budget()),
                       " allows. Save an array as npy, which streams, or a sheet as CSV; or raise "
                       "LIKENESS_MEMORY_BUDGET."));
    default:
      return absl::InternalError(absl::StrCat(kParserProgram, " failed: ", Printable(message)));
  }
}

absl::StatusOr<ChildOutput> MapOutput(int descriptor) {
  const size_t size = lseek(descriptor, 0, SEEK_END);
  if (size == 0) return ChildOutput();
  void* mapped = mmap(nullptr, size, PROT_READ, MAP_SHARED | MAP_POPULATE, descriptor, 0);
  if (mapped == MAP_FAILED) return SystemError(errno, "map what was read");
  return ChildOutput{{static_cast<const char*>(mapped), size},
                     std::shared_ptr<void>(mapped, [size](void* start) { munmap(start, size); })};
}

}  // namespace

absl::StatusOr<ChildOutput> RunChild(std::string_view job, const Bytes& input_bytes,
                                     Context& context) {
  const auto copy = [&](ChildInput input) -> absl::Status {
    std::string block;
    for (int64_t offset = 0; offset < input_bytes.size; offset += std::ssize(block)) {
      block.resize(std::min(kBlockBytes, input_bytes.size - offset));
      RETURN_IF_ERROR(input_bytes.read(offset, block));
      RETURN_IF_ERROR(input(block));
    }
    return absl::OkStatus();
  };
  return RunChild(job, input_bytes.size, copy, context);
}

absl::StatusOr<ChildOutput> RunChild(std::string_view job, int64_t size,
                                     absl::FunctionRef<absl::Status(ChildInput)> write_input,
                                     Context& context) {
  // The file, a variable as its reader holds it, and the variables as they are handed back.
  RETURN_IF_ERROR(context.RequireMemory(3.0 * size, "Unlike an npy file, which streams, it"));
  const int64_t most_bytes = (context.memory_budget() - size) / 2;
  const int64_t seconds = kLeastSeconds + size / kBytesPerFurtherSecond;

  const int input = memfd_create("file", MFD_CLOEXEC),
            output = memfd_create("records", MFD_CLOEXEC);
  int messages[2] = {-1, -1};
  const absl::Cleanup close_all = [&] {
    for (const int descriptor : {input, output, messages[0], messages[1]}) {
      if (descriptor >= 0) close(descriptor);
    }
  };
  if (input < 0 || output < 0 || pipe2(messages, O_CLOEXEC) != 0) {
    return SystemError(errno, "prepare the file's reader");
  }
  RETURN_IF_ERROR(
      write_input([&](std::string_view bytes) { return WriteTo(input, bytes, context); }));
  ASSIGN_OR_RETURN(const pid_t child, Spawn({std::string(job), absl::StrCat(most_bytes),
                                             absl::StrCat(seconds), absl::StrCat(getpid())},
                                            std::array{input, output, messages[1]}));
  close(std::exchange(messages[1], -1));
  RETURN_IF_ERROR(Await(child, messages[0], seconds, context));
  return MapOutput(output);
}

}  // namespace likeness::store
