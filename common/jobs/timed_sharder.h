#pragma once

#include "common/compute/sharding.h"
#include "common/telemetry/stopwatch.h"
#include "likeness/v1/task.pb.h"

namespace likeness {

// A task's work should take this many times as long as what it must repeat to reach that work.
inline constexpr double kWorkPerSetUp = 10;

// Runs one task's sharded loops. It times a loop's first items to see whether the loop is worth
// splitting, so no analysis needs a model of its cost. Make it as the analysis starts.
class TimedSharder : public Sharder {
 public:
  // Where the task ends at a loop, `early_end` gets the Split or the computed Shard. It took
  // `begin_seconds` to get the assignment, as it will for each shard.
  TimedSharder(const v1::Assignment& assignment, double begin_seconds, v1::Outcome& early_end)
      : assignment_(assignment), begin_seconds_(begin_seconds), early_end_(early_end) {}

  absl::Status Run(const ShardedLoop& loop, Context& context) override;

  // Null outside a worker.
  static TimedSharder* Of(const Context& context) {
    return dynamic_cast<TimedSharder*>(context.sharder());
  }
  // For a loop that works ahead: which of the next loop's items this task may have to compute.
  ItemRange ItemsToCompute(int64_t items) const;
  // The next loop's first items cost next to nothing, and so tell nothing of the others.
  void LeaveUntimed(int64_t items) { untimed_ = items; }

  // For steps that follow one another, such as epochs, after the last sharded loop. A task may end
  // between two with their state, from which the job's next task goes on. Null if none has.
  const v1::Shard* SavedState() const;
  // Call it once that state has been restored.
  void BeginSteps() { seconds_before_steps_ = watch_.Seconds(); }
  // Whether the steps have taken long enough to repay saving so many bytes, and starting again.
  bool ShouldSave(double bytes) const;
  // Ends this run of the analysis, which must pass the status on.
  absl::Status Save(const google::protobuf::RepeatedPtrField<v1::Chunk>& state);

 private:
  absl::Status RunWhole(const ShardedLoop& loop, int number, int64_t untimed, Context& context);
  absl::Status RunOrSplit(const ShardedLoop& loop, int number, int64_t untimed, Context& context);
  absl::Status ComputeShard(const ShardedLoop& loop, Context& context);

  const v1::Assignment& assignment_;
  const double begin_seconds_;
  v1::Outcome& early_end_;
  const Stopwatch watch_;
  double skippable_seconds_ = 0;
  double seconds_before_steps_ = 0;
  int loops_ = 0;
  int64_t untimed_ = 0;
};

}  // namespace likeness
