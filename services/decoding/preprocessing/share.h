// One participant's share of the result, and its form as a shard's bytes.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "common/compute/context.h"
#include "common/numerics/buffer.h"
#include "likeness/v1/result.pb.h"
#include "services/decoding/preprocessing/plan/plan.h"

namespace likeness::decoding::preprocessing {

struct Share {
  // The samples stay in `bytes`.
  static absl::StatusOr<Share> Parse(std::string_view bytes);

  std::span<const float> samples;  // [channel, time] or [trial, channel, time].
  std::vector<int> kept;           // Indices among the participant's candidates.
  std::vector<int> bad;            // Channels.
  v1::Result report;               // Tables and notes.
};

// What is known of a Share without reading a sample: it has none, and no trial is rejected for its
// amplitude.
absl::StatusOr<Share> OutlineShare(const Plan& plan, const Subject& subject, Context& context);

// Runs every step for one of the cohort's participants, and gives the bytes of their Share.
absl::StatusOr<Buffer<float>> ComputeShare(const Plan& plan, int participant, Context& context);

}  // namespace likeness::decoding::preprocessing
