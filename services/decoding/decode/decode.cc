#include "services/decoding/decode/decode.h"

#include <algorithm>
#include <atomic>
#include <optional>

#include "common/numerics/workspaces.h"
#include "services/decoding/decode/decisions.h"
#include "services/decoding/decode/description.h"
#include "services/decoding/decode/tables.h"
#include "services/decoding/decode/task_runner.h"

namespace likeness::decoding {
namespace {

// Tasks' outputs wait to be collected until they are about this large, or this many.
constexpr double kWaitingBytes = 16 << 20;
constexpr double kMostWaitingTasks = 4096;

struct Needs {
  MemoryNeed memory;
  int64_t tasks_at_once;
};

Needs NeedsOf(const Plan& plan, const Context& context) {
  const TaskRunner runner(plan, context);
  double trials = 0, workspace = 0, output = 0;
  for (int participant = 0; participant < plan.trials.size(); ++participant) {
    trials = std::max(trials, HeldTrials::BytesFor(plan, participant) +
                                  HeldTrials::BytesToLoad(plan, participant, context.threads()));
  }
  for (const Problem& problem : plan.problems) {
    // A fold's last part has the most iterations, and its first blocks the most times.
    for (int64_t fold = 1; fold <= std::ssize(problem.splitter.folds()); ++fold) {
      const Task task = plan.TaskAt(problem.tasks.begin + fold * problem.parts - 1);
      workspace = std::max(workspace, runner.BytesFor(task));
      output = std::max(output, 1.0 * TaskOutput<double>::SizeFor(task) * sizeof(double));
    }
  }
  const double waiting = std::min(kWaitingBytes, context.memory_budget() / 8.0) / output;
  const int64_t at_once = std::min<int64_t>(
      plan.task_count(), std::max<double>(context.threads(), std::min(waiting, kMostWaitingTasks)));
  const double collected = ScoreCollector::BytesFor(plan) +
                           (plan.options.decisions ? DecisionCollector::BytesFor(plan) : 0);
  return {{"Decoding these trials and times (--downsample, --tmin and --tmax make them fewer)",
           trials + at_once * output + collected, workspace},
          at_once};
}

// Runs ranges of tasks, holding one participant's trials at a time.
class RangeRunner {
 public:
  RangeRunner(const Plan& plan, const MemoryNeed& need, Context& context)
      : plan_(plan), need_(need), context_(context), runners_(context.threads()) {}

  absl::StatusOr<std::string_view> Run(ItemRange range) {
    std::vector<Task> tasks;
    std::vector<int64_t> starts = {0};
    for (int64_t index = range.begin; index < range.end; ++index) {
      tasks.push_back(plan_.TaskAt(index));
      starts.push_back(starts.back() + TaskOutput<double>::SizeFor(tasks.back()));
    }
    outputs_.assign(starts.back(), 0);
    for (size_t first = 0, end = 0; first < tasks.size(); first = end) {
      const int participant = tasks[first].problem->participant;
      if (!trials_ || trials_->participant() != participant) trials_.emplace(plan_, participant);
      for (; end < tasks.size() && tasks[end].problem->participant == participant; ++end) {
        const Contrast& contrast = plan_.contrasts[tasks[end].problem->contrast];
        RETURN_IF_ERROR(trials_->Load(contrast, context_));
        if (tasks[end].is_first()) RETURN_IF_ERROR(trials_->RefuseCopies(contrast));
      }
      std::atomic<int> taken = 0;
      const auto take_runner = [&] {
        std::optional<TaskRunner>& runner = runners_[taken++];
        return runner ? &*runner : &runner.emplace(plan_, context_);
      };
      RETURN_IF_ERROR(ForEachWithWorkspace(
          end - first, need_, context_, take_runner, [&](int64_t index, TaskRunner* runner) {
            const Task& task = tasks[first + index];
            runner->Run(task, *trials_, {task, &outputs_[starts[first + index]]});
            context_.Advance();
          }));
    }
    return BytesOf<double>(outputs_);
  }

 private:
  const Plan& plan_;
  const MemoryNeed& need_;
  Context& context_;
  std::optional<HeldTrials> trials_;
  std::vector<std::optional<TaskRunner>> runners_;  // Kept, so that their memory stays mapped.
  std::vector<double> outputs_;
};

}  // namespace

absl::StatusOr<v1::Result> Decode(const v1::DecodeRequest& request, Context& context) {
  ASSIGN_OR_RETURN(const Plan plan, MakePlan(request, context));
  std::optional<DecisionCollector> decisions;
  if (plan.options.decisions) {
    RETURN_IF_ERROR(DecisionCollector::Check(plan));
    decisions.emplace(plan, context);
  }
  const auto [memory, tasks_at_once] = NeedsOf(plan, context);
  RETURN_IF_ERROR(context.RequireMemory(memory.shared_bytes + memory.workspace_bytes, memory.what));
  ScoreCollector scores(plan, context);
  const auto collect = [&](ItemRange range, std::string_view bytes) {
    const double* numbers = NumbersIn<double>(bytes).data();
    for (int64_t index = range.begin; index < range.end; ++index) {
      const Task task = plan.TaskAt(index);
      const bool last = index + 1 == task.problem->tasks.end;
      RETURN_IF_ERROR(scores.Add(task, {task, numbers}, last));
      if (decisions) RETURN_IF_ERROR(decisions->Add(task, {task, numbers}, last));
      numbers += TaskOutput<double>::SizeFor(task);
    }
    return absl::OkStatus();
  };
  {
    RangeRunner runner(plan, memory, context);
    const auto compute = [&](ItemRange range) { return runner.Run(range); };
    RETURN_IF_ERROR(RunSharded({.stage = "Decoding",
                                .items = plan.task_count(),
                                .most = tasks_at_once,
                                .compute = compute,
                                .collect = collect},
                               context));
  }

  v1::Result result;
  v1::Output& main = *result.add_outputs();
  main.set_title(ScoreTitle(plan.options));
  ASSIGN_OR_RETURN(*main.mutable_data()->mutable_array(), scores.Finish());
  Describe(plan, scores.findings(), result);
  RETURN_IF_ERROR(AddFiguresAndTables(plan, scores.findings(), result, context));
  if (decisions) RETURN_IF_ERROR(decisions->Finish(result));
  return result;
}

}  // namespace likeness::decoding
