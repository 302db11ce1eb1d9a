#include "services/statistics/neural/rdms/trial_folds.h"

#include <algorithm>
#include <array>

#include "common/compute/random.h"

namespace likeness::statistics {
namespace {

constexpr int kUsualFolds = 5;
constexpr int kLeftOut = -1;

// Puts one trial of each run before any run's second, so that a draw from the front leaves the
// conditions the same runs to meet in.
void TakeRunsInTurn(const eeg::Participant& participant, std::vector<int>& members) {
  std::vector<int> taken(participant.runs.size());
  std::vector<std::array<int, 3>> turns;
  for (const int trial : members) {
    const int run = participant.trials[trial].run;
    turns.push_back({taken[run]++, run, trial});
  }
  std::ranges::sort(turns);
  for (size_t i = 0; i < turns.size(); ++i) members[i] = turns[i][2];
}

}  // namespace

TrialFolds TrialFolds::Of(const eeg::Participant& participant, int conditions,
                          const FoldChoice& choice) {
  const std::vector<eeg::Trial>& all = participant.trials;
  TrialFolds plan;
  plan.are_runs = choice.crossvalidated && choice.folds == 0 && participant.runs.size() > 1;
  if (plan.are_runs) {
    plan.folds = static_cast<int>(participant.runs.size());
  } else if (choice.crossvalidated) {
    plan.folds = choice.folds > 0 ? choice.folds : kUsualFolds;
  }

  std::vector<std::vector<int>> members(conditions);
  for (int i = 0; i < std::ssize(all); ++i) members[all[i].condition].push_back(i);
  size_t most = all.size();
  const size_t fewest_for_a_distance = choice.crossvalidated ? 2 : 1;
  for (const std::vector<int>& own : members) {
    if (choice.balance && own.size() >= fewest_for_a_distance) most = std::min(most, own.size());
  }
  std::vector<int> folds(all.size(), kLeftOut);
  for (int condition = 0; condition < conditions; ++condition) {
    std::vector<int>& own = members[condition];
    RandomStream(choice.seed, RandomPurpose::kTrialFolds, condition).Shuffle<int>(own);
    if (plan.are_runs) TakeRunsInTurn(participant, own);
    own.resize(std::min(own.size(), most));
    for (int dealt = 0; dealt < std::ssize(own); ++dealt) {
      folds[own[dealt]] = plan.are_runs ? all[own[dealt]].run : dealt % plan.folds;
    }
    plan.in_condition.push_back(static_cast<int>(own.size()));
  }
  plan.in_cell.resize(int64_t{plan.folds} * conditions);
  for (size_t i = 0; i < all.size(); ++i) {
    if (folds[i] == kLeftOut) continue;
    plan.trials.push_back(all[i]);
    plan.cells.push_back(plan.cell(folds[i], all[i].condition));
    ++plan.in_cell[plan.cells.back()];
  }
  return plan;
}

}  // namespace likeness::statistics
