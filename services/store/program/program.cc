#include "services/store/program/program.h"

#include <signal.h>
#include <unistd.h>

#include <fstream>
#include <list>

#include "absl/cleanup/cleanup.h"
#include "common/api/build.h"
#include "common/api/roles.h"
#include "common/compute/thread_pool.h"
#include "common/jobs/worker.h"
#include "common/process/device_flag.h"
#include "common/process/process.h"
#include "common/redis/redis.h"
#include "common/rpc/endpoint.h"
#include "common/telemetry/metrics.h"
#include "likeness/v1/server.pb.h"
#include "services/store/access/front_door.h"
#include "services/store/hub/hub.h"
#include "services/store/job_service.h"
#include "services/store/ledger/task_desk.h"
#include "services/store/service.h"
#include "services/store/upkeep/upkeep.h"
#include "services/store/workers/worker_service.h"

namespace likeness::store {
namespace {

constexpr size_t kCacheBytes = 64 << 20;
constexpr std::chrono::milliseconds kTick(200);

struct Settings {
  explicit Settings(bool shared) : shared(shared), door(shared) {
    if (shared) return;
    // One machine gains nothing from shards but turns for other jobs, and less work lost in a stop.
    ledger = {.shard_seconds = 60, .most_jobs = 100'000};
    process.drain_seconds = 0;
    process.log_level = "warning";
    process.plain_failure = true;
  }

  void Declare(Flags& flags) {
    door.Declare(flags);
    process.Declare(flags);
    upkeep.Declare(flags);
    flags.Seconds("shard-time", ledger.shard_seconds, 0.001,
                  "Work that would take longer is cut into shards of at most about this length.");
    flags.Number(
        "most-jobs", ledger.most_jobs, 1, 1'000'000,
        "With this many unfinished jobs for a service or model, callers are told to retry.");
    if (!shared) return;
    redis.Declare(flags);
    flags.Seconds("worker-timeout", worker_timeout, 0.5,
                  "A worker that is silent for this long loses its task to another.");
    flags.Texts("dedicated-model", "ID", dedicated_models,
                "Leave this model to the workers that name it, even while none is running.");
  }

  const bool shared;
  const std::filesystem::path home = LocalHome();
  FrontDoorSettings door;
  ProcessSettings process;
  UpkeepSettings upkeep;
  LedgerOptions ledger = {.shard_seconds = 5, .most_jobs = 500};
  RedisSettings redis;
  double worker_timeout = 15;
  std::vector<std::string> dedicated_models;
};

void ServeLifecycle(RpcServer& server, const Ledger& ledger, const ProcessSettings& settings) {
  server.AddUnary<v1::GetServerRequest>([&](const auto&, Call& call) -> absl::StatusOr<v1::Server> {
    v1::Server description;
    description.set_version(Version());
    description.set_build(BuildDigest());
    description.set_process_id(getpid());
    description.set_threads(settings.threads);
    description.set_memory_budget(settings.memory_budget);
    if (RoleIn(call.caller(), kEveryProject) == v1::ROLE_ADMIN) {
      description.set_unfinished_jobs(ledger.CountUnfinished());
    }
    return description;
  });
  server.AddUnary<v1::StopServerRequest>(
      [&](const auto& request, Call&) -> absl::StatusOr<google::protobuf::Empty> {
        if (const int64_t jobs = ledger.CountUnfinished(); jobs > 0 && request.only_if_idle()) {
          return absl::FailedPreconditionError(
              absl::StrCat("The server has ", jobs, " unfinished jobs."));
        }
        kill(getpid(), SIGTERM);
        return google::protobuf::Empty();
      });
}

// Until a signal comes, the disk fails the database, or the server has been idle for long enough.
void KeepTime(Process& process, const Settings& settings, const RpcServer& server, Ledger& ledger,
              Scheduler& scheduler, const Storage& storage) {
  const double idle_limit = settings.process.leave_after_idle;
  for (Stopwatch without_job; process.KeepRunning(kTick) && storage.Health().ok();) {
    ledger.Tick();
    scheduler.Tick();
    std::error_code unknown;
    if (const auto space = std::filesystem::space(settings.home, unknown); !unknown) {
      Set(metrics::kDiskBytes, {{"space", "free"}}, space.available);
      Set(metrics::kDiskBytes, {{"space", "total"}}, space.capacity);
    }
    if (ledger.CountUnfinished() > 0) without_job = {};
    const std::chrono::duration<double> without_call = server.TimeSinceLastCall();
    if (idle_limit > 0 && std::min(without_job.Seconds(), without_call.count()) >= idle_limit)
      return;
  }
}

// Clients are served while the tasks in hand end.
void Drain(Scheduler& scheduler, double seconds) {
  scheduler.Close();
  for (const Stopwatch watch; scheduler.CountRunning() > 0 && watch.Seconds() < seconds;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

absl::Status Serve(const Settings& settings, std::vector<Service> services, Process& process) {
  InProcessQueue own_queue;
  std::unique_ptr<Queue> shared_queue;
  std::unique_ptr<Cache> cache = std::make_unique<InProcessCache>(kCacheBytes);
  if (settings.shared) {
    ASSIGN_OR_RETURN(shared_queue, OpenRedisQueue(settings.redis));
    ASSIGN_OR_RETURN(cache, OpenRedisCache(settings.redis));
  }
  std::set<std::string> dedicated_models;
  for (const std::string& model : settings.dedicated_models) {
    ASSIGN_OR_RETURN(const std::string id, PublishedModelId(model));
    dedicated_models.insert(id);
  }

  ASSIGN_OR_RETURN(const auto storage, Storage::Open(settings.home));
  if (settings.shared && !std::ofstream(settings.home / kClusterMark)) {
    return SystemError(errno, "write in " + settings.home.string());
  }
  const int64_t memory_budget = settings.process.memory_budget;
  ThreadPool pool(settings.process.threads);
  Scheduler scheduler(own_queue, shared_queue ? *shared_queue : own_queue, dedicated_models);
  if (!settings.shared) scheduler.RunTwoShardsOfAJobAtMost();
  Ledger ledger(*storage, scheduler, *cache, settings.ledger);
  Queries queries(scheduler);
  const TaskDesk::Parts parts{*storage, scheduler, ledger, queries, pool, memory_budget};
  TaskDesk inner_desk(parts, true), outer_desk(parts, false);
  RETURN_IF_ERROR(ledger.Recover());

  FrontDoor door(settings.door, settings.home, *storage);
  Upkeep upkeep(settings.upkeep, *storage, [&] {
    RETURN_IF_ERROR(door.Reload());
    return ledger.Recover();
  });
  WorkerService outer_workers(outer_desk, pool, settings.worker_timeout);
  ServeStore(door.server(), *storage, pool, memory_budget);
  ServeJobs(door.server(), ledger, queries);
  ServeLifecycle(door.server(), ledger, settings.process);
  upkeep.Serve(door.server());
  if (settings.shared) outer_workers.Serve(door.server());

  std::list<Workers> workers;
  const absl::Cleanup stop = [&] {
    scheduler.Close();
    ledger.Stop();
    outer_desk.Stop();
    door.Close();
  };
  RETURN_IF_ERROR(door.Open());
  services.push_back(MakeService());
  for (Service& service : services) {
    v1::Offer offer;
    offer.set_service(service.name());
    offer.set_build(BuildDigest());
    offer.set_working(true);
    ASSIGN_OR_RETURN(const v1::Streams streams, inner_desk.Join(offer));
    workers.emplace_back(std::move(service), streams,
                         Workers::Resources{inner_desk, own_queue, pool, memory_budget, true});
  }
  process.SetReady(true);
  KeepTime(process, settings, door.server(), ledger, scheduler, *storage);
  RETURN_IF_ERROR(storage->Health());
  Drain(scheduler, settings.process.drain_seconds);
  return absl::OkStatus();
}

}  // namespace

int RunStoreProgram(int argc, char** argv, std::vector<Service> services) {
  Settings settings(services.empty());
  Flags flags(
      settings.shared
          ? "The store of a Likeness cluster, in LIKENESS_HOME. Clients and workers call it."
          : "All of Likeness's services in one process, for the store in LIKENESS_HOME.");
  settings.Declare(flags);
  DeviceFlag device;
  device.Declare(flags, services);
  return RunProcess(argc, argv, flags, settings.process, [&](Process& process) {
    RETURN_IF_ERROR(device.Open());
    return Serve(settings, std::move(services), process);
  });
}

}  // namespace likeness::store
