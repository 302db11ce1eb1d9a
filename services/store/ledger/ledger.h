// The record of all jobs. A job is on the disk before its operation is returned, and its outputs,
// names and end are one transaction, so a crash loses time and nothing else.
#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>

#include "common/jobs/worker.h"
#include "google/longrunning/operations.pb.h"
#include "services/store/disk/storage.h"
#include "services/store/ledger/job_table.h"
#include "services/store/ledger/result_keys.h"

namespace likeness::store {

// Thread-safe after Recover.
class Ledger : public JobSource {
 public:
  Ledger(Storage& storage, Queue& queue, Cache& cache)
      : storage_(storage), queue_(queue), keys_(cache) {}

  void Register(const Analysis& analysis) { keys_.Register(analysis); }
  // Queues again what the last process left unfinished.
  absl::Status Recover();

  // Checks the request and records it as a job, which is done at once if its result is stored.
  absl::StatusOr<JobId> Submit(const std::string& project, const Message& request,
                               int64_t parent = 0);
  // Submits for a client. The operation is on the disk, and is done if it took less than
  // `patience`.
  absl::StatusOr<google::longrunning::Operation> Accept(const std::string& project,
                                                        const Message& request,
                                                        std::chrono::nanoseconds patience);
  // The operation as soon as it is done, or as it stands after `patience`.
  absl::StatusOr<google::longrunning::Operation> Await(const JobId& id,
                                                       std::chrono::nanoseconds patience);
  // Results are listed without their outputs' data.
  absl::StatusOr<google::longrunning::ListOperationsResponse> List(
      const std::string& project, const google::longrunning::ListOperationsRequest& request);
  absl::Status Cancel(const JobId& id);
  absl::StatusOr<int64_t> CountUnfinished();

  std::unique_ptr<ClaimedJob> Claim(const std::string& task) override;
  // Interrupts the running jobs, which start again with the next process, and hands out no more.
  void Stop();

 private:
  friend class RunningJob;
  using Ended = absl::StatusOr<std::vector<JobId>>;

  // Gives the outputs the request's name, and ends the job.
  static Ended Succeed(Database& database, const JobRow& row, const Message& request,
                       v1::Result& result);
  // Never fails: what the disk does not take is kept in memory.
  void Fail(const JobId& id, const absl::Status& error);
  // After a commit: stops these jobs' work, and wakes those who wait for them.
  void Announce(const std::vector<JobId>& ended);
  absl::StatusOr<google::longrunning::Operation> Describe(const JobRow& row, Catalog* data);

  Storage& storage_;
  Queue& queue_;
  ResultKeys keys_;

  std::mutex mutex_;  // May be taken within a transaction, never around one.
  std::condition_variable job_ended_;
  int64_t announcements_ = 0;
  bool stopping_ = false;
  std::map<JobId, Context*> running_;
  std::map<JobId, absl::Status> unrecorded_failures_;
};

// The RPC with this full name, or UNIMPLEMENTED if it is from another release.
absl::StatusOr<const MethodDescriptor*> FindJobMethod(std::string_view name);

}  // namespace likeness::store
