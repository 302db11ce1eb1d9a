#include "services/decoding/decode/task_runner.h"

#include <algorithm>

#include "services/decoding/decode/sample_kernels.h"
#include "services/decoding/decode/score_kernels.h"

namespace likeness::decoding {
namespace {

// The floats in each of a runner's buffers.
struct BufferSizes {
  explicit BufferSizes(const Task& task) {
    const int64_t block = int64_t{task.channels} * kTimeBlock;
    hyperplanes = task.iterations.size() * task.blocks.size() * (block + kTimeBlock);
    samples = std::max(task.sizes().train.total(), task.sizes().test.total()) * block;
    scaling = 2 * block;
    decisions = int64_t{task.sizes().test.total()} * kTimeBlock * kTimeBlock;
  }

  int64_t hyperplanes, samples, scaling, decisions;
};

}  // namespace

TaskRunner::TaskRunner(const Plan& plan, const Context& context)
    : plan_(plan),
      context_(context),
      classifier_(plan.options.lda ? MakeShrinkageLda(&context)
                                   : MakeSvm(plan.options.cost, plan.options.tolerance, &context)) {
}

double TaskRunner::BytesFor(const Task& task) const {
  const BufferSizes sizes(task);
  const Fold& fold = task.sizes();
  const double drawn = 1.0 * task.iterations.size() * plan_.options.average *
                       (fold.train.total() + fold.test.total());
  return sizeof(float) * (sizes.hyperplanes + sizes.samples + sizes.scaling + sizes.decisions) +
         sizeof(TrialPlace) * drawn + classifier_->BytesFor(fold.train.total(), task.channels);
}

void TaskRunner::Run(const Task& task, const HeldTrials& trials, TaskOutput<double> output) {
  task_ = task;
  trials_ = &trials;
  const Contrast& contrast = plan_.contrasts[task.problem->contrast];
  frame_ = trials.FrameOf(contrast);
  if (task.is_first()) std::ranges::copy(trials.FindTwins(contrast).first, output.twins);
  const BufferSizes sizes(task);
  hyperplanes_.resize(sizes.hyperplanes);
  samples_.resize(sizes.samples);
  scaling_.resize(sizes.scaling);
  decisions_.resize(sizes.decisions);
  const int64_t iterations = task.iterations.size();
  splits_.resize(iterations);
  for (int64_t iteration = 0; iteration < iterations; ++iteration) {
    task.problem->splitter.Draw(task.fold, task.iterations.begin + iteration, splits_[iteration]);
  }
  // Iterations are the inner loop, so that a block of all the trials stays in the cache.
  const auto for_each = [&](ItemRange blocks, auto step) {
    for (int64_t block = blocks.begin; block < blocks.end; ++block) {
      for (int64_t iteration = 0; iteration < iterations; ++iteration) {
        if (!context_.KeepGoing().ok()) return;
        (this->*step)(block, iteration, output);
      }
    }
  };
  for_each(task.blocks, &TaskRunner::Train);
  for_each(plan_.options.cross_temporal ? ItemRange{0, plan_.blocks()} : task.blocks,
           &TaskRunner::Test);
}

Hyperplanes TaskRunner::HyperplanesOf(int64_t block, int64_t iteration) {
  const int64_t index = iteration * task_.blocks.size() + block - task_.blocks.begin;
  float* const bias = &hyperplanes_[index * (task_.channels + 1) * kTimeBlock];
  return {.weights = bias + kTimeBlock, .bias = bias};
}

void TaskRunner::FormSamples(std::span<const TrialPlace> side, int64_t block) {
  const int average = plan_.options.average;
  float* sample = samples_.data();
  for (size_t first = 0; first < side.size(); first += average) {
    // Only after a shuffle of the labels does a sample mix trials of different conditions.
    for (size_t next = first; next < first + average;) {
      const bool add = next > first;
      const int condition = side[next].condition;
      group_.clear();
      for (; next < first + average && side[next].condition == condition; ++next) {
        group_.push_back(trials_->Block(side[next], block));
      }
      const Frame::Source& source = frame_.SourceOf(condition);
      SumTrials(group_, source.gain, source.shift, add, sample);
    }
    sample += task_.channels * kTimeBlock;
  }
}

void TaskRunner::Train(int64_t block, int64_t iteration, TaskOutput<double> output) {
  const ClassSizes& sizes = task_.sizes().train;
  const int times = plan_.TimesIn(block);
  FormSamples(splits_[iteration].train, block);
  const Scaling scaling = {scaling_.data(), &scaling_[scaling_.size() / 2]};
  const float* const unit = plan_.options.standardise ? nullptr : frame_.unit.data();
  ScaleSamples(samples_.data(), sizes.total(), {times, frame_.floor, frame_.relative_floor, unit},
               scaling, output.flat);
  const Hyperplanes hyperplanes = HyperplanesOf(block, iteration);
  *output.unconverged += classifier_->Fit(
      {samples_.data(), sizes.total(), sizes[0], task_.channels, times}, hyperplanes);
  AbsorbScaling(scaling, task_.channels, hyperplanes);
}

void TaskRunner::Test(int64_t block, int64_t iteration, TaskOutput<double> output) {
  FormSamples(splits_[iteration].test, block);
  const TestBlock test = {samples_.data(), task_.sizes().test.total(), task_.channels};
  if (!plan_.options.cross_temporal) {
    DecideAtSameTimes(HyperplanesOf(block, iteration), test, decisions_.data());
    return Score(decisions_.data(), iteration, (block - task_.blocks.begin) * kTimeBlock, output);
  }
  int64_t row = 0;
  for (int64_t trained = task_.blocks.begin; trained < task_.blocks.end; ++trained) {
    const int times = plan_.TimesIn(trained);
    DecideAcrossTimes(HyperplanesOf(trained, iteration), times, test, decisions_.data());
    for (int64_t time = 0; time < times; ++time, ++row) {
      Score(&decisions_[time * test.samples * kTimeBlock], iteration,
            row * task_.width + block * kTimeBlock, output);
    }
  }
}

void TaskRunner::Score(const float* decisions, int64_t iteration, int64_t place,
                       TaskOutput<double> output) {
  const ClassSizes& sizes = task_.sizes().test;
  AddPoints(decisions, sizes, plan_.options.auc, output.points + place);
  if (!task_.keeps_decisions) return;
  for (int sample = 0; sample < sizes.total(); ++sample) {
    const int64_t first = (iteration * sizes.total() + sample) * task_.rows * task_.width;
    std::copy_n(decisions + sample * kTimeBlock, kTimeBlock, output.decisions + first + place);
  }
}

}  // namespace likeness::decoding
