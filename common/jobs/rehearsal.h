// A rehearsal finds a job's mistakes without its cost. It is the same request and the same
// analysis, but it stores no name, fetches no weights and stops at the first long loop. Where the
// result would be costly it gives a stand-in: one of the right shape and labels, with arbitrary
// numbers, on which later jobs can rehearse. Any other result is real, and is kept for reuse.
#pragma once

#include <atomic>
#include <string>
#include <string_view>
#include <vector>

#include "common/api/commands.h"
#include "common/compute/sharding.h"
#include "likeness/v1/result.pb.h"

namespace likeness {

enum class Rehearsing {
  kNo,
  kBriefly,     // Gives no stand-in, so every mistake that it meets is one on real data.
  kFully,       // Gives a stand-in where it can.
  kOnStandIns,  // Its request was made from one.
};

// The mark is the start of the request's id, which no result's key includes. Only a job's subjobs
// may bear it.
Rehearsing RehearsingOf(const Message& request);
std::string_view MarkOf(Rehearsing kind);
void MarkRequest(Rehearsing kind, Message& request);

// A stand-in has this as its provenance's precision, and a key that no request has.
inline constexpr std::string_view kStandIn = "stand-in";
inline bool IsStandIn(const v1::Result& result) {
  return result.provenance().precision() == kStandIn;
}

// Each of its outputs bears a mark, and so has a digest that no real data has. The store gives such
// data to rehearsals alone.
void MarkAsStandIn(v1::Data& data);
bool IsStandIn(const v1::Data& data);
absl::Status RefuseStandIn(const v1::Data& data);

// Ends a rehearsal that has found no certain mistake, and has no result to give.
template <typename... Pieces>
absl::Status CannotTell(const Pieces&... pieces) {
  return absl::CancelledError(absl::StrCat(pieces...));
}

inline absl::Status StopBeforeComputing() {
  return CannotTell("It was checked only up to where it begins to compute.");
}

// What an analysis sees of it. An analysis needs it only if it has a cheap way to a stand-in.
class Rehearsal : public Sharder {
 public:
  explicit Rehearsal(Rehearsing kind) : kind_(kind) {}
  // Null in a real run.
  static Rehearsal* Of(const Context& context) {
    return dynamic_cast<Rehearsal*>(context.sharder());
  }

  Rehearsing kind() const { return kind_; }
  bool brief() const { return kind_ == Rehearsing::kBriefly; }
  // Whether the result will be a stand-in, because an input is one or the analysis has said so.
  bool stands_in() const { return stands_in_ || kind_ == Rehearsing::kOnStandIns; }
  void StandIn() { stands_in_ = true; }
  // Sentences on what was left unchecked. They become the stand-in's notes.
  const std::vector<std::string>& omissions() const { return omissions_; }
  void Omit(std::string sentence);
  // For an analysis that bounds its own time. The others are cancelled after a few seconds.
  void LiftTimeLimit() { limited_ = false; }
  bool limited() const { return limited_; }

  // Fails, until the loops are handed to another sharder.
  absl::Status Run(const ShardedLoop& loop, Context& context) override;
  bool met_loop() const { return met_loop_; }
  void HandLoopsTo(Sharder& sharder) { loops_ = &sharder; }

 private:
  const Rehearsing kind_;
  bool stands_in_ = false;
  std::vector<std::string> omissions_;
  std::atomic<bool> limited_ = true;
  bool met_loop_ = false;
  Sharder* loops_ = nullptr;
};

// A float32 Array of numbers between 0 and 1 with no pattern. It stores two chunks at most. Those
// with different subjects are unrelated, so that they do not look like collinear models.
absl::StatusOr<v1::Array> StandInArray(std::vector<v1::Dimension> dimensions,
                                       std::string_view subject, Context& context);

}  // namespace likeness
