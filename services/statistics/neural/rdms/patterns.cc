#include "services/statistics/neural/rdms/patterns.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "common/errors/wording.h"
#include "common/numerics/vectors.h"

namespace likeness::statistics {
namespace {

// Neighbouring samples share their noise, so more residuals than this add little but time.
constexpr int64_t kWishedResiduals = 1 << 14;

// The noise is estimated at every so many times, from the first.
int64_t NoiseStep(const TrialFolds& plan, int64_t times) {
  const int64_t wished = std::max<int64_t>(kWishedResiduals / std::ssize(plan.trials), 1);
  return (times + wished - 1) / wished;
}

int64_t NoiseTimes(const TrialFolds& plan, int64_t times) {
  return (times - 1) / NoiseStep(plan, times) + 1;
}

using Groups = std::vector<std::vector<int>>;

// Of a channel's samples, less the first.
struct Spread {
  double origin = 0, sum = 0, squares = 0;
};

class PatternReader {
 public:
  PatternReader(const eeg::Participant& participant, const TrialFolds& plan, int times,
                bool keeps_samples)
      : participant_(participant),
        plan_(plan),
        times_(times),
        noise_times_(keeps_samples ? static_cast<int>(NoiseTimes(plan, times)) : 0),
        cell_sums_(std::ssize(plan.in_cell), channels_ * times),
        samples_(std::ssize(plan.trials) * noise_times_, channels_),
        spreads_(channels_),
        shifted_(times) {}

  // `trial` is [channel, time].
  void Add(int index, const Matrix& trial) {
    const std::span<double> sum = cell_sums_.row(plan_.cells[index]);
    AddScaled(sum, 1, trial.values(), sum);
    const int64_t step = NoiseStep(plan_, times_);
    for (int kept = 0; kept < noise_times_; ++kept) {
      const std::span<double> row = samples_.row(int64_t{index} * noise_times_ + kept);
      for (int channel = 0; channel < channels_; ++channel)
        row[channel] = trial(channel, kept * step);
    }
    for (int channel = 0; channel < channels_; ++channel) {
      Spread& spread = spreads_[channel];
      if (index == 0) spread.origin = trial(channel, 0);
      if (spread.squares > 0 && !several_types_) continue;
      ShiftAndScale(trial.row(channel), spread.origin, 1, shifted_);
      spread.sum += Sum(shifted_);
      spread.squares += Dot(shifted_, shifted_);
    }
  }

  absl::StatusOr<Patterns> Finish(const NoiseModel* noise, Context& context) && {
    Patterns patterns;
    for (int channel = 0; channel < channels_; ++channel) {
      patterns.flat.push_back(spreads_[channel].squares == 0);
      if (!patterns.flat.back()) kept_.push_back(channel);
    }
    if (kept_.empty()) return BadInput("Every channel is flat. Leave this participant out.");
    FindScales();
    for (int fold = 0; fold < plan_.folds; ++fold) patterns.sums.push_back(SumsIn(fold));
    cell_sums_ = {};
    if (noise_times_ == 0) {
      patterns.precisions.emplace_back();
    } else {
      ASSIGN_OR_RETURN(patterns.precisions, EstimateNoise(*noise, context));
    }
    return patterns;
  }

 private:
  void FindScales() {
    scales_.assign(kept_.size(), 1);
    if (!several_types_) return;
    const double samples = 1.0 * times_ * std::ssize(plan_.trials);
    std::map<std::string_view, std::vector<double>> variances;
    const auto of_type = [&](int channel) -> std::vector<double>& {
      return variances[participant_.channel_details[channel].type];
    };
    for (const int channel : kept_) {
      const Spread& spread = spreads_[channel];
      of_type(channel).push_back(spread.squares / samples - std::pow(spread.sum / samples, 2));
    }
    for (size_t i = 0; i < kept_.size(); ++i) {
      scales_[i] = std::sqrt(std::ssize(of_type(kept_[i])) / Sum(of_type(kept_[i])));
    }
  }

  Matrix SumsIn(int fold) const {
    const int conditions = plan_.conditions();
    Matrix sums(times_ * conditions, std::ssize(kept_));
    for (int condition = 0; condition < conditions; ++condition) {
      const std::span<const double> cell = cell_sums_.row(plan_.cell(fold, condition));
      for (int64_t time = 0; time < times_; ++time) {
        const std::span<double> row = sums.row(time * conditions + condition);
        for (size_t i = 0; i < kept_.size(); ++i) {
          row[i] = cell[int64_t{kept_[i]} * times_ + time] * scales_[i];
        }
      }
    }
    return sums;
  }

