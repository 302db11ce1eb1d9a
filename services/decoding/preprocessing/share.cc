#include "services/decoding/preprocessing/share.h"

#include <cstring>

#include "common/compute/sharding.h"
#include "services/decoding/preprocessing/accounts.h"
#include "services/decoding/preprocessing/epoching.h"
#include "services/decoding/preprocessing/ica/ica.h"
#include "services/decoding/preprocessing/signals.h"

namespace likeness::decoding::preprocessing {
namespace {

// The bytes are this, the kept trials, the bad channels, the report (filled up to whole floats) and
// the samples.
struct Header {
  int64_t kept, bad, report_bytes;
};

int64_t FloatsFor(int64_t bytes) { return (bytes + sizeof(float) - 1) / sizeof(float); }

// Leaves the last `samples` floats to be filled.
Buffer<float> Pack(const Share& share, int64_t samples) {
  const std::string report = share.report.SerializeAsString();
  const Header header = {std::ssize(share.kept), std::ssize(share.bad), std::ssize(report)};
  std::string lead = absl::StrCat(BytesOf(std::span(&header, 1)), BytesOf<int>(share.kept),
                                  BytesOf<int>(share.bad), report);
  lead.resize(FloatsFor(lead.size()) * sizeof(float));
  Buffer<float> packed(FloatsFor(lead.size()) + samples);
  std::memcpy(packed.data(), lead.data(), lead.size());
  return packed;
}

absl::Status ChooseTrials(const Plan& plan, const Subject& subject, const Signals& signals,
                          std::vector<Candidate>& candidates, Share& share, Context& context) {
  if (!plan.window) return absl::OkStatus();
  candidates = CandidatesOf(plan, subject);
  RETURN_IF_ERROR(JudgeTrials(plan, subject, signals, candidates, context));
  AccountForTrials(plan, subject, candidates, share.report);
  for (int index = 0; index < std::ssize(candidates); ++index) {
    if (candidates[index].fate == kKept) share.kept.push_back(index);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Share> Share::Parse(std::string_view bytes) {
  const auto take = [&](int64_t count) {
    const std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(FloatsFor(count) * sizeof(float));
    return taken;
  };
  const Header header = NumbersIn<Header>(take(sizeof(Header)))[0];
  const auto kept = NumbersIn<int>(take(header.kept * sizeof(int)));
  const auto bad = NumbersIn<int>(take(header.bad * sizeof(int)));
  Share share{.kept = {kept.begin(), kept.end()}, .bad = {bad.begin(), bad.end()}};
  if (!share.report.ParseFromString(take(header.report_bytes))) {
    return absl::InternalError("A participant's report cannot be read back.");
  }
  share.samples = NumbersIn<float>(bytes);
  return share;
}

absl::StatusOr<Share> OutlineShare(const Plan& plan, const Subject& subject, Context& context) {
  RETURN_IF_ERROR(RequireRoomForSamples(plan, subject, context));
  // The amplitudes of bad channels are never looked at.
  const Signals unread{.bad = std::vector(plan.cohort.channels.size(), true)};
  Share share;
  std::vector<Candidate> candidates;
  RETURN_IF_ERROR(ChooseTrials(plan, subject, unread, candidates, share, context));
  return share;
}

absl::StatusOr<Buffer<float>> ComputeShare(const Plan& plan, int participant, Context& context) {
  const Subject& subject = plan.cohort.participants[participant];
  Share share;
  ASSIGN_OR_RETURN(Signals signals, LoadSignals(plan, subject, share.report, context));
  RETURN_IF_ERROR(Rereference(plan, subject, signals, share.report, context));
  if (plan.request.ica()) {
    RETURN_IF_ERROR(RemoveEyeComponents(plan, participant, signals, share.report, context));
  }
  std::vector<Candidate> candidates, kept;
  RETURN_IF_ERROR(ChooseTrials(plan, subject, signals, candidates, share, context));
  AccountForChannels(plan, subject, signals, candidates, share.report);
  for (const int index : share.kept) kept.push_back(candidates[index]);
  for (int channel = 0; channel < std::ssize(signals.bad); ++channel) {
    if (signals.bad[channel]) share.bad.push_back(channel);
  }

  const double count = plan.window
                           ? 1.0 * kept.size() * signals.bad.size() * plan.window->samples.size()
                           : signals.samples.size();
  RETURN_IF_ERROR(
      context.RequireMemory(signals.bytes() + sizeof(float) * count, "Holding the result"));
  Buffer<float> packed = Pack(share, static_cast<int64_t>(count));
  const std::span<float> samples = std::span(packed).last(static_cast<size_t>(count));
  if (plan.window) {
    RETURN_IF_ERROR(CutTrials(plan, subject, signals, kept, samples, context));
  } else {
    std::ranges::copy(signals.samples, samples.begin());
  }
  return packed;
}

}  // namespace likeness::decoding::preprocessing
