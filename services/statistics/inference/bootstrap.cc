#include "services/statistics/inference/bootstrap.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "common/compute/random.h"
#include "common/compute/sharding.h"
#include "common/numerics/workspaces.h"
#include "services/statistics/comparison/participant_pool.h"
#include "services/statistics/inference/fisher_z.h"
#include "services/statistics/inference/t_test.h"

namespace likeness::statistics {
namespace {

std::vector<int> DrawCopies(int size, RandomStream random) {
  std::vector<int> copies(size);
  for (int i = 0; i < size; ++i) ++copies[random.Below(size)];
  return copies;
}

// Participants' profiles on one sample of the pairs, and their scores [model, participant].
struct Scored {
  std::vector<const Profile*> profiles;
  std::vector<Score> scores;
};

// Each RDM leads as it does in the set.
void RestrictAll(const RdmSet& rdms, const PairSample& sample, Scorer& scorer,
                 std::vector<Profile>& profiles) {
  profiles.resize(rdms.profiles().size());
  for (size_t i = 0; i < profiles.size(); ++i) {
    scorer.Restrict(*rdms[i].rdm, sample, !rdms[i].sorted.empty(), profiles[i]);
  }
}

}  // namespace

std::vector<int> DrawStimuli(int size, int64_t seed, int resample) {
  return DrawCopies(size, RandomStream(seed, RandomPurpose::kStimulusBootstrap, resample));
}

std::vector<int> DrawParticipants(int size, int64_t seed, int resample) {
  return DrawCopies(size, RandomStream(seed, RandomPurpose::kParticipantBootstrap, resample));
}

std::vector<int> Bootstrap::StimuliOf(int resample) const {
  if (resample < options_.resamples) return DrawStimuli(stimuli_, options_.seed, resample);
  std::vector<int> copies(stimuli_, 1);
  copies[(resample - options_.resamples) * stimuli_ / left_out_] = 0;
  return copies;
}

// One thread's share of the work.
class Bootstrap::Resampler {
 public:
  struct Job {
    const RdmSet& rdms;
    std::span<const int> participants, models;
    const HeldConstant& held;
    bool fisher_z;
    Scored observed;
    Bootstrap& bootstrap;
  };

  explicit Resampler(const Job& job)
      : job_(job),
        scorer_(job.rdms.measure()),
        partial_scorer_(job.rdms.measure(), job.held),
        pool_(job.rdms.measure()),
        once_each_(job.participants.size(), 1),
        profiles_(job.participants.size()),
        resampled_(job.observed) {}

  void Run(int resample) {
    const BootstrapOptions& options = job_.bootstrap.options_;
    if (options.stimuli) ResampleStimuli(job_.bootstrap.StimuliOf(resample));
    if (resample >= options.resamples) return Record(resampled_, once_each_, kAsAsked, resample);
    const std::vector<int> copies =
        options.participants ? DrawParticipants(once_each_.size(), options.seed, resample)
                             : once_each_;
    if (job_.bootstrap.draws() > 1) Record(resampled_, once_each_, kStimuliOnly, resample);
    Record(options.stimuli ? resampled_ : job_.observed, copies, kAsAsked, resample);
    if (job_.bootstrap.draws() > 1) Record(job_.observed, copies, kParticipantsOnly, resample);
  }

 private:
  void ResampleStimuli(std::span<const int> copies) {
    const RdmSet& rdms = job_.rdms;
    rdms.Resample(copies, sample_);
    if (job_.held.any()) {
      RestrictAll(rdms, sample_, scorer_, profiles_);
      return partial_scorer_.Compare(profiles_, job_.participants, job_.models, resampled_.scores);
    }
    for (size_t p = 0; p < profiles_.size(); ++p) {
      scorer_.Restrict(*rdms[job_.participants[p]].rdm, sample_, true, profiles_[p]);
      resampled_.profiles[p] = &profiles_[p];
    }
    Score* score = resampled_.scores.data();
    for (const int model : job_.models) {
      scorer_.Restrict(*rdms[model].rdm, sample_, false, model_);
      for (const Profile& profile : profiles_) *score++ = scorer_.Compare(profile, model_);
    }
  }

  void Record(const Scored& scored, std::span<const int> copies, Draw draw, int resample) {
    Bootstrap& out = job_.bootstrap;
    for (int model = 0; model < out.ceiling(); ++model) {
      out.means_[out.IndexOf(model, draw, resample)] =
          Mean(copies, [&](int p) { return scored.scores[model * copies.size() + p].value; });
    }
    double& ceiling = out.means_[out.IndexOf(out.ceiling(), draw, resample)] = kUndefined;
    if (job_.held.any()) return;
    pool_.Fill(scored.profiles, copies);
    ceiling = Mean(copies, [&](int p) { return pool_.AgainstOthers(p); });
  }

