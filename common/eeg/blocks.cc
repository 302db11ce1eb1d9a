#include "common/eeg/blocks.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace likeness::eeg {
namespace {

// In standard deviations. A random design passes it about three times in a million.
constexpr double kBeyondChance = 4.5;

using Counts = std::map<int, double>;

// By Pearson's chi-squared, which is made normal by Wilson and Hilferty's cube root.
bool GoWithRuns(std::span<const Trial> trials, const Counts& conditions) {
  Counts runs;
  std::map<std::pair<int, int>, double> cells;
  for (const Trial& trial : trials) ++runs[trial.run], ++cells[{trial.run, trial.condition}];
  const double df = (runs.size() - 1.0) * (conditions.size() - 1.0);
  if (df <= 0) return false;
  double sum = 0;
  for (const auto& [cell, count] : cells) {
    sum += count * count / (runs[cell.first] * conditions.at(cell.second));
  }
  const double variance = 2 / (9 * df), chi_squared = trials.size() * (sum - 1);
  return std::cbrt(chi_squared / df) - 1 + variance > kBeyondChance * std::sqrt(variance);
}

// By the number of trials that have the condition of the one before.
bool ComeInSeries(std::span<const Trial> trials, const Counts& conditions,
                  const v1::Column& samples) {
  std::vector<Trial> in_time(trials.begin(), trials.end());
  if (std::ranges::any_of(trials, [&](auto& t) { return std::isnan(samples.numbers(t.index)); })) {
    return false;
  }
  std::ranges::stable_sort(in_time, {}, [&](const Trial& trial) {
    return std::pair(trial.run, samples.numbers(trial.index));
  });
  const double steps = trials.size() - 1.0;
  double repeats = 0, expected = 0;
  for (size_t i = 1; i < in_time.size(); ++i) {
    repeats += in_time[i].condition == in_time[i - 1].condition;
  }
  for (const auto& [condition, count] : conditions) expected += count * (count - 1) / (steps + 1);
  // The continuity correction keeps rare repeats, as among many conditions, from counting for more.
  return repeats - 1 - expected > kBeyondChance * std::sqrt(expected * (1 - expected / steps));
}

}  // namespace

std::string WhyBlocked(const Participant& participant, std::span<const Trial> trials) {
  Counts conditions;
  for (const Trial& trial : trials) ++conditions[trial.condition];
  if (conditions.size() < 2) return "";
  if (GoWithRuns(trials, conditions)) return "their shares differ between runs far beyond chance";
  const v1::Column* samples =
      FindColumn(participant.epochs->value().array().dimensions(0).attributes(), "sample");
  if (samples == nullptr || samples->numbers().empty()) return "";
  return ComeInSeries(trials, conditions, *samples) ? "they come in series far beyond chance" : "";
}

}  // namespace likeness::eeg
