// One participant's samples, while they are worked on.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/compute/context.h"
#include "common/numerics/buffer.h"
#include "likeness/v1/result.pb.h"
#include "services/decoding/preprocessing/plan/plan.h"

namespace likeness::decoding::preprocessing {

struct Signals {
  std::span<float> row(int channel) { return {&samples[channel * length], size_t(length)}; }
  std::span<const float> row(int channel) const {
    return {&samples[channel * length], size_t(length)};
  }
  bool flat(size_t stretch, int channel) const { return flat_in[stretch * bad.size() + channel]; }
  double bytes() const { return 1.0 * sizeof(float) * samples.size(); }

  int64_t length;
  Buffer<float> samples;      // [channel, time]
  std::vector<bool> bad;      // Marked so, or flat in a run, or flat in every trial.
  std::vector<bool> flat_in;  // [stretch, channel]
};

absl::Status RequireRoomForSamples(const Plan& plan, const Subject& subject, Context& context);

// Reads, checks, filters and resamples. What a reader must know goes into the report's notes.
absl::StatusOr<Signals> LoadSignals(const Plan& plan, const Subject& subject, v1::Result& report,
                                    Context& context);

// Bad and flat channels neither enter the reference nor change.
absl::Status Rereference(const Plan& plan, const Subject& subject, Signals& signals,
                         v1::Result& report, Context& context);

}  // namespace likeness::decoding::preprocessing
