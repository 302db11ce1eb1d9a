#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/compute/context.h"
#include "likeness/v1/task.pb.h"
#include "services/store/disk/database.h"
#include "services/store/scheduling/task_id.h"

namespace likeness::store {

// One job's rows of the table "shards", within a transaction.
class ShardTable {
 public:
  // What is left of the job's latest loop.
  struct Remainder {
    std::vector<int64_t> shards;
    Context::Progress progress;
  };

  ShardTable(Database& database, JobId job) : database_(database), job_(std::move(job)) {}

  absl::Status Cut(const v1::Split& split);
  absl::Status DropOtherBuilds();

  absl::StatusOr<v1::Shard> Get(int64_t number);
  absl::StatusOr<int64_t> Crashes(int64_t number);
  absl::Status SetCrashes(int64_t number, int64_t crashes);
  // True if it was the last.
  absl::StatusOr<bool> Complete(int64_t number, const v1::Shard& shard, std::string_view device);

  // Keeps the state of a job's serial steps as a computed shard, in place of any of that loop.
  absl::Status Save(const v1::Shard& state, std::string_view device);

  absl::StatusOr<Remainder> Remaining();
  // In order: those that a shard of this loop needs, or else all.
  absl::StatusOr<std::vector<v1::Shard>> Computed(std::optional<int> for_loop);
  absl::StatusOr<std::set<std::string>> Devices();

 private:
  Database& database_;
  const JobId job_;
};

}  // namespace likeness::store
