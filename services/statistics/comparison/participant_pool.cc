#include "services/statistics/comparison/participant_pool.h"

#include <cmath>

#include "services/statistics/simd/vectors.h"

namespace likeness::statistics {
namespace {

// Means of rank / (n + 1) are rounded to this many steps, so that rounding error breaks no tie.
constexpr int64_t kRankSteps = int64_t{1} << 32;
// Pooled values have a mean square near 1. Far below it, they have cancelled out.
constexpr double kLeastMeanSquare = 1e-20;

}  // namespace

bool ParticipantPool::Pooled(int participant) const {
  return copies_[participant] > 0 && participants_[participant]->defined();
}

double ParticipantPool::ScaleOf(const Profile& profile) const {
  const double n = profile.sample().total;
  if (!scorer_.measure().ranks()) return std::sqrt(n / profile.spread);
  return even_ ? 1 : 0.5 / (n + 1);  // Sums of whole numbers are exact.
}

void ParticipantPool::Fill(std::span<const Profile* const> participants,
                           std::span<const int> copies) {
  participants_ = participants;
  copies_ = copies;
  pooled_copies_ = 0;
  even_ = true;
  const Profile* last = nullptr;
  for (size_t p = 0; p < participants.size(); ++p) {
    if (!Pooled(p)) continue;
    even_ &= last == nullptr || &last->sample() == &participants[p]->sample();
    last = participants[p];
    pooled_copies_ += copies[p];
  }
  if (last == nullptr) return;
  sums_.assign(even_ ? last->sample().size() : last->rdm->size(), 0);
  if (!even_) counts_.assign(sums_.size(), 0);
  for (size_t p = 0; p < participants.size(); ++p) {
    if (!Pooled(p)) continue;
    const Profile& profile = *participants[p];
    const double scale = copies[p] * ScaleOf(profile);
    if (even_) {
      AddScaled(sums_, scale, profile.values, sums_);
      continue;
    }
    const std::span<const int32_t> pairs = profile.sample().pairs;
    for (size_t i = 0; i < pairs.size(); ++i) {
      sums_[pairs[i]] += scale * profile.values[i];
      counts_[pairs[i]] += copies[p];
    }
  }
}

double ParticipantPool::Against(int participant, int copies_left_out) {
  if (!Pooled(participant) || copies_left_out == pooled_copies_) return kUndefined;
  const Profile& profile = *participants_[participant];
  if (!even_) return AgainstUneven(profile, copies_left_out);
  pool_.values.resize(sums_.size());
  AddScaled(sums_, -copies_left_out * ScaleOf(profile), profile.values, pool_.values);
  return ScorePool(profile, int64_t{profile.sample().total} * pooled_copies_);
}

double ParticipantPool::AgainstUneven(const Profile& profile, int copies_left_out) {
  const PairSample& own = profile.sample();
  const double scale = copies_left_out * ScaleOf(profile);
  const bool ranks = scorer_.measure().ranks();
  pool_.values.clear();
  for (size_t i = 0; i < own.size(); ++i) {
    const int others = counts_[own.pairs[i]] - copies_left_out;
    if (others == 0) continue;
    const double mean = (sums_[own.pairs[i]] - scale * profile.values[i]) / others;
    pool_.values.push_back(ranks ? std::rint(mean * kRankSteps) : mean);
  }
  if (pool_.values.size() == own.size()) return ScorePool(profile, kRankSteps);
  shared_pairs_.Select(own, [&](int32_t pair) { return counts_[pair] > copies_left_out; });
  scorer_.Restrict(*profile.rdm, shared_pairs_, on_shared_pairs_);
  return ScorePool(on_shared_pairs_, kRankSteps);
}

double ParticipantPool::ScorePool(const Profile& profile, int64_t bound) {
  scorer_.AdoptPool(profile.sample(), bound, pool_);
  if (pool_.spread < kLeastMeanSquare * profile.sample().total) return kUndefined;
  return scorer_.Compare(profile, pool_).value;
}

}  // namespace likeness::statistics
