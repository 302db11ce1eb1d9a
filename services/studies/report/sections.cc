#include "services/studies/report/sections.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/data/array.h"
#include "common/data/kinds.h"
#include "services/studies/figures/bar_chart.h"
#include "services/studies/figures/contact_sheet.h"
#include "services/studies/figures/figure_columns.h"
#include "services/studies/figures/heat_map.h"
#include "services/studies/figures/line_chart.h"
#include "services/studies/figures/maps.h"
#include "services/studies/figures/places.h"
#include "services/studies/figures/scatter.h"
#include "services/studies/figures/svg.h"
#include "services/studies/report/shrunk.h"

namespace likeness::studies {
namespace {

constexpr size_t kLongestStem = 60;

// Paths that are distinct, and safe on any file system and in a link, whatever the labels.
class FileNames {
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

absl::StatusOr<Thumbnails> ThumbnailsFor(const v1::Scatter& figure, const v1::Result& result,
                                         Context& context) {
  if (figure.stimuli_output().empty()) return Thumbnails();
  ASSIGN_OR_RETURN(const v1::Output* stimuli, OutputNamed(result, figure.stimuli_output()));
  return Shrunk(stimuli->data().stimulus_set(), context);
}

absl::Status AddChart(const v1::Result& result, const std::string& stem, FileNames& paths,
                      Context& context, Exhibit& exhibit) {
  const v1::Output& output = *exhibit.output;
  const v1::Figure& figure = output.figure();
  const auto add = [&](std::string_view caption, const auto& draw) -> absl::Status {
    exhibit.caption = caption;
    for (const double width : {kTwoColumns, kOneColumn}) {
      ASSIGN_OR_RETURN(std::string svg, absl::StatusOr<std::string>(draw(width)));
      exhibit.chart.push_back(
          {paths.New("figures", width == kOneColumn ? stem + " narrow" : stem, ".svg"),
           std::move(svg)});
    }
    return absl::OkStatus();
  };
  if (figure.has_bars()) {
    ASSIGN_OR_RETURN(const BarChart chart, ReadBarChart(output, result));
    return add(chart.caption, [&](double width) { return DrawBarChart(chart, width); });
  }
  if (figure.has_lines()) {
    ASSIGN_OR_RETURN(const std::string caption, LineChartCaption(output));
    return add(caption, [&](double width) { return DrawLineChart(output, width); });
  }
  if (figure.has_maps()) {
    ASSIGN_OR_RETURN(const MapChart chart, ReadMapChart(output, result, context));
    return add(chart.caption, [&](double width) { return DrawMapChart(chart, width); });
  }
  if (figure.has_scatter()) {
    ASSIGN_OR_RETURN(const Thumbnails thumbnails, ThumbnailsFor(figure.scatter(), result, context));
    return add(figure.scatter().caption(),
               [&](double width) { return DrawScatter(output, thumbnails, width); });
  }
  if (figure.has_contact_sheet()) {
    const auto shrink = [&](const v1::StimulusSet& set) { return Shrunk(set, context); };
    ASSIGN_OR_RETURN(const Sheet sheet, ReadSheet(output, result, shrink));
    return add(sheet.caption, [&](double width) { return DrawSheet(sheet, width); });
  }
  exhibit.caption = figure.listing().caption();
  return absl::OkStatus();
}

absl::Status AddHeatMaps(const std::string& step, const std::string& stem, FileNames& paths,
                         Context& context, Exhibit& exhibit) {
  const v1::Array& rdms = exhibit.output->data().array();
  const ChosenRdms chosen = ChooseRdms(rdms);
  const std::string& caption = exhibit.output->figure().heat_maps().caption();
  exhibit.caption =
      absl::StrCat(caption, caption.empty() ? "" : " ", HeatMapKey(rdms), chosen.remark);
  for (const ChosenRdms::Mean& mean : chosen.means) {
    exhibit.heat_maps.push_back({paths.New("figures", stem + " " + mean.label, ".svg")});
  }
  context.BeginStage("Drawing heat maps", std::ssize(chosen.means));
  return context.ParallelFor(std::ssize(chosen.means), [&](int64_t i, int) {
    const auto& [label, indices] = chosen.means[i];
    ASSIGN_OR_RETURN(exhibit.heat_maps[i].content,
                     DrawHeatMap(rdms, indices, label.empty() ? step : label, context));
    context.Advance();
    return absl::OkStatus();
  });
}

absl::StatusOr<Section> DrawSection(const Step& step, const v1::Result& result, FileNames& paths,
                                    Context& context) {
  Section section{absl::StrJoin(step.labels, ", "), result.finding()};
  const bool has_figures = std::ranges::any_of(result.outputs(), &v1::Output::has_figure);
  section.over_time = std::ranges::any_of(result.outputs(), [](const v1::Output& output) {
    return output.figure().has_maps() || output.figure().lines().continuous();
  });
  for (const v1::Output& output : result.outputs()) {
    const v1::Data& data = output.data();
    const std::string stem = absl::StrCat(step.labels[0], " ", output.name());
    Exhibit exhibit{&output, output.title().empty() ? stem : output.title()};
    if (data.has_table()) {
      exhibit.csv_path = paths.New("tables", stem, ".csv");
      RETURN_IF_ERROR(AddChart(result, stem, paths, context, exhibit));
    } else if (output.figure().has_maps() || output.figure().has_contact_sheet()) {
      RETURN_IF_ERROR(AddChart(result, stem, paths, context, exhibit));
    } else if (!output.has_figure() && has_figures) {
      continue;  // It is for later steps, as each participant's RDM is.
    } else if (data.has_array() && HoldsRdms(data.array())) {
      RETURN_IF_ERROR(AddHeatMaps(step.labels[0], stem, paths, context, exhibit));
    } else {
      exhibit.caption = absl::StrCat(Summarise(data), ", stored with the digest ", output.digest());
    }
    section.exhibits.push_back(std::move(exhibit));
  }
  return section;
}

// Synthetic images have to be seen, whatever a later step makes of them.
bool HasContactSheet(const v1::Result& result) {
  return std::ranges::any_of(result.outputs(), [](const v1::Output& output) {
    return output.figure().has_contact_sheet();
  });
}

}  // namespace

absl::StatusOr<std::vector<Section>> DrawSections(const Plan& plan,
                                                  std::span<const v1::Result> results,
                                                  Context& context) {
  std::vector<bool> read(plan.steps.size());
  for (const Step& step : plan.steps) {
    for (const Link& link : step.links) read[link.step] = true;
  }
  FileNames paths;
  std::vector<Section> sections;
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    if (read[i] && results[i].finding().empty() && !HasContactSheet(results[i])) continue;
    ASSIGN_OR_RETURN(sections.emplace_back(),
                     DrawSection(plan.steps[i], results[i], paths, context));
    sections.back().final = !read[i];
  }
  return sections;
}

}  // namespace likeness::studies
