// The figure kind Bars, as plain values.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "likeness/v1/result.pb.h"

namespace likeness::studies {

// A number that is not finite is not drawn.
struct Bar {
  std::string label;
  double value = NAN;
  double lower = NAN;
  double upper = NAN;
  std::optional<bool> significant;  // Empty if it was not tested.
  std::vector<double> points;
  std::vector<int> differs_from;  // The later bars that differ significantly from it, in order.
};

struct BarChart {
  std::string title;
  std::string axis_title;
  std::string caption;
  double alpha = 0;
  std::optional<std::pair<double, double>> band;
  std::vector<Bar> bars;  // From the greatest value to the least, then those that have none.
};

// Gathers what an output's Bars refer to. Fails if the result lacks any of it.
absl::StatusOr<BarChart> ReadBarChart(const v1::Output& output, const v1::Result& result);

// An SVG of horizontal bars. In less than two columns' width, labels stand above their bars.
std::string DrawBarChart(const BarChart& chart, double width);

}  // namespace likeness::studies
