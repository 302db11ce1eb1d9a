#include "services/statistics/inference/permutation.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "common/compute/random.h"
#include "common/data/array.h"
#include "common/data/square_rdm.h"
#include "services/statistics/inference/t_test.h"
#include "services/statistics/memory/workspaces.h"
#include "services/statistics/simd/permuted_products.h"

namespace likeness::statistics {
namespace {

constexpr std::string_view kWhat = "The permutation test";
// Scores this close are one score, summed in another order.
constexpr double kTie = 1e-12;
constexpr int kBatch = PermutedProducts::kBatch;
// Threads take this many batches at a time, and so seldom touch a shared counter.
constexpr int kBatchesAtOnce = 8;

// One model's count of permuted scores at least, and at most, as high as the observed one. An
// undefined score counts as both, which errs on the safe side.
struct Tails {
  void Count(std::span<const double> scores) {
    high += std::ranges::count_if(scores, [&](double s) { return !(s < observed - kTie); });
    low += std::ranges::count_if(scores, [&](double s) { return !(s > observed + kTie); });
  }

  double observed = kUndefined;
  std::atomic<int64_t> high = 0, low = 0;
};

std::vector<uint16_t> Unpermuted(int stimuli) {
  std::vector<uint16_t> order(stimuli);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

class PermutationRun {
 public:
  PermutationRun(const RdmSet& rdms, std::span<const int> participants,
                 const Permutations& permutations, Context& context)
      : rdms_(rdms), participants_(participants), permutations_(permutations), context_(context) {}

  // With no pair missing, ranks and spreads are the same under every permutation. The mean of
  // the participants' dot products is then one dot product, with their mean.
  bool IsLinear(int model) const {
    const auto complete = [&](int index) { return rdms_[index].rdm->complete(); };
    return rdms_.measure().product != Measure::kOfOrders && complete(model) &&
           std::ranges::all_of(participants_, complete);
  }

  // Takes at most kBatch models.
  absl::Status CountLinear(std::span<const int> models, std::span<Tails* const> tails) {
    const int stimuli = rdms_.stimuli();
    const size_t pairs = rdms_.sample().size();
    const MemoryNeed need{kWhat, rdms_.bytes() + pairs * (kBatch + 3.0) * sizeof(double),
                          stimuli * (kBatch + 1.0) * sizeof(uint16_t)};
    RETURN_IF_ERROR(context_.RequireMemory(need.shared_bytes, kWhat));
    if (mean_square_.empty()) AverageParticipants();
    const PermutedProducts kernel(mean_square_, stimuli, models.size(), [&](int m, int64_t pair) {
      return rdms_[models[m]][pair] / std::sqrt(rdms_[models[m]].spread);
    });

    Batch unpermuted{Unpermuted(stimuli), std::vector<uint16_t>(stimuli * kBatch)};
    for (size_t i = 0; i < unpermuted.orders.size(); ++i) unpermuted.orders[i] = i / kBatch;
    PermutedProducts::Products observed;
    kernel.Compute(unpermuted.orders.data(), observed);
    for (size_t m = 0; m < models.size(); ++m) tails[m]->observed = observed[0][m];

    constexpr int kAtOnce = kBatch * kBatchesAtOnce;
    const auto count_some = [&](int64_t task, Batch& batch) {
      const int count = std::min<int64_t>(kAtOnce, permutations_.count() - task * kAtOnce);
      PermutedProducts::Products products[kBatchesAtOnce];
      for (int first = 0; first < count; first += kBatch) {
        for (int p = 0; p < std::min(kBatch, count - first); ++p) {
          permutations_.Get(task * kAtOnce + first + p, batch.order);
          for (int a = 0; a < stimuli; ++a) batch.orders[a * kBatch + p] = batch.order[a];
        }
        kernel.Compute(batch.orders.data(), products[first / kBatch]);
      }
      for (size_t m = 0; m < models.size(); ++m) {
        double scores[kAtOnce];
        for (int p = 0; p < count; ++p) scores[p] = products[p / kBatch][p % kBatch][m];
        tails[m]->Count(std::span(scores, count));
      }
      context_.Advance(count * models.size());
    };
    const int64_t tasks = (permutations_.count() + kAtOnce - 1) / kAtOnce;
    return ForEachWithWorkspace(tasks, need, context_, [&] { return unpermuted; }, count_some);
  }

  // Scores the relabelled model afresh, on each participant's pairs.
  absl::Status CountAfresh(int model, Tails& tails) {
    const Rdm& rdm = *rdms_[model].rdm;
    const auto make = [&] {
      return Workspace{Scorer(rdms_.measure()),
                       rdm,
                       {},
                       Unpermuted(rdms_.stimuli()),
                       std::vector<double>(participants_.size())};
    };
    {
      Workspace unpermuted = make();
      tails.observed = MeanScore(rdm, unpermuted);
    }
    const MemoryNeed need{kWhat, rdms_.bytes(), rdm.size() * 1.5 * Scorer::kBytesPerPair};
    const auto count_one = [&](int64_t index, Workspace& workspace) {
      permutations_.Get(index, workspace.order);
      const double score = MeanScore(rdm, workspace);
      tails.Count({&score, 1});
      context_.Advance();
    };
    return ForEachWithWorkspace(permutations_.count(), need, context_, make, count_one);
  }

 private:
  struct Batch {
    std::vector<uint16_t> order, orders;
  };

  struct Workspace {
    Scorer scorer;
    Rdm relabelled;
    Profile profile;
    std::vector<uint16_t> order;
    std::vector<double> scores;
  };

  void AverageParticipants() {
    Buffer<double> mean(rdms_.sample().size(), 0);
    for (const int participant : participants_) {
      const Profile& profile = rdms_[participant];
      const double scale = 1 / (std::sqrt(profile.spread) * participants_.size());
      for (size_t pair = 0; pair < mean.size(); ++pair) mean[pair] += scale * profile[pair];
    }
    mean_square_.resize(int64_t{rdms_.stimuli()} * rdms_.stimuli());
    ExpandRdm(mean, rdms_.stimuli(), 0, mean_square_);
  }

  // Moves the pair (a, b) to (order[a], order[b]), where CountLinear reads the participants.
  template <typename T>
  static void Relabel(const Buffer<T>& from, std::span<const uint16_t> order, Buffer<T>& to) {
    if (from.empty()) return;
    const int stimuli = order.size();
    const T* next = from.data();
    for (int a = 0; a < stimuli; ++a) {
      for (int b = a + 1; b < stimuli; ++b) {
        const int low = std::min(order[a], order[b]), high = order[a] + order[b] - low;
        to[PairIndex(low, high, stimuli)] = *next++;
      }
    }
  }

  double MeanScore(const Rdm& model, Workspace& workspace) const {
    Relabel(model.values, workspace.order, workspace.relabelled.values);
    Relabel(model.ranks, workspace.order, workspace.relabelled.ranks);
    workspace.scorer.Restrict(workspace.relabelled, rdms_.sample(), false, workspace.profile);
    for (size_t p = 0; p < participants_.size(); ++p) {
      workspace.scores[p] =
          workspace.scorer.Compare(rdms_[participants_[p]], workspace.profile).value;
    }
    return Moments::Of(workspace.scores).mean;
  }

  const RdmSet& rdms_;
  const std::span<const int> participants_;
  const Permutations& permutations_;
  Context& context_;
  Buffer<double> mean_square_;
};

}  // namespace

Permutations::Permutations(int stimuli, int64_t asked, int64_t seed) : seed_(seed) {
  int64_t all = 1;
  for (int n = 2; n <= stimuli && all <= asked; ++n) all *= n;
  exact_ = all <= asked;
  count_ = std::min(all, asked);
}

void Permutations::Get(int64_t index, std::span<uint16_t> order) const {
  std::iota(order.begin(), order.end(), 0);
  if (!exact_) return RandomStream(seed_, RandomPurpose::kLabelPermutation, index).Shuffle(order);
  // The same shuffle, with the digits of `index` in the factorial base as its draws.
  for (int left = order.size(); left > 1; index /= left--) {
    std::swap(order[left - 1], order[index % left]);
  }
}

absl::StatusOr<std::vector<PermutationTest>> TestByPermutation(const RdmSet& rdms,
                                                               std::span<const int> participants,
                                                               std::span<const int> models,
                                                               const Permutations& permutations,
                                                               bool two_tails, Context& context) {
  std::vector<PermutationTest> tests(models.size());
  if (participants.empty() || permutations.count() == 0) return tests;
  PermutationRun run(rdms, participants, permutations, context);
  std::vector<Tails> tails(models.size());
  std::vector<int> linear;
  std::vector<Tails*> linear_tails;
  for (size_t m = 0; m < models.size(); ++m) {
    if (!rdms[models[m]].defined()) {
      context.Advance(permutations.count());
    } else if (run.IsLinear(models[m])) {
      linear.push_back(models[m]);
      linear_tails.push_back(&tails[m]);
    } else {
      RETURN_IF_ERROR(run.CountAfresh(models[m], tails[m]));
    }
  }
  for (size_t first = 0; first < linear.size(); first += kBatch) {
    const size_t count = std::min<size_t>(kBatch, linear.size() - first);
    RETURN_IF_ERROR(run.CountLinear({&linear[first], count}, {&linear_tails[first], count}));
  }

  // A full enumeration already holds the observed labelling.
  const double observed = permutations.exact() ? 0 : 1;
  for (size_t m = 0; m < models.size(); ++m) {
    if (std::isnan(tails[m].observed)) continue;
    const double high = (tails[m].high + observed) / (permutations.count() + observed);
    const double low = (tails[m].low + observed) / (permutations.count() + observed);
    tests[m] = {two_tails ? std::min(1.0, 2 * std::min(high, low)) : high, high < low};
  }
  return tests;
}

}  // namespace likeness::statistics
