// The ledger's side of a task, from a worker's claim to its commit.
#pragma once

#include "common/jobs/task_source.h"
#include "services/store/ledger/ledger.h"

namespace likeness::store {

class RunningTask : public ClaimedTask {
 public:
  // Takes a task that the scheduler has let go. Null if its job has ended, or is now given up.
  // A task that runs `in_process` would take the store down with it.
  static std::unique_ptr<ClaimedTask> Claim(Ledger& ledger, const std::string& stream,
                                            const TaskId& id, bool in_process);

  bool last_chance() const override;
  ChunkStore& chunks() override { return lease_; }
  absl::StatusOr<v1::Assignment> Begin(Context& context) override;
  absl::Status Find(const std::string& name, v1::Content content) override;
  absl::StatusOr<std::string> Start(const Message& request) override;
  absl::StatusOr<google::longrunning::Operation> Poll(const std::string& operation) override;
  absl::StatusOr<v1::FoundRows> FindRows(std::string_view keys) override;
  void Finish(v1::Outcome outcome) override;

 private:
  static constexpr int kMostCrashes = 3;

  RunningTask(Ledger& ledger, std::string stream, TaskId id, bool in_process);

  bool is_main() const { return id_.shard == TaskId::kMain; }
  absl::Status Load();
  absl::Status GivenUp() const;
  absl::Status StillWanted(Database& database) const;
  absl::Status SetCrashes(Database& database, int64_t crashes) const;
  absl::Status Assign(Database& database, v1::Assignment& assignment);
  // Turns a published model's id into the digest of the stored model.
  absl::Status Pull(v1::Input& input, bool with_weights, Context& context);

  absl::Status Commit(v1::Outcome& outcome);
  absl::Status CommitPulls();
  absl::Status CommitResult(v1::Result& result, const v1::Outcome& outcome);
  absl::Status CommitSplit(const v1::Split& split);
  absl::Status CommitShard(const v1::Outcome& outcome);
  absl::Status CommitState(const v1::Outcome& outcome);
  absl::Status CommitWait(const v1::Awaiting& awaiting);
  void Retry(bool crashed);

  Ledger& ledger_;
  Storage& storage_;
  const std::string stream_;
  const TaskId id_;
  const bool in_process_;
  ChunkLease lease_;
  JobRow row_;
  int64_t crashes_ = 0;  // Before this try.
  bool begun_ = false;
  std::unique_ptr<Message> request_;  // With its inputs as digests.
  std::optional<v1::Result> stored_;
};

}  // namespace likeness::store