  absl::StatusOr<std::vector<NoisePrecision>> EstimateNoise(const NoiseModel& noise,
                                                            Context& context) {
    if (std::ssize(kept_) < channels_ || several_types_) {
      Matrix narrower(samples_.rows(), std::ssize(kept_));
      for (int row = 0; row < narrower.rows(); ++row) {
        for (int i = 0; i < narrower.columns(); ++i) {
          narrower(row, i) = samples_(row, kept_[i]) * scales_[i];
        }
      }
      samples_ = std::move(narrower);
    }
    const bool in_cells = HasResidualsInCells(plan_);
    std::vector<NoisePrecision> precisions;
    for (int fold = 0; fold < (in_cells ? 1 : plan_.folds); ++fold) {
      RETURN_IF_ERROR(context.KeepGoing());
      const Groups groups = in_cells ? GroupsBy(plan_.cells) : GroupsOutside(fold);
      if (groups.empty()) {
        return BadInput(
            "Too few trials repeat a condition for the noise to be estimated. Use "
            "--noise identity.");
      }
      Matrix residuals = Residuals(samples_, groups);
      const double df = 1.0 * residuals.rows() - std::ssize(groups);
      ASSIGN_OR_RETURN(precisions.emplace_back(),
                       NoisePrecision::Estimate(std::move(residuals), df, noise, context));
    }
    return precisions;
  }

  // The samples of one time in two or more trials with one key. Negative keys are left out.
  Groups GroupsBy(std::span<const int> keys) const {
    Groups groups(plan_.in_cell.size() * noise_times_);
    for (int row = 0; row < samples_.rows(); ++row) {
      const int64_t key = keys[row / noise_times_];
      if (key >= 0) groups[key * noise_times_ + row % noise_times_].push_back(row);
    }
    std::erase_if(groups, [](const std::vector<int>& rows) { return rows.size() < 2; });
    return groups;
  }

  // By condition. Where the other folds repeat none, the conditions' differences count as noise,
  // which costs some power and biases nothing.
  Groups GroupsOutside(int fold) const {
    std::vector<int> keys;
    for (const int cell : plan_.cells) {
      keys.push_back(cell / plan_.conditions() == fold ? -1 : cell % plan_.conditions());
    }
    if (Groups groups = GroupsBy(keys); !groups.empty()) return groups;
    for (int& key : keys) key = std::min(key, 0);
    return GroupsBy(keys);
  }

  const eeg::Participant& participant_;
  const TrialFolds& plan_;
  const int channels_ = static_cast<int>(participant_.channels.size());
  const bool several_types_ = HasSeveralTypes(participant_);
  const int times_, noise_times_;
  Matrix cell_sums_;  // [cell, channel and time]
  Matrix samples_;    // [trial and time for the noise, channel]
  std::vector<Spread> spreads_;
  std::vector<double> shifted_;
  std::vector<int> kept_;
  std::vector<double> scales_;  // Of those kept.
};

}  // namespace

bool HasResidualsInCells(const TrialFolds& plan) {
  const int64_t filled = std::ranges::count_if(plan.in_cell, [](int count) { return count > 0; });
  return plan.folds == 1 || 4 * (std::ssize(plan.trials) - filled) >= std::ssize(plan.trials);
}

bool HasSeveralTypes(const eeg::Participant& participant) {
  return std::ranges::any_of(participant.channel_details, [&](const eeg::Channel& channel) {
    return channel.type != participant.channel_details[0].type;
  });
}

double Patterns::Bytes(const TrialFolds& plan, int64_t channels, int64_t times) {
  const double rows = (2.0 * std::ssize(plan.in_cell) + 2) * times +
                      2.0 * std::ssize(plan.trials) * NoiseTimes(plan, times) +
                      1.5 * channels * (HasResidualsInCells(plan) ? 1 : plan.folds);
  return sizeof(double) * rows * (channels + 2);
}

absl::StatusOr<Patterns> Patterns::Read(const eeg::Selection& selection,
                                        const eeg::Participant& participant, const TrialFolds& plan,
                                        const NoiseModel* noise, Context& context) {
  Matrix trial(std::ssize(participant.channels), static_cast<int>(selection.time.size()));
  PatternReader patterns(participant, plan, trial.columns(),
                         noise && noise->kind != NoiseModel::kIdentity);
  const eeg::TrialReader reader(selection, participant, context);
  for (int index = 0; index < std::ssize(plan.trials); ++index) {
    RETURN_IF_ERROR(context.KeepGoing());
    RETURN_IF_ERROR(reader.Read(plan.trials[index], trial.values()));
    patterns.Add(index, trial);
  }
  absl::StatusOr<Patterns> read = std::move(patterns).Finish(noise, context);
  RETURN_IF_ERROR(Within("Participant " + Quoted(participant.id), read.status()));
  return read;
}

}  // namespace likeness::statistics