  template <typename ScoreOf>
  double Mean(std::span<const int> copies, ScoreOf score_of) const {
    double sum = 0, count = 0;
    for (size_t p = 0; p < copies.size(); ++p) {
      const double score = copies[p] > 0 ? score_of(p) : kUndefined;
      if (std::isnan(score)) continue;
      sum += copies[p] * (job_.fisher_z ? FisherZ(score) : score);
      count += copies[p];
    }
    return count > 0 && std::isfinite(sum) ? sum / count : kUndefined;
  }

  const Job& job_;
  Scorer scorer_;
  PartialScorer partial_scorer_;
  ParticipantPool pool_;
  const std::vector<int> once_each_;
  PairSample sample_;
  std::vector<Profile> profiles_;  // The participants' or, for partial correlations, every RDM's.
  Profile model_;
  Scored resampled_;
};

class Bootstrap::ComparisonResampler {
 public:
  ComparisonResampler(const RdmSet& rdms, std::span<const RdmSet::Comparison> comparisons,
                      const HeldConstant& held, Bootstrap& bootstrap)
      : rdms_(rdms),
        comparisons_(comparisons),
        partial_(held.any()),
        bootstrap_(bootstrap),
        scorer_(rdms.measure()),
        partial_scorer_(rdms.measure(), held) {}

  void Run(int resample) {
    rdms_.Resample(bootstrap_.StimuliOf(resample), sample_);
    RestrictAll(rdms_, sample_, scorer_, profiles_);
    double* value = &bootstrap_.means_[bootstrap_.IndexOf(0, kAsAsked, resample)];
    for (const auto& [first, second] : comparisons_) {
      Score score;
      if (partial_) {
        partial_scorer_.Compare(profiles_, {&first, 1}, {&second, 1}, {&score, 1});
      } else {
        score = scorer_.Compare(profiles_[first], profiles_[second]);
      }
      *value++ = score.value;
    }
  }

