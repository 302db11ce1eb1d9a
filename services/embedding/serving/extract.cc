#include "services/embedding/serving/extract.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "common/jobs/timed_sharder.h"
#include "services/embedding/serving/buffer_plan.h"
#include "services/embedding/serving/feature_writer.h"
#include "services/embedding/serving/metrics.h"
#include "services/embedding/serving/stand_ins.h"
#include "services/embedding/serving/stored_rows.h"

namespace likeness::embedding {
namespace {

// Gives ranges of the distinct stimuli's rows, in order, from the store or else from the network.
class RowSource {
 public:
  // `missing` are those that will be asked for, and that `stored` lacks.
  RowSource(Batcher& batcher, const Batcher::Job& job, const StoredRows& stored,
            std::vector<int64_t> missing, const BufferPlan& plan)
      : batcher_(batcher), job_(job), stored_(stored), missing_(std::move(missing)), plan_(plan) {}

  // A RowLayout, which lasts until the next call.
  absl::StatusOr<std::string_view> Get(std::span<const int64_t> indices, Context& context) {
    const RowLayout layout(job_.layers, std::ssize(indices));
    if (indices.size() == 1 && !stored_.Has(indices[0])) {  // A wide row is spared a copy.
      ASSIGN_OR_RETURN(const char* row, Compute());
      context.Advance();
      return std::string_view(row, layout.bytes());
    }
    if (round_ == nullptr) round_ = AllocateBuffer(plan_.round * layout.row_bytes());
    char* const all = static_cast<char*>(round_.get());
    std::vector<int64_t> stored_rows;
    for (int64_t row = 0; row < std::ssize(indices); ++row) {
      if (stored_.Has(indices[row])) {
        stored_rows.push_back(row);
        continue;
      }
      ASSIGN_OR_RETURN(const char* computed, Compute());
      layout.PutRow(computed, row, all);
      context.Advance();
    }
    RETURN_IF_ERROR(ReadStored(indices, stored_rows, layout, all, context));
    context.Advance(std::ssize(stored_rows));
    return std::string_view(all, layout.bytes());
  }

  // Gives up what has been computed ahead.
  void Stop() { stream_.reset(); }

 private:
  absl::StatusOr<const char*> Compute() {
    if (!stream_) stream_.emplace(batcher_, job_, std::move(missing_), plan_.stream);
    return stream_->Next();
  }

  absl::Status ReadStored(std::span<const int64_t> indices, std::span<const int64_t> rows,
                          const RowLayout& layout, char* all, Context& context) {
    std::vector<uint8_t> sound(rows.size());
    RETURN_IF_ERROR(context.ParallelFor(rows.size(), [&](int64_t i, int) {
      sound[i] = stored_.Read(indices[rows[i]], layout, rows[i], all);
      return absl::OkStatus();
    }));
    std::vector<int64_t> damaged;
    for (size_t i = 0; i < rows.size(); ++i) {
      if (!sound[i]) damaged.push_back(indices[rows[i]]);
    }
    Count(metrics::kStimuli, {{"source", "store"}}, rows.size() - damaged.size());
    if (damaged.empty()) return absl::OkStatus();
    FeatureStream again(batcher_, job_, std::move(damaged), plan_.stream);
    for (size_t i = 0; i < rows.size(); ++i) {
      if (sound[i]) continue;
      ASSIGN_OR_RETURN(const char* computed, again.Next());
      layout.PutRow(computed, rows[i], all);
    }
    return absl::OkStatus();
  }

  Batcher& batcher_;
  const Batcher::Job& job_;
  const StoredRows& stored_;
  std::vector<int64_t> missing_;
  const BufferPlan plan_;
  std::shared_ptr<void> round_;
  std::optional<FeatureStream> stream_;
};

}  // namespace

absl::StatusOr<std::vector<v1::Array>> ExtractFeatures(const Network& network,
                                                       const std::vector<Layer>& layers,
                                                       Stimuli& stimuli, Context& context,
                                                       std::string_view recipe) {
  const Network::Outline& outline = network.outline();
  const Batcher::Job job{network, layers, stimuli, context};
  Batcher& batcher = Batcher::Shared(context);
  ASSIGN_OR_RETURN(const BufferPlan plan, PlanBuffers(job, batcher.Lanes(outline)));
  if (Rehearsal* rehearsal = Rehearsal::Of(context)) {
    return StandInFeatures(layers, stimuli, recipe, *rehearsal, context);
  }
  ASSIGN_OR_RETURN(const auto reservation, ReserveBuffers(plan.bytes, context));
  FeatureWriter writer(layers, stimuli, context);
  const std::span<const int64_t> distinct = writer.distinct();
  const auto indices_of = [&](ItemRange range) {
    return distinct.subspan(range.begin, range.size());
  };

  // Joining shards of rows this wide would take as long as computing them, and twice the disk.
  const bool sharded = RowLayout(layers, 1).bytes() <= kChunkBytes;
  TimedSharder* const sharder = sharded ? TimedSharder::Of(context) : nullptr;
  const ItemRange all = {0, std::ssize(distinct)};
  const std::span own = indices_of(sharder ? sharder->ItemsToCompute(all.size()) : all);
  StoredRows stored(job, recipe);
  RETURN_IF_ERROR(stored.LookUp(own));
  const auto is_missing = [&](int64_t index) { return !stored.Has(index); };
  std::vector<int64_t> missing;
  std::ranges::copy_if(own, std::back_inserter(missing), is_missing);
  if (sharder) {
    // One batch for each thread is worth no shards, however many stored rows follow it.
    const bool few = std::ssize(missing) <= outline.batch_size * context.threads();
    sharder->LeaveUntimed(few ? all.size() : std::ranges::find_if(own, is_missing) - own.begin());
  }

  RowSource source(batcher, job, stored, std::move(missing), plan);
  const auto compute = [&](ItemRange range) { return source.Get(indices_of(range), context); };
  const auto collect = [&](ItemRange range, std::string_view bytes) {
    return writer.Append(range, bytes);
  };
  // A large network may have to make way for another user's between two shards, and each shard
  // tokenizes all texts again. A job with no recipe, such as training, sets up more than a network.
  const bool texts = outline.reading.tokenize != nullptr;
  const bool set_up_is_kept = !texts && !recipe.empty() && outline.weight_bytes > 0 &&
                              outline.weight_bytes <= context.memory_budget() / 2;
  // The sharder times whole batches. But a shard may have been cut for another device's.
  const int64_t grain = own.size() == distinct.size() ? outline.batch_size : 1;
  const ShardedLoop loop = {.stage = texts ? "Embedding texts" : "Embedding images",
                            .items = all.size(),
                            .grain = grain,
                            .most = plan.round,  // A round may end within a batch.
                            .set_up_is_kept = set_up_is_kept,
                            .compute = compute,
                            .collect = collect};
  context.BeginStage(loop.stage, loop.items);
  absl::Status status = sharded ? RunSharded(loop, context) : RunItems(loop, all);
  source.Stop();
  RETURN_IF_ERROR(stimuli.Explain(std::move(status)));
  ASSIGN_OR_RETURN(std::vector<v1::Array> arrays, writer.Finish());
  stored.Remember(arrays);
  return arrays;
}

std::string RecipeOf(const v1::EmbedRequest& request) {
  v1::EmbedRequest options = request;
  options.clear_name();
  options.clear_request_id();
  options.clear_timeout();
  options.clear_stimuli();
  options.clear_layers();
  options.mutable_model()->clear_label();
  return options.SerializeAsString();
}

}  // namespace likeness::embedding
