#include "clients/cli/connection/local_server.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "clients/cli/files/data_argument.h"
#include "clients/cli/terminal/interrupt.h"
#include "clients/cli/terminal/progress.h"
#include "common/api/build.h"
#include "common/disk/files.h"
#include "common/errors/wording.h"
#include "common/rpc/endpoint.h"
#include "common/system/environment.h"
#include "common/system/installation.h"
#include "common/system/small_file.h"
#include "google/protobuf/empty.pb.h"

namespace likeness::cli {
namespace {

namespace fs = std::filesystem;

constexpr char kIdleFlag[] = "--leave-after-idle";
constexpr char kIdleSeconds[] = "600";
constexpr absl::Duration kPollInterval = absl::Milliseconds(2);
// Long enough for a racing client's server to start listening, or for a stopping one to go.
constexpr absl::Duration kWaitForStore = absl::Seconds(5);
constexpr absl::Duration kWaitForProcess = absl::Minutes(2);

// The paths that the server reads from its environment, besides its home.
constexpr const char* kPathVariables[] = {
    "HF_HOME",        "HF_HUB_CACHE",   "HUGGINGFACE_HUB_CACHE", "HF_TOKEN_PATH",
    "XDG_CACHE_HOME", "CURL_CA_BUNDLE", "SSL_CERT_FILE"};

// A plain connect, because gRPC backs off for a second after a refusal.
bool IsListening(const fs::path& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.native().copy(address.sun_path, sizeof address.sun_path - 1);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const bool connected = connect(probe, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
  close(probe);
  return connected;
}

// Empty if there is no such process.
std::string ProcessFile(int64_t process, std::string_view name) {
  return ReadSmallFile(absl::StrCat("/proc/", process, "/", name)).value_or("");
}

// A zombie has: it holds nothing, and in a container nobody may ever reap it.
bool HasGone(int64_t process) {
  const std::string status = ProcessFile(process, "status");
  return status.empty() ||
         (absl::StrContains(status, "State:\tZ") && absl::StrContains(status, "Threads:\t1\n"));
}

absl::Status CheckProgram(const fs::path& program) {
  if (access(program.c_str(), X_OK) == 0) return absl::OkStatus();
  return SystemError(errno, "run the local server " + program.string());
}

// The child keeps nothing of ours: a pipe that it held would keep our caller waiting.
absl::StatusOr<pid_t> Spawn(const fs::path& program, const fs::path& log) {
  const int output = open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  if (output < 0) return SystemError(errno, "write " + log.string());
  const absl::Cleanup close_output = [&] { close(output); };
  std::vector<int> descriptors;
  for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
    descriptors.push_back(std::stoi(entry.path().filename()));
  }
  const pid_t child = fork();
  if (child < 0) return SystemError(errno, "start the local server");
  if (child > 0) return child;

  setsid();
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  for (const int descriptor : descriptors) {
    if (descriptor > STDERR_FILENO) close(descriptor);
  }
  if (chdir("/") == 0) execl(program.c_str(), program.c_str(), kIdleFlag, kIdleSeconds, nullptr);
  _exit(127);
}

// Why a server ended: the last of what it wrote to the log after `offset`.
absl::Status ExitError(int wait_status, const fs::path& log, int64_t offset) {
  constexpr int64_t kMostBytes = 1000;
  std::ifstream stream(log, std::ios::ate);
  stream.seekg(std::max<int64_t>(offset, static_cast<int64_t>(stream.tellg()) - kMostBytes));
  std::string reason(std::istreambuf_iterator<char>(stream), {});
  absl::StripAsciiWhitespace(&reason);
  if (WIFSIGNALED(wait_status)) {
    absl::StrAppend(&reason, reason.empty() ? "" : "\n", strsignal(WTERMSIG(wait_status)), ".");
  } else if (reason.empty()) {
    reason = absl::StrCat("It exited with status ", WEXITSTATUS(wait_status), ".");
  }
  return absl::FailedPreconditionError(
      absl::StrCat("The local server did not start. From ", log.string(), ":\n", reason));
}

absl::Status StopAndWait(const Client& client, int64_t process, bool only_if_idle) {
  v1::StopServerRequest request;
  request.set_only_if_idle(only_if_idle);
  google::protobuf::Empty empty;
  // It may be gone before it has answered.
  if (const absl::Status status = client.Call(request, empty); !absl::IsUnavailable(status)) {
    RETURN_IF_ERROR(status);
  }
  ProgressBar bar(ProgressBar::Unit::kCount);
  for (const absl::Time deadline = absl::Now() + kWaitForProcess; absl::Now() < deadline;) {
    if (HasGone(process)) return absl::OkStatus();
    RETURN_IF_ERROR(KeepGoing());
    bar.Show("Stopping the local server", 0, 0);
    absl::SleepFor(kPollInterval);
  }
  return absl::DeadlineExceededError(
      absl::StrCat("The local server (process ", process, ") has not stopped. Kill it."));
}

// Stops a background server that has no job. `who` starts the refusal.
absl::Status StopIfSpare(const Client& client, const v1::Server& server, std::string_view who) {
  const std::string subject = absl::StrCat(who, " (process ", server.process_id(), ")");
  const std::string command_line = ProcessFile(server.process_id(), "cmdline");
  if (!command_line.empty() && !absl::StrContains(command_line, kIdleFlag)) {
    return absl::FailedPreconditionError(
        subject + " is running in the foreground. End it first with `likeness stop`.");
  }
  const absl::Status status = StopAndWait(client, server.process_id(), /*only_if_idle=*/true);
  if (!absl::IsFailedPrecondition(status)) return status;
  return absl::FailedPreconditionError(
      subject + " is busy. Let its jobs end (`likeness jobs ls`), or run `likeness stop`.");
}

}  // namespace

absl::StatusOr<LocalServer> LocalServer::Find() {
  LocalServer server;
  server.home_ = LocalHome();
  ASSIGN_OR_RETURN(server.socket_, LocalSocket(server.home_));
  ASSIGN_OR_RETURN(const fs::path folder, ProgramFolder());
  server.program_ = folder / "likeness-local";
  // A relative path would mean another folder to a server in the background.
  setenv("LIKENESS_HOME", server.home_.c_str(), 1);
  for (const char* name : kPathVariables) {
    const std::string path = Variable(name);
    // The server itself fills in ~ and $NAME.
    if (path.find_first_not_of("~$") == 0) setenv(name, fs::absolute(path).c_str(), 1);
  }
  return server;
}

bool LocalServer::IsClusters() const { return PathExists(home_ / kClusterMark); }

absl::Status LocalServer::CheckNotClusters() const {
  if (!IsClusters()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      home_.string(), " is the store of a cluster. Start and stop its likeness-store as it was ",
      "deployed. If this is a copy to work on alone, remove the file ", Quoted(kClusterMark),
      " from it."));
}

