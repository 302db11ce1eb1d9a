#include "common/jobs/timed_sharder.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/data/chunks.h"

namespace likeness {
namespace {

// A range that took this long tells the cost of an item.
constexpr double kTellingSeconds = 0.05;
// With this many, the last shard to end keeps few workers waiting for little time.
constexpr double kWishedShards = 32;
constexpr double kFewestShards = 4;
constexpr double kMostShards = 10'000;
constexpr double kSavedBytesPerSecond = 2e8;

absl::Status EndedEarly() { return absl::AbortedError("The job goes on in other tasks."); }

absl::Status Mismatch(const ShardedLoop& loop) {
  return absl::InternalError(absl::StrCat("The shards of \"", loop.stage, "\" do not fit it."));
}

absl::Status Collect(const v1::Shard& shard, const ShardedLoop& loop, Context& context) {
  const ChunkReader reader(shard.chunks(), context.chunks());
  std::string bytes;
  int64_t item = shard.begin(), offset = 0;
  for (const v1::Shard::Piece& piece : shard.pieces()) {
    RETURN_IF_ERROR(context.KeepGoing());
    bytes.resize(piece.bytes());
    RETURN_IF_ERROR(reader.Read(offset, bytes));
    RETURN_IF_ERROR(loop.collect({item, item + piece.items()}, bytes));
    context.Advance(piece.items());
    item += piece.items();
    offset += piece.bytes();
  }
  return item == shard.end() ? absl::OkStatus() : Mismatch(loop);
}

}  // namespace

ItemRange TimedSharder::ItemsToCompute(int64_t items) const {
  const v1::Shard& shard = assignment_.shard();
  if (assignment_.has_shard() && shard.loop() == loops_) {
    return {std::min(shard.begin(), items), std::min(shard.end(), items)};
  }
  const bool joins = std::ranges::count(assignment_.computed(), loops_, &v1::Shard::loop) > 0;
  return {0, joins ? 0 : items};
}

absl::Status TimedSharder::Run(const ShardedLoop& loop, Context& context) {
  const int number = loops_++;
  const int64_t untimed = std::exchange(untimed_, 0) / loop.grain * loop.grain;
  if (assignment_.has_shard() && assignment_.shard().loop() == number) {
    return ComputeShard(loop, context);
  }
  if (assignment_.has_shard() && loop.skippable) return absl::OkStatus();
  const Stopwatch watch;
  const absl::Status status = RunWhole(loop, number, untimed, context);
  if (loop.skippable) skippable_seconds_ += watch.Seconds();
  return status;
}

const v1::Shard* TimedSharder::SavedState() const {
  const auto& computed = assignment_.computed();
  const auto saved = std::ranges::find(computed, loops_, &v1::Shard::loop);
  return saved == computed.end() ? nullptr : &*saved;
}

bool TimedSharder::ShouldSave(double bytes) const {
  const double cost = begin_seconds_ + seconds_before_steps_ + bytes / kSavedBytesPerSecond;
  return watch_.Seconds() - seconds_before_steps_ >
         std::max(assignment_.shard_seconds(), kWorkPerSetUp * cost);
}

absl::Status TimedSharder::Save(const Chunks& state) {
  v1::Shard& shard = *early_end_.mutable_shard();
  shard.set_loop(loops_);
  *shard.mutable_chunks() = state;
  return EndedEarly();
}

absl::Status TimedSharder::RunWhole(const ShardedLoop& loop, int number, int64_t untimed,
                                    Context& context) {
  int64_t collected = 0;
  for (const v1::Shard& shard : assignment_.computed()) {
    if (shard.loop() != number) continue;
    if (shard.begin() != collected || shard.end() > loop.items) return Mismatch(loop);
    if (collected == 0) context.BeginStage(absl::StrCat(loop.stage, " (joining)"), loop.items);
    RETURN_IF_ERROR(Collect(shard, loop, context));
    collected = shard.end();
  }
  if (collected > 0) return collected == loop.items ? absl::OkStatus() : Mismatch(loop);
  // Loops are split in order, and this one was found short.
  const auto& computed = assignment_.computed();
  if (assignment_.has_shard() || (!computed.empty() && computed.rbegin()->loop() > number)) {
    return RunItems(loop, {0, loop.items});
  }
  return RunOrSplit(loop, number, untimed, context);
}

absl::Status TimedSharder::RunOrSplit(const ShardedLoop& loop, int number, int64_t untimed,
                                      Context& context) {
  const double usual = assignment_.shard_seconds();
  const double set_up =
      begin_seconds_ + (loop.set_up_is_kept ? 0 : watch_.Seconds() - skippable_seconds_);
  const int64_t round = loop.grain * context.threads();
  RETURN_IF_ERROR(RunItems(loop, {0, untimed}));
  const int64_t timed = loop.items - untimed;
  int64_t done = untimed;
  for (int64_t trial = round; done < loop.items;) {
    const ItemRange range = {done, std::min(done + trial, loop.items)};
    const Stopwatch watch;
    RETURN_IF_ERROR(RunItems(loop, range));
    done = range.end;
    const double seconds = watch.Seconds(), per_item = seconds / range.size();
    const double total = per_item * timed;
    if (total <= std::max(usual, kFewestShards * set_up) || 2 * (done - untimed) >= timed) break;
    const bool brief = seconds < std::min(kTellingSeconds, usual / 10);
    if (brief) trial *= 4;
    // The first range also pays for whatever is done once.
    if (brief || (range.begin == untimed && seconds < usual / 10)) continue;

    // What the trial has computed is dropped, so that no shard differs from the others.
    const double wished = std::max(std::clamp(total / kWishedShards, usual / 10, usual),
                                   std::min(kWorkPerSetUp * set_up, total / kFewestShards));
    const double items = std::max(wished / per_item, loop.items / kMostShards);
    v1::Split& split = *early_end_.mutable_split();
    split.set_loop(number);
    split.set_stage(loop.stage);
    split.set_items(loop.items);
    split.set_skippable(loop.skippable);
    split.set_items_per_shard(static_cast<int64_t>(std::ceil(items / round)) * round);
    return EndedEarly();
  }
  return RunItems(loop, {done, loop.items});
}

absl::Status TimedSharder::ComputeShard(const ShardedLoop& loop, Context& context) {
  v1::Shard shard = assignment_.shard();
  if (shard.end() > loop.items || shard.begin() % loop.grain != 0) return Mismatch(loop);
  ChunkWriter writer(context);
  const auto keep = [&](ItemRange range, std::string_view bytes) {
    v1::Shard::Piece& piece = *shard.add_pieces();
    piece.set_items(range.size());
    piece.set_bytes(bytes.size());
    return writer.Append(bytes);
  };
  RETURN_IF_ERROR(RunItems({.most = loop.most, .compute = loop.compute, .collect = keep},
                           {shard.begin(), shard.end()}));
  ASSIGN_OR_RETURN(*shard.mutable_chunks(), writer.Finish());
  *early_end_.mutable_shard() = std::move(shard);
  return EndedEarly();
}

}  // namespace likeness
