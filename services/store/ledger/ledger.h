// The record of all jobs. A job is on the disk before its operation is returned, and its outputs,
// names and end are one transaction, so a crash loses time and nothing else.
#pragma once

#include <chrono>
#include <map>
#include <mutex>

#include "google/longrunning/operations.pb.h"
#include "services/store/disk/storage.h"
#include "services/store/ledger/live_jobs.h"
#include "services/store/ledger/result_keys.h"

namespace likeness::store {

struct LedgerOptions {
  double shard_seconds;  // How long a task should hold its worker.
  int most_jobs;         // Unfinished in one stream, beyond which clients are asked to wait.
};

// Thread-safe.
class Ledger {
 public:
  Ledger(Storage& storage, Scheduler& scheduler, Cache& cache, LedgerOptions options)
      : storage_(storage),
        scheduler_(scheduler),
        options_(options),
        keys_(cache),
        live_(scheduler) {}

  // Schedules what the database holds unfinished.
  absl::Status Recover();

  // Checks the request and records it as a job, which is done at once if its result is stored.
  absl::StatusOr<JobId> Submit(const std::string& project, const v1::Token& caller,
                               const Message& request, int64_t parent = 0);
  // The operation as soon as it is done, or as it stands after `patience`.
  absl::StatusOr<google::longrunning::Operation> Await(const JobId& id,
                                                       std::chrono::nanoseconds patience);
  // Results are listed without their outputs' data.
  absl::StatusOr<google::longrunning::ListOperationsResponse> List(
      const std::string& project, const google::longrunning::ListOperationsRequest& request);
  absl::Status Cancel(const JobId& id);
  // Makes the jobs so far survive a loss of power.
  absl::Status Flush() { return storage_.Flush(); }
  int64_t CountUnfinished() const { return live_.size(); }

  // Gives up the jobs whose timeout has passed, and records the failures that the disk refused.
  void Tick();
  // Interrupts the running tasks, which start again with the next process.
  void Stop() { live_.Stop(); }

 private:
  friend class RunningTask;

  static absl::StatusOr<Route> RouteOf(Catalog& catalog, const JobRow& row, Message& request);
  // Gives the outputs the request's name, and ends the job.
  static Ended Succeed(Database& database, const JobRow& row, const Message& request,
                       v1::Result& result);
  // Never fails: what the disk does not take is kept in memory.
  void Fail(const JobId& id, const absl::Status& error);
  absl::Status Resume(const JobRow& row);
  absl::StatusOr<google::longrunning::Operation> Describe(const JobRow& row, Catalog* data);

  Storage& storage_;
  Scheduler& scheduler_;
  const LedgerOptions options_;
  ResultKeys keys_;
  LiveJobs live_;

  std::mutex submitting_;  // From a job's commit until it is live, when it must not be ended.
  std::mutex mutex_;       // May be taken within a transaction, never around one.
  std::map<JobId, absl::Status> unrecorded_failures_;
};

// The RPC with this full name, or UNIMPLEMENTED if it is from another release.
absl::StatusOr<const MethodDescriptor*> FindJobMethod(std::string_view name);
// An unfinished job's.
absl::StatusOr<std::unique_ptr<Message>> RequestOf(const JobRow& row);
// DEADLINE_EXCEEDED once the job's timeout has passed, which may be between two ticks.
absl::Status CheckTimeout(const JobRow& row, const Message& request);

}  // namespace likeness::store
