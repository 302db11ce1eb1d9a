#include "services/statistics/recognition/signal_detection.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>

#include "services/statistics/inference/distributions.h"

namespace likeness::statistics::recognition {
namespace {

double ZOfRate(double count, double total, v1::RateCorrection correction) {
  if (total == 0) return kUndefined;
  if (correction == v1::RATE_CORRECTION_LOGLINEAR) {
    return NormalQuantile((count + 0.5) / (total + 1));
  }
  if (correction == v1::RATE_CORRECTION_HALF_TRIAL) count = std::clamp(count, 0.5, total - 0.5);
  return count > 0 && count < total ? NormalQuantile(count / total) : kUndefined;
}

}  // namespace

std::span<const Quantity> QuantitiesOf(const OldNewTrials& test) {
  return std::span(kQuantities).first(std::size(kQuantities) - test.strength.empty());
}

Scores Score(const OldNewTrials& test, int recording, int category, std::span<const int> rows) {
  Counts counts;
  std::map<double, std::array<double, 2>, std::greater<>> rated;  // New and old trials.
  std::array<double, 2> totals = {}, passed = {};
  for (const int row : rows) {
    counts.Add(test, row);
    if (test.strength.empty() || std::isnan(test.strength[row])) continue;
    ++rated[test.strength[row]][test.old[row]];
    ++totals[test.old[row]];
  }
  const double hit = ZOfRate(counts.hits, counts.olds, test.request.rate_correction());
  const double alarm = ZOfRate(counts.false_alarms, counts.news, test.request.rate_correction());
  Scores scores{recording,
                category,
                counts,
                counts.hit_rate(),
                counts.false_alarm_rate(),
                hit - alarm,
                0 - (hit + alarm) / 2,
                counts.accuracy()};
  if (totals[0] == 0 || totals[1] == 0) return scores;
  double area = 0;
  scores.roc.push_back({INFINITY, 0, 0});
  for (const auto& [strength, trials] : rated) {
    area += trials[0] * (passed[1] + trials[1] / 2);
    passed = {passed[0] + trials[0], passed[1] + trials[1]};
    scores.roc.push_back({strength, passed[1] / totals[1], passed[0] / totals[0]});
  }
  scores.roc_area = area / (totals[0] * totals[1]);
  return scores;
}

Summary Summarise(const OldNewTrials& test, const Quantity& quantity,
                  std::span<const Scores> scores) {
  std::vector<double> values, means;
  std::map<int, std::vector<double>> by_person;
  for (const Scores& each : scores) {
    const double value = values.emplace_back(each.*quantity.of);
    if (!std::isnan(value)) by_person[test.recordings[each.recording].participant].push_back(value);
  }
  const Moments all = Moments::Of(values);
  double squares = 0;
  for (const auto& [person, own] : by_person) {
    squares += std::pow(own.size() * (means.emplace_back(Moments::Of(own).mean) - all.mean), 2);
  }
  const double people = means.size();
  return {&quantity, all, Moments::Of(means),
          TTest::Of(all.mean, std::sqrt(squares * people / (people - 1)) / all.count, people - 1,
                    true, test.request.alpha())};
}

}  // namespace likeness::statistics::recognition
