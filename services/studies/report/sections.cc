#include "services/studies/report/sections.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/data/array.h"
#include "common/data/kinds.h"
#include "services/studies/figures/bar_chart.h"
#include "services/studies/figures/heat_map.h"
#include "services/studies/figures/svg.h"

namespace likeness::studies {
namespace {

constexpr int64_t kMostHeatMaps = 100;
constexpr size_t kLongestStem = 60;

// Paths that are distinct, and safe on any file system and in a link, whatever the labels.
class Paths {
 public:
  std::string New(std::string_view folder, std::string_view words, std::string_view extension) {
    std::string stem;
    for (const char byte : words) {
      if (stem.size() == kLongestStem) break;
      if (absl::ascii_isalnum(byte)) {
        stem += absl::ascii_tolower(byte);
      } else if (!stem.empty() && !stem.ends_with('-')) {
        stem += '-';
      }
    }
    if (stem.ends_with('-')) stem.pop_back();
    if (stem.empty()) stem = "step";
    std::string path = absl::StrCat(folder, "/", stem, extension);
    for (int copy = 2; !taken_.insert(path).second; ++copy) {
      path = absl::StrCat(folder, "/", stem, "-", copy, extension);
    }
    return path;
  }

 private:
  std::set<std::string> taken_;
};

absl::Status AddBars(const v1::Result& result, const std::string& stem, Paths& paths,
                     Exhibit& exhibit) {
  ASSIGN_OR_RETURN(const BarChart chart, ReadBarChart(*exhibit.output, result));
  exhibit.caption = chart.caption;
  exhibit.bars = {
      {paths.New("figures", stem, ".svg"), DrawBarChart(chart, kTwoColumns)},
      {paths.New("figures", stem + " narrow", ".svg"), DrawBarChart(chart, kOneColumn)}};
  return absl::OkStatus();
}

absl::Status AddHeatMaps(const std::string& step, const std::string& stem, Paths& paths,
                         Context& context, Exhibit& exhibit) {
  const v1::Array& rdms = exhibit.output->data().array();
  const int64_t count = std::min(RdmCount(rdms), kMostHeatMaps);
  const std::string& caption = exhibit.output->figure().heat_maps().caption();
  exhibit.caption = absl::StrCat(caption, caption.empty() ? "" : " ", HeatMapKey(rdms));
  if (count < RdmCount(rdms)) {
    absl::StrAppend(&exhibit.caption, " Only the first ", count, " of ", RdmCount(rdms),
                    " RDMs are drawn.");
  }
  for (int64_t i = 0; i < count; ++i) {
    exhibit.heat_maps.push_back({paths.New("figures", stem + " " + RdmLabel(rdms, i), ".svg")});
  }
  context.BeginStage("Drawing heat maps", count);
  return context.ParallelFor(count, [&](int64_t i, int) {
    const std::string label = RdmLabel(rdms, i);
    ASSIGN_OR_RETURN(exhibit.heat_maps[i].content,
                     DrawHeatMap(rdms, i, label.empty() ? step : label, context));
    context.Advance();
    return absl::OkStatus();
  });
}

absl::StatusOr<Section> DrawSection(const Step& step, const v1::Result& result, Paths& paths,
                                    Context& context) {
  Section section{absl::StrJoin(step.labels, ", "), result.finding()};
  for (const v1::Output& output : result.outputs()) {
    const v1::Data& data = output.data();
    const std::string stem = absl::StrCat(step.labels[0], " ", output.name());
    Exhibit exhibit{&output, output.title().empty() ? stem : output.title()};
    if (data.has_table()) {
      exhibit.csv_path = paths.New("tables", stem, ".csv");
      if (output.figure().has_bars()) RETURN_IF_ERROR(AddBars(result, stem, paths, exhibit));
    } else if (data.has_array() && HoldsRdms(data.array())) {
      RETURN_IF_ERROR(AddHeatMaps(step.labels[0], stem, paths, context, exhibit));
    } else {
      exhibit.caption = absl::StrCat(Summarise(data), ", stored with the digest ", output.digest());
    }
    section.exhibits.push_back(std::move(exhibit));
  }
  return section;
}

}  // namespace

absl::StatusOr<std::vector<Section>> DrawSections(const Plan& plan,
                                                  std::span<const v1::Result> results,
                                                  Context& context) {
  std::vector<bool> read(plan.steps.size());
  for (const Step& step : plan.steps) {
    for (const Link& link : step.links) read[link.step] = true;
  }
  Paths paths;
  std::vector<Section> sections;
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    if (read[i] && results[i].finding().empty()) continue;
    ASSIGN_OR_RETURN(sections.emplace_back(),
                     DrawSection(plan.steps[i], results[i], paths, context));
  }
  return sections;
}

}  // namespace likeness::studies