 private:
  const RdmSet& rdms_;
  const std::span<const RdmSet::Comparison> comparisons_;
  const bool partial_;
  Bootstrap& bootstrap_;
  Scorer scorer_;
  PartialScorer partial_scorer_;
  PairSample sample_;
  std::vector<Profile> profiles_;
};

template <typename Make>
absl::Status Bootstrap::Fill(const RdmSet& rdms, double workspace_bytes, Make make,
                             Context& context) {
  stimuli_ = rdms.stimuli();
  if (options_.stimuli && rdms.measure().space == Measure::kPoints) {
    left_out_ = std::min(stimuli_, options_.resamples);
  }
  const size_t means = IndexOf(0, 0, options_.resamples + left_out_);
  const MemoryNeed need{"The bootstrap", rdms.bytes() + means * sizeof(double),
                        rdms.profile_bytes() + workspace_bytes};
  RETURN_IF_ERROR(context.RequireMemory(need.shared_bytes + need.workspace_bytes, need.what));
  means_.resize(means);

  const auto means_of = [&](ItemRange range) {
    return std::span(means_).subspan(IndexOf(0, 0, range.begin), IndexOf(0, 0, range.size()));
  };
  const auto compute = [&](ItemRange range) -> absl::StatusOr<std::string_view> {
    RETURN_IF_ERROR(
        ForEachWithWorkspace(range.size(), need, context, make, [&](int index, auto& resampler) {
          resampler.Run(range.begin + index);
          context.Advance();
        }));
    return BytesOf<double>(means_of(range));
  };
  const auto collect = [&](ItemRange range, std::string_view bytes) {
    std::memmove(means_of(range).data(), bytes.data(), means_of(range).size_bytes());
    return absl::OkStatus();
  };
  return RunSharded({.stage = "Bootstrapping",
                     .items = options_.resamples + left_out_,
                     .compute = compute,
                     .collect = collect},
                    context);
}

absl::StatusOr<Bootstrap> Bootstrap::Run(const RdmSet& rdms, std::span<const int> participants,
                                         std::span<const int> models, bool fisher_z,
                                         const BootstrapOptions& options, Context& context,
                                         const HeldConstant& held) {
  Bootstrap bootstrap;
  bootstrap.options_ = options;
  bootstrap.participants_ = participants.size();
  bootstrap.figures_ = models.size() + 1;
  Resampler::Job job{rdms, participants, models, held, fisher_z, {}, bootstrap};
  for (const int participant : participants) job.observed.profiles.push_back(&rdms[participant]);
  ASSIGN_OR_RETURN(job.observed.scores, rdms.CompareEach(participants, models, context, held));

  const int64_t pairs = rdms[0].rdm->size();
  const double scoring_bytes = held.any()
                                   ? PartialScorer::WorkspaceBytes(held, models.size(), pairs)
                                   : pairs * ParticipantPool::BytesPerPair(rdms.measure());
  RETURN_IF_ERROR(bootstrap.Fill(
      rdms, pairs * Scorer::BytesPerPair(rdms.measure()) + scoring_bytes,
      [&] { return Resampler(job); }, context));
  return bootstrap;
}

absl::StatusOr<Bootstrap> Bootstrap::OfComparisons(const RdmSet& rdms,
                                                   std::span<const RdmSet::Comparison> comparisons,
                                                   const HeldConstant& held, int resamples,
                                                   int64_t seed, Context& context) {
  Bootstrap bootstrap;
  bootstrap.options_ = {.stimuli = true, .resamples = resamples, .seed = seed};
  bootstrap.figures_ = comparisons.size();
  const int64_t pairs = rdms[0].rdm->size();
  RETURN_IF_ERROR(bootstrap.Fill(
      rdms,
      pairs * Scorer::BytesPerPair(rdms.measure()) +
          (held.any() ? PartialScorer::WorkspaceBytes(held, 1, pairs) : 0),
      [&] { return ComparisonResampler(rdms, comparisons, held, bootstrap); }, context));
  return bootstrap;
}

std::vector<double> Bootstrap::JackknifeOf(int figure, std::optional<int> less) const {
  std::vector<double> values;
  for (int sample = options_.resamples; sample < options_.resamples + left_out_; ++sample) {
    values.push_back(means_[IndexOf(figure, kAsAsked, sample)] -
                     (less ? means_[IndexOf(*less, kAsAsked, sample)] : 0));
  }
  return values;
}

Bootstrap::Spread Bootstrap::SpreadOf(int figure, std::optional<int> less) const {
  std::vector<double> values[3];
  for (int resample = 0; resample < options_.resamples; ++resample) {
    double drawn[3] = {};
    for (int draw = 0; draw < draws(); ++draw) {
      drawn[draw] = means_[IndexOf(figure, draw, resample)] -
                    (less ? means_[IndexOf(*less, draw, resample)] : 0);
    }
    if (std::isnan(drawn[0] + drawn[1] + drawn[2])) continue;
    for (int draw = 0; draw < draws(); ++draw) values[draw].push_back(drawn[draw]);
  }
  Spread spread =
      CorrectedSpread({.as_asked = Moments::Of(values[kAsAsked]).variance,
                       .by_participants = Moments::Of(values[kParticipantsOnly]).variance,
                       .by_stimuli = Moments::Of(values[kStimuliOnly]).variance},
                      options_, participants_, stimuli_);
  spread.undefined_resamples = options_.resamples - static_cast<int>(values[0].size());
  if (left_out_ == 0) return spread;
  const double n = stimuli_;
  const double shortfall =
      Moments::Of(JackknifeOf(figure, less)).variance * (n - 1) * (n - 1) / n -
      Moments::Of(values[draws() > 1 ? kStimuliOnly : kAsAsked]).variance * n / (n - 1);
  if (shortfall > 0) spread.se = std::sqrt(spread.se * spread.se + shortfall);
  return spread;
}

Bootstrap::Spread CorrectedSpread(const ResampledVariances& variances,
                                  const BootstrapOptions& options, int participants, int stimuli) {
  const auto [variance, by_participants, by_stimuli] = variances;
  Bootstrap::Spread spread{.sd = std::sqrt(variance)};
  if (std::isnan(variance)) return spread;
  const auto bessel = [](double n) { return n / (n - 1); };
  if (!options.participants || !options.stimuli) {
    const int n = options.participants ? participants : stimuli;
    spread.se = std::sqrt(bessel(n) * variance);
    spread.df = n - 1;
    return spread;
  }
  // Resampling both factors counts their interaction, which includes measurement noise, three
  // times. Schütt et al. also cap the result at `variance`, which would undo Bessel's correction
  // just where a few participants are most of the uncertainty.
  const double p = bessel(participants), s = bessel(stimuli);
  const double interaction = std::max(variance - by_participants - by_stimuli, 0.0);
  const double corrected = p * by_participants + s * by_stimuli - p * s * interaction;
  spread.se = std::sqrt(std::max({corrected, p * by_participants, s * by_stimuli}));
  spread.df = std::min(participants, stimuli) - 1;
  return spread;
}

}  // namespace likeness::statistics
