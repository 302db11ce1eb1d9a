#include "common/process/process.h"

#include <grpcpp/generic/callback_generic_service.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <prometheus/exposer.h>
#include <signal.h>
#include <sys/stat.h>

#include <atomic>
#include <iostream>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink_registry.h"
#include "common/compute/machine.h"
#include "common/errors/wording.h"
#include "common/rpc/endpoint.h"
#include "common/system/installation.h"
#include "common/telemetry/log.h"
#include "common/telemetry/metrics.h"

namespace likeness {
namespace {

// In the order of Severity.
std::vector<std::string> LogLevels() { return {"debug", "info", "warning", "error"}; }

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&signals, signal);
  // A blocked signal arrives even if it is ignored, which would undo nohup.
  struct sigaction hang_up{};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);
  return signals;
}

absl::Status CannotListen(std::string_view flag, std::string_view address) {
  return absl::UnavailableError(absl::StrCat(flag, ": cannot listen on ", Quoted(address),
                                             ". Give HOST:PORT, with a port that is free."));
}

// Puts what gRPC and protobuf have to say in our log.
class LibraryLog : public absl::LogSink {
  void Send(const absl::LogEntry& entry) override {
    Log(entry.log_severity() >= absl::LogSeverity::kError ? Severity::kWarning : Severity::kDebug,
        "library", {{"file", entry.source_basename()}, {"message", entry.text_message()}});
  }
};

class WatchedProcess : public Process {
 public:
  absl::Status Open(const ProcessSettings& settings) {
    if (!settings.metrics_address.empty()) {
      const absl::Status opened = CatchExceptions([&] {
        exposer_.emplace(settings.metrics_address).RegisterCollectable(AllMetrics());
        return absl::OkStatus();
      });
      if (!opened.ok()) return CannotListen("--metrics-listen", settings.metrics_address);
    }
    if (settings.probe_address.empty()) return absl::OkStatus();
    // A server apart from the API's, since a kubelet's probe has neither TLS nor a token.
    grpc::EnableDefaultHealthCheckService(true);
    grpc::ServerBuilder builder;
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddListeningPort(settings.probe_address, grpc::InsecureServerCredentials());
    builder.RegisterCallbackGenericService(&no_methods_);
    probes_ = builder.BuildAndStart();
    if (probes_ == nullptr) return CannotListen("--probe-listen", settings.probe_address);
    SetReady(false);
    return absl::OkStatus();
  }

  ~WatchedProcess() override {
    if (probes_) probes_->Shutdown(std::chrono::system_clock::now());
  }

  void SetReady(bool ready) override {
    if (probes_) probes_->GetHealthCheckService()->SetServingStatus("ready", ready);
  }

  bool KeepRunning(std::chrono::milliseconds pause) override {
    const sigset_t signals = StopSignals();
    const timespec length = {pause.count() / 1000, pause.count() % 1000 * 1'000'000};
    if (!stopping_ && sigtimedwait(&signals, nullptr, &length) > 0) {
      stopping_ = true;
      SetReady(false);
      Log(Severity::kInfo, "stopping", {});
    }
    return !stopping_;
  }

 private:
  std::optional<prometheus::Exposer> exposer_;
  grpc::CallbackGenericService no_methods_;  // gRPC starts no server that has only health.
  std::unique_ptr<grpc::Server> probes_;
  std::atomic<bool> stopping_ = false;
};

}  // namespace

// Several jobs may run at once, and models stay loaded beside them.
ProcessSettings::ProcessSettings()
    : threads(AvailableThreads()), memory_budget(AvailableMemory() / 4) {}

void ProcessSettings::Declare(Flags& flags) {
  flags.Number("threads", threads, 1, 4096,
               "Threads to compute on. By default, all that it may use.");
  flags.Size("memory-budget", memory_budget,
             "The memory that one job may hold, such as 4GB. By default, a quarter of all.");
  flags.Seconds("drain-time", drain_seconds, 0, "On SIGTERM, how long work in hand may go on.");
  flags.Seconds("leave-after-idle", leave_after_idle, 0,
                "Exit after this long with nothing to do. 0 is never.");
  flags.Choice("log-level", log_level, LogLevels(), "The least severe events to log.");
  flags.Text("metrics-listen", "HOST:PORT", metrics_address,
             "Serve Prometheus metrics here, at /metrics, to anyone.");
  flags.Text("probe-listen", "HOST:PORT", probe_address,
             "Serve gRPC health here, to anyone: \"\" for liveness, \"ready\" for readiness.");
}

int RunProcess(int argc, char** argv, Flags& flags, const ProcessSettings& settings,
               absl::FunctionRef<absl::Status(Process&)> serve) {
  UseInstalledFiles();
  umask(0077);  // The store and the socket are their owner's alone.
  // These become errors of the write that met them.
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  // So that only KeepRunning takes them.
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  if (const std::optional<int> exit_status = flags.Parse(argc, argv)) return *exit_status;
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(new LibraryLog);
  const std::vector<std::string> levels = LogLevels();
  SetLeastSeverity(
      static_cast<Severity>(std::ranges::find(levels, settings.log_level) - levels.begin()));
  const absl::Status status = CatchExceptions([&] {
    WatchedProcess process;
    RETURN_IF_ERROR(process.Open(settings));
    return serve(process);
  });
  if (status.ok()) return 0;
  if (settings.plain_failure) {
    std::cerr << status.message() << "\n";
  } else {
    Log(Severity::kError, "failed", {{"error", status.message()}});
  }
  return absl::IsFailedPrecondition(status) ? kExitStoreInUse : IsBadInput(status) ? 2 : 1;
}

}  // namespace likeness
