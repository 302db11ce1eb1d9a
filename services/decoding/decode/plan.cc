#include "services/decoding/decode/plan.h"

#include <cmath>
#include <set>

#include "common/data/table_builder.h"
#include "common/eeg/blocks.h"
#include "common/errors/wording.h"

namespace likeness::decoding {
namespace {

// Work is counted in vector operations. A task of this many takes a few milliseconds.
constexpr double kTaskWork = 2e7;
// For each score that a task hands back, so that joining tasks costs little beside running them.
constexpr double kLeastWorkPerScore = 4000;
constexpr double kMostBlocksPerTask = 8;
constexpr double kMostIterationsPerTask = 128;

int64_t DivideUp(int64_t count, int64_t size) { return (count + size - 1) / size; }

absl::Status Exclude(const v1::DecodeRequest& request, eeg::Selection& selection) {
  const std::vector<std::string> excluded = ToVector(request.excluded_participants());
  if (excluded.empty()) return absl::OkStatus();
  std::vector<std::string> ids;
  for (const eeg::Participant& participant : selection.participants) ids.push_back(participant.id);
  for (const std::string& id : excluded) {
    if (std::ranges::count(ids, id) > 0) continue;
    return BadInput(Quoted(id), " is none of the participants, ", QuotedList(ids), ".",
                    DidYouMean(id, ids));
  }
  std::erase_if(selection.participants, [&](const eeg::Participant& participant) {
    return std::ranges::count(excluded, participant.id) > 0;
  });
  if (selection.participants.empty()) return BadInput("--exclude leaves no participant.");
  selection.notes.push_back(absl::StrCat("Left out as asked: ", QuotedList(excluded, 20), "."));
  return absl::OkStatus();
}

bool StatesSplit(const v1::DecodeRequest& request, const DecodeOptions& options) {
  return options.by_run() || request.split() != v1::TRIAL_SPLIT_UNSPECIFIED;
}

absl::Status RefuseBlocks(const eeg::Participant& participant, const TrialsByCondition& trials,
                          const Contrast& contrast) {
  std::vector<eeg::Trial> both = trials[contrast.test[0]];
  both.insert(both.end(), trials[contrast.test[1]].begin(), trials[contrast.test[1]].end());
  const std::string why = eeg::WhyBlocked(participant, both);
  if (why.empty()) return absl::OkStatus();
  return AtField(
      "split",
      BadInput("The conditions of ", Quoted(contrast.label), " were recorded in blocks in ",
               Quoted(participant.id), ": ", why,
               ". With random splits, slow drift alone would tell them apart. Leave out whole runs "
               "that hold both, with --split leave-one-run-out or --run-column. To split at random "
               "all the same, give --split hold-out or k-fold."));
}

void CutIntoTasks(const Plan& plan, int64_t first_task, Problem& problem) {
  const std::vector<Fold>& folds = problem.splitter.folds();
  const double channels = plan.selection.participants[problem.participant].channels.size();
  const double train = folds[0].train.total(), test = folds[0].test.total();
  const double tests_per_time = plan.options.cross_temporal ? plan.times() : 1;
  const double block_work = channels * (train + test) * (2 * plan.options.average + 6) +
                            train * train * (channels / 2 + 30) + channels * test * tests_per_time;
  // A block of trials stays in the cache between iterations. Across times, though, a task has to
  // form the test samples of every block, which several blocks of training should share.
  const double most_blocks = plan.options.cross_temporal ? kMostBlocksPerTask : 1;
  const int64_t spans =
      DivideUp(plan.blocks(), std::clamp(kTaskWork / block_work, 1., most_blocks));
  problem.blocks_per_task = DivideUp(plan.blocks(), spans);
  const double work_per_block = std::max(kTaskWork / problem.blocks_per_task,
                                         kLeastWorkPerScore * kTimeBlock * tests_per_time);
  problem.parts =
      DivideUp(problem.splitter.iterations(),
               std::clamp(std::ceil(work_per_block / block_work), 1., kMostIterationsPerTask));
  problem.tasks = {first_task, first_task + DivideUp(plan.blocks(), problem.blocks_per_task) *
                                                std::ssize(folds) * problem.parts};
}

}  // namespace

int64_t Plan::blocks() const { return DivideUp(times(), kTimeBlock); }

int Plan::TimesIn(int64_t block) const {
  return std::min<int64_t>(kTimeBlock, times() - block * kTimeBlock);
}

std::vector<v1::Dimension> Plan::TimeDimensions() const {
  if (!options.cross_temporal) return {selection.time};
  std::vector<v1::Dimension> dimensions(2, selection.time);
  dimensions[0].set_name(eeg::kTrainDimension);
  dimensions[1].set_name(eeg::kTestDimension);
  return dimensions;
}

Task Plan::TaskAt(int64_t index) const {
  const Problem& problem = *std::ranges::partition_point(
      problems, [&](const Problem& each) { return each.tasks.end <= index; });
  const int64_t place = index - problem.tasks.begin, folds = std::ssize(problem.splitter.folds());
  const int64_t part = place % problem.parts, iterations = problem.splitter.iterations();
  const int64_t first_block = place / problem.parts / folds * problem.blocks_per_task;
  const ItemRange span = {first_block, std::min(first_block + problem.blocks_per_task, blocks())};
  const int64_t training_times = std::min(span.end * kTimeBlock, times()) - span.begin * kTimeBlock;
  return {
      .problem = &problem,
      .fold = static_cast<int>(place / problem.parts % folds),
      .iterations = {iterations * part / problem.parts, iterations * (part + 1) / problem.parts},
      .blocks = span,
      .rows = options.cross_temporal ? training_times : 1,
      .width = (options.cross_temporal ? blocks() : span.size()) * kTimeBlock,
      .channels = static_cast<int>(selection.participants[problem.participant].channels.size()),
      .keeps_decisions = options.decisions};
}

absl::StatusOr<Plan> MakePlan(const v1::DecodeRequest& request, const Context& context) {
  Plan plan;
  ASSIGN_OR_RETURN(plan.options, OptionsOf(request));
  eeg::TrialChoice choice = eeg::ChoiceOf(request);
  if (plan.options.own_folds) choice.run_column = request.fold_column();
  ASSIGN_OR_RETURN(plan.selection, eeg::SelectTrials(choice));
  RETURN_IF_ERROR(AtField("excluded_participants", Exclude(request, plan.selection)));
  const eeg::Selection& selection = plan.selection;
  ASSIGN_OR_RETURN(plan.contrasts, ChooseContrasts(request, selection.conditions));
  RETURN_IF_ERROR(CheckRowCount(std::ssize(selection.participants) * std::ssize(plan.contrasts),
                                "contrasts over all participants"));
  std::set<int> used;
  for (const Contrast& contrast : plan.contrasts) {
    for (const int condition : contrast.Conditions()) used.insert(condition);
  }
  plan.conditions.assign(used.begin(), used.end());

  double split_bytes = 0;
  for (int person = 0; person < selection.participants.size(); ++person) {
    const eeg::Participant& participant = selection.participants[person];
    TrialsByCondition& trials = plan.trials.emplace_back(selection.conditions.size());
    for (const eeg::Trial& trial : participant.trials) trials[trial.condition].push_back(trial);
    for (int contrast = 0; contrast < plan.contrasts.size(); ++contrast) {
      ASSIGN_OR_RETURN(Splitter splitter,
                       Splitter::Make(participant, trials, plan.contrasts[contrast],
                                      selection.conditions, plan.options));
      if (!StatesSplit(request, plan.options) && !plan.options.shuffle_labels) {
        RETURN_IF_ERROR(RefuseBlocks(participant, trials, plan.contrasts[contrast]));
      }
      split_bytes += splitter.Bytes();
      RETURN_IF_ERROR(context.RequireMemory(split_bytes, "Splitting so many contrasts' trials"));
      const int64_t first_task = plan.problems.empty() ? 0 : plan.task_count();
      plan.problems.push_back({person, contrast, std::move(splitter)});
      CutIntoTasks(plan, first_task, plan.problems.back());
    }
  }
  return plan;
}

}  // namespace likeness::decoding
