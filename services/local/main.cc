// likeness-local: every service in one process, with the queue and the cache in memory.
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include <iostream>
#include <list>

#include "absl/cleanup/cleanup.h"
#include "absl/log/initialize.h"
#include "common/api/build.h"
#include "common/compute/thread_pool.h"
#include "common/rpc/endpoint.h"
#include "likeness/v1/server.pb.h"
#include "services/embedding/service.h"
#include "services/local/settings.h"
#include "services/statistics/service.h"
#include "services/store/catalog/collector.h"
#include "services/store/service.h"
#include "services/studies/service.h"

namespace likeness::local {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kCacheBytes = 64 << 20;
constexpr std::chrono::minutes kCollectionInterval(10);

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
  return signals;
}

void ServeLifecycle(RpcServer& server, store::Ledger& ledger, const Settings& settings) {
  server.AddUnary<v1::GetServerRequest>([&](const auto&, Call&) -> absl::StatusOr<v1::Server> {
    v1::Server description;
    description.set_version(Version());
    description.set_build(BuildDigest());
    description.set_process_id(getpid());
    description.set_threads(settings.threads);
    description.set_memory_budget(settings.memory_budget);
    ASSIGN_OR_RETURN(const int64_t unfinished, ledger.CountUnfinished());
    description.set_unfinished_jobs(unfinished);
    return description;
  });
  server.AddUnary<v1::StopServerRequest>(
      [&](const auto& request, Call&) -> absl::StatusOr<google::protobuf::Empty> {
        if (const int64_t jobs = ledger.CountUnfinished().value_or(0);
            jobs > 0 && request.only_if_idle()) {
          return absl::FailedPreconditionError(
              absl::StrCat("The server has ", jobs, " unfinished jobs."));
        }
        kill(getpid(), SIGTERM);
        return google::protobuf::Empty();
      });
}

// Collects garbage now and then, until a signal comes or the server has been idle for long enough.
void KeepHouse(const RpcServer& server, store::Storage& storage, store::Ledger& ledger,
               const Settings& settings) {
  const sigset_t signals = StopSignals();
  const timespec tick = {.tv_sec = 1};
  const std::chrono::seconds idle_limit(settings.leave_after_idle);
  Clock::time_point last_job = Clock::now(), next_collection = Clock::now();
  while (sigtimedwait(&signals, nullptr, &tick) < 0) {
    if (ledger.CountUnfinished().value_or(0) > 0) last_job = Clock::now();
    if (settings.leave_after_idle > 0 &&
        std::min(Clock::now() - last_job, server.TimeSinceLastCall()) >= idle_limit) {
      return;
    }
    if (Clock::now() < next_collection) continue;
    const absl::Status collected =
        CatchExceptions([&] { return store::CollectGarbage(storage, {settings.disk_budget}); });
    if (!collected.ok()) std::cerr << "Collecting garbage: " << collected.message() << "\n";
    next_collection = Clock::now() + kCollectionInterval;
  }
}

absl::Status Serve(const Settings& settings) {
  ASSIGN_OR_RETURN(const auto storage, store::Storage::Open(settings.home));
  ASSIGN_OR_RETURN(const Listeners listeners, PrepareListeners(settings));
  ThreadPool pool(settings.threads);
  InProcessQueue queue;
  InProcessCache cache(kCacheBytes);
  store::Ledger ledger(*storage, queue, cache);

  // With a second worker a quick job need not wait for a long one. Networks share one, which keeps
  // them warm. A study's worker only waits for its steps.
  const std::pair<std::vector<Analysis>, int> services[] = {{store::Analyses(), 2},
                                                            {statistics::Analyses(), 2},
                                                            {embedding::Analyses(), 1},
                                                            {studies::Analyses(), 4}};
  for (const auto& [analyses, count] : services) {
    for (const Analysis& analysis : analyses) ledger.Register(analysis);
  }
  RETURN_IF_ERROR(ledger.Recover());

  RpcServer server;
  store::ServeStore(server, *storage, pool, settings.memory_budget);
  store::ServeJobs(server, ledger);
  server.AddUnary<v1::CheckStudyRequest>(
      [](const auto& request, Call&) { return studies::CheckStudy(request); });
  ServeLifecycle(server, ledger, settings);
  ASSIGN_OR_RETURN(const int port, server.Start(listeners));
  std::cerr << "Likeness " << Version() << " serves " << settings.home.string()
            << " on unix:" << listeners.socket_path << "\n";
  if (port != 0) {
    std::cerr << "Listening on " << settings.listen.substr(0, settings.listen.rfind(':')) << ":"
              << port << ". The token is in " << (settings.home / "token").string() << "\n";
  }

  std::list<Workers> workers;
  const absl::Cleanup stop = [&] {
    ledger.Stop();
    server.Shutdown();
  };
  for (const auto& [analyses, count] : services) {
    workers.emplace_back(analyses, count,
                         Workers::Resources{ledger, queue, pool, settings.memory_budget});
  }
  KeepHouse(server, *storage, ledger, settings);
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  umask(0077);  // The store and the socket are their owner's alone.
  // These become errors of the write that met them.
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  // Before any thread starts, so that only KeepHouse takes them.
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  const std::variant<Settings, int> settings = ReadSettings(argc, argv);
  if (const int* exit_status = std::get_if<int>(&settings)) return *exit_status;
  absl::InitializeLog();
  const absl::Status status = CatchExceptions([&] { return Serve(std::get<Settings>(settings)); });
  if (status.ok()) return 0;
  std::cerr << status.message() << "\n";
  return absl::IsFailedPrecondition(status) ? kExitStoreInUse : IsBadInput(status) ? 2 : 1;
}

}  // namespace
}  // namespace likeness::local

int main(int argc, char** argv) { return likeness::local::Main(argc, argv); }
