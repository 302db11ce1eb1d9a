#include "common/eeg/summary.h"

#include <cmath>

#include "absl/strings/str_join.h"
#include "common/data/array.h"
#include "common/data/label_at.h"
#include "common/data/table_builder.h"
#include "common/eeg/layout.h"
#include "common/errors/phrases.h"

namespace likeness::eeg {
namespace {

constexpr int64_t kMostPoints = 100'000;  // In a table of time courses.
constexpr int64_t kMostSeries = 8;        // That one chart tells apart.

struct Point {
  double sem() const { return n > 1 ? static_cast<double>(std::sqrt(squares / (n - 1) / n)) : NAN; }

  int64_t index = 0;
  int n = 0;
  double mean = NAN;
  long double squares = 0;  // About the mean. No double's square overflows it.
};

std::vector<Point> MeansOverParticipants(std::span<const double> values, int64_t size) {
  std::vector<Point> points(size);
  for (int64_t index = 0; index < size; ++index) points[index].index = index;
  for (size_t first = 0; first < values.size(); first += size) {
    for (Point& point : points) {
      const double value = values[first + point.index];
      if (std::isnan(value)) continue;
      if (point.n++ == 0) point.mean = value;
      const double step = value - point.mean;
      point.mean += step / point.n;
      point.squares += static_cast<long double>(step) * (value - point.mean);
    }
  }
  return points;
}

std::string Caption(const TimeSummary& summary, int64_t participants, std::string_view spread) {
  return Sentences({participants > 1
                        ? absl::StrCat("The mean of ", Counted(participants, "participant"), spread)
                        : "",
                    summary.p.empty() ? "" : summary.test});
}

absl::StatusOr<v1::Output*> AddArray(const TimeSummary& summary, std::string_view name,
                                     std::string_view title, std::span<const double> values,
                                     v1::Result& result, Context& context) {
  v1::Output* output = result.add_outputs();
  output->set_name(name);
  output->set_title(title);
  ASSIGN_OR_RETURN(*output->mutable_data()->mutable_array(),
                   WriteArray(summary.dimensions, values, context));
  return output;
}

absl::Status AddMeanArray(const TimeSummary& summary, std::span<const Point> points,
                          int64_t participants, v1::Result& result, Context& context) {
  std::vector<double> means;
  means.reserve(points.size());
  for (const Point& point : points) means.push_back(point.mean);
  ASSIGN_OR_RETURN(v1::Output * output,
                   AddArray(summary, summary.name, summary.title, means, result, context));
  if (summary.dimensions.size() < 2) return absl::OkStatus();
  v1::Maps& figure = *output->mutable_figure()->mutable_maps();
  figure.set_value_title(summary.value_title);
  figure.set_centre(summary.baseline);
  figure.set_caption(Caption(summary, participants, ""));
  if (summary.p.empty()) return absl::OkStatus();
  figure.set_p_output(summary.name + "_p");
  figure.set_alpha(summary.alpha);
  return AddArray(summary, figure.p_output(), summary.title + ": p", summary.p, result, context)
      .status();
}

// A dimension before the times, as a column of the table.
struct Factor {
  std::string operator()(const Point& point) const {
    return LabelAt(*dimension, point.index / stride % dimension->size());
  }

  const v1::Dimension* dimension;
  int64_t stride;
};

// The last factor that varies makes a chart's lines, if they are few. The others make the charts.
void AddFactors(const TimeSummary& summary, int64_t size, TableBuilder<Point>& table,
                v1::Lines& figure) {
  std::vector<Factor> varying;
  for (const v1::Dimension& dimension :
       std::span(summary.dimensions).first(summary.dimensions.size() - 1)) {
    const Factor factor = {&dimension, size /= dimension.size()};
    table.Texts(dimension.name(), "", factor);
    if (dimension.size() > 1) varying.push_back(factor);
  }
  if (!varying.empty() && varying.back().dimension->size() <= kMostSeries) {
    figure.set_series_column(varying.back().dimension->name());
    varying.pop_back();
  }
  if (varying.size() == 1) figure.set_panel_column(varying[0].dimension->name());
  if (varying.size() <= 1) return;
  figure.set_panel_column("panel");
  table.Texts("panel", "The chart that shows it.", [&](const Point& point) {
    return absl::StrJoin(varying, ", ",
                         [&](std::string* out, const Factor& factor) { *out += factor(point); });
  });
}

void AddTimeCourses(const TimeSummary& summary, std::span<const Point> points, int64_t participants,
                    v1::Result& result) {
  const v1::Dimension& time = summary.dimensions.back();
  TableBuilder<Point> table(result, summary.name, summary.title, points);
  v1::Lines& figure = *table.output().mutable_figure()->mutable_lines();
  AddFactors(summary, std::ssize(points), table, figure);
  table.Numbers(time.name(), HasSeconds(time) ? "In seconds." : "In samples, from 0.",
                [&](const Point& point) { return TimeAt(time, point.index % time.size()); });
  table.Numbers("mean", summary.value_title + ", averaged over participants.", &Point::mean);
  table.Numbers("n", "The participants who have a value.", &Point::n);
  figure.set_x_column(time.name());
  figure.set_y_column("mean");
  figure.set_x_title(HasSeconds(time) ? "Time (s)" : "Sample");
  figure.set_y_title(summary.value_title);
  figure.set_continuous(true);
  figure.set_baseline(summary.baseline);
  figure.set_caption(Caption(summary, participants, ", with a band of ± 1 s.e.m"));
  if (participants > 1) {
    table.Numbers("sem", "The standard error of the mean. Empty where n is below 2.", &Point::sem);
    table.Numbers("lower", "The mean less one s.e.m.",
                  [](const Point& point) { return point.mean - point.sem(); });
    table.Numbers("upper", "The mean plus one s.e.m.",
                  [](const Point& point) { return point.mean + point.sem(); });
    figure.set_interval_lower_column("lower");
    figure.set_interval_upper_column("upper");
  }
  if (summary.p.empty()) return;
  table.Numbers("p", "The corrected p of the point or its cluster.",
                [&](const Point& point) { return summary.p[point.index]; });
  figure.set_p_column("p");
  figure.set_alpha(summary.alpha);
}

}  // namespace

absl::Status AddTimeSummary(const TimeSummary& summary, v1::Result& result, Context& context) {
  int64_t size = 1;
  for (const v1::Dimension& dimension : summary.dimensions) size *= dimension.size();
  RETURN_IF_ERROR(context.RequireMemory(1.0 * size * (sizeof(Point) + sizeof(double)),
                                        "The mean over participants"));
  const std::vector<Point> points = MeansOverParticipants(summary.values, size);
  const int64_t participants = std::ssize(summary.values) / size;
  if (summary.maps) return AddMeanArray(summary, points, participants, result, context);
  if (size > kMostPoints) {
    result.add_notes(absl::StrCat("The time courses have ", Counted(size, "point"),
                                  ", too many for a table, so their mean is an array."));
    return AddMeanArray(summary, points, participants, result, context);
  }
  AddTimeCourses(summary, points, participants, result);
  return absl::OkStatus();
}

}  // namespace likeness::eeg
