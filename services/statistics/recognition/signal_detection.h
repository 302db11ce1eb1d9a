// The measures of signal detection theory, for each recording and over them.
#pragma once

#include <cmath>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "services/statistics/inference/t_test.h"
#include "services/statistics/recognition/old_new_trials.h"

namespace likeness::statistics::recognition {

struct Counts {
  void Add(const OldNewTrials& test, int row) {
    if (std::isnan(test.said_old[row])) return;
    (test.old[row] ? olds : news) += 1;
    (test.old[row] ? hits : false_alarms) += test.said_old[row];
  }
  double hit_rate() const { return hits / olds; }
  double false_alarm_rate() const { return false_alarms / news; }
  double accuracy() const { return (hits + news - false_alarms) / (olds + news); }
  std::string Lack() const {
    if (olds > 0 && news > 0) return "";
    return absl::StrCat("No ", olds > 0 ? "new " : news > 0 ? "old " : "", "trial was answered.");
  }

  double olds = 0, hits = 0, news = 0, false_alarms = 0;
};

// Of the trials that were rated at least `strength`.
struct RocPoint {
  double strength, hit_rate, false_alarm_rate;
};

// One recording, in all its trials or in one category.
struct Scores {
  int recording, category;
  Counts counts;
  double hit_rate, false_alarm_rate, d_prime, criterion, accuracy, roc_area = kUndefined;
  std::vector<RocPoint> roc;  // From (0, 0) to (1, 1), if there is one.
};

struct Quantity {
  std::string_view name, description;
  double Scores::* of;
};

inline constexpr Quantity kQuantities[] = {
    {"hit_rate", "The share of old stimuli that were called old.", &Scores::hit_rate},
    {"false_alarm_rate", "The share of new stimuli that were called old.",
     &Scores::false_alarm_rate},
    {"d_prime", "z(hit rate) - z(false-alarm rate).", &Scores::d_prime},
    {"criterion", "-(z(hit rate) + z(false-alarm rate))/2. Above zero, people lean to \"new\".",
     &Scores::criterion},
    {"accuracy", "The share of correct answers.", &Scores::accuracy},
    {"roc_area", "The area under the ROC, by trapezoids.", &Scores::roc_area},
};

// Those that the test's responses allow.
std::span<const Quantity> QuantitiesOf(const OldNewTrials& test);

Scores Score(const OldNewTrials& test, int recording, int category, std::span<const int> rows);

// A quantity over the recordings that have it.
struct Summary {
  const Quantity* quantity;
  Moments recordings, participants;
  TTest mean;  // Its error allows for one person's recordings being alike.
};

Summary Summarise(const OldNewTrials& test, const Quantity& quantity,
                  std::span<const Scores> scores);

}  // namespace likeness::statistics::recognition