absl::StatusOr<Client> LocalServer::Open(const Endpoint& endpoint) const {
  return Client::Open({.address = address(), .project = endpoint.project});
}

absl::StatusOr<std::optional<LocalServer::Running>> LocalServer::Reach(
    const Endpoint& endpoint) const {
  if (!IsListening(socket_)) return std::nullopt;
  ASSIGN_OR_RETURN(Client client, Open(endpoint));
  v1::Server server;
  const absl::Status status = client.Call(v1::GetServerRequest(), server);
  // A server that is shutting down gives either.
  if (absl::IsUnavailable(status) || absl::IsCancelled(status)) return std::nullopt;
  RETURN_IF_ERROR(status);
  return Running{std::move(client), std::move(server)};
}

absl::StatusOr<LocalServer::Running> LocalServer::Start(const Endpoint& endpoint) const {
  RETURN_IF_ERROR(CheckProgram(program_));
  RETURN_IF_ERROR(MakeFolder(home_));
  pid_t child = 0;
  // One that lost a race might otherwise take the store later, when nobody expects it.
  const absl::Cleanup end_unused_child = [&] {
    if (child > 0) kill(child, SIGTERM);
  };
  int64_t log_offset = 0;
  ProgressBar bar(ProgressBar::Unit::kCount);
  const absl::Time start = absl::Now();
  for (absl::Time next_spawn = start; absl::Now() < start + kWaitForProcess;) {
    if (child == 0 && absl::Now() >= next_spawn) {
      log_offset = fs::is_regular_file(log()) ? fs::file_size(log()) : 0;
      ASSIGN_OR_RETURN(child, Spawn(program_, log()));
    }
    ASSIGN_OR_RETURN(std::optional<Running> running, Reach(endpoint));
    if (running) {
      if (running->server.process_id() == child) child = 0;
      return *std::move(running);
    }
    if (int status = 0; child > 0 && waitpid(child, &status, WNOHANG) == child) {
      child = 0;
      const bool in_use = WIFEXITED(status) && WEXITSTATUS(status) == kExitStoreInUse;
      if (!in_use || absl::Now() > start + kWaitForStore) {
        return ExitError(status, log(), log_offset);
      }
      next_spawn = absl::Now() + absl::Milliseconds(250);
    }
    RETURN_IF_ERROR(KeepGoing());
    bar.Show("Starting the local server", 0, 0);
    absl::SleepFor(kPollInterval);
  }
  return absl::DeadlineExceededError("The local server is not answering. See " + log().string());
}

absl::StatusOr<Client> LocalServer::Connect(const Endpoint& endpoint, bool any_build) const {
  if (IsClusters()) return Open(endpoint);
  ASSIGN_OR_RETURN(const std::optional<Running> running, Reach(endpoint));
  if (running) {
    if (running->server.build() == BuildDigest()) return running->client;
    const absl::Status status =
        StopIfSpare(running->client, running->server, "A local server of another build");
    if (any_build && absl::IsFailedPrecondition(status)) return running->client;
    RETURN_IF_ERROR(status);
  }
  ASSIGN_OR_RETURN(const Running started, Start(endpoint));
  if (started.server.build() == BuildDigest()) return started.client;
  return absl::FailedPreconditionError(absl::StrCat(
      program_.string(), " is not of the same build as this program. Build both again."));
}

absl::StatusOr<std::optional<v1::Server>> LocalServer::Stop() const {
  RETURN_IF_ERROR(CheckNotClusters());
  ASSIGN_OR_RETURN(const std::optional<Running> running, Reach({}));
  if (!running) return std::nullopt;
  RETURN_IF_ERROR(
      StopAndWait(running->client, running->server.process_id(), /*only_if_idle=*/false));
  return running->server;
}

absl::Status LocalServer::Become(const std::vector<std::string>& arguments) const {
  RETURN_IF_ERROR(CheckNotClusters());
  RETURN_IF_ERROR(CheckProgram(program_));
  RETURN_IF_ERROR(MakeFolder(home_));
  ASSIGN_OR_RETURN(const std::optional<Running> running, Reach({}));
  if (running) {
    RETURN_IF_ERROR(StopIfSpare(running->client, running->server, "The local server"));
  }
  return Execute(arguments);
}

absl::Status LocalServer::Execute(const std::vector<std::string>& arguments) const {
  std::fflush(stdout);
  std::vector<const char*> words = {program_.c_str()};
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  words.push_back(nullptr);
  execv(program_.c_str(), const_cast<char**>(words.data()));
  return SystemError(errno, "run " + program_.string());
}

}  // namespace likeness::cli
