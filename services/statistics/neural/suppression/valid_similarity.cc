#include "services/statistics/neural/suppression/valid_similarity.h"

#include <algorithm>

#include "common/eeg/layout.h"
#include "common/eeg/summary.h"
#include "common/errors/phrases.h"
#include "services/statistics/analyses/choices.h"
#include "services/statistics/clusters/cluster_result.h"
#include "services/statistics/neural/comparison/point_scores.h"
#include "services/statistics/operations/labels.h"

namespace likeness::statistics {
namespace {

// [participant, setting, layer, point]
absl::StatusOr<std::vector<double>> Similarities(const NeuralInputs& inputs,
                                                 const Networks& networks,
                                                 std::span<const int> settings, v1::Result& result,
                                                 Context& context) {
  const int64_t layers = networks.layers.size();
  std::vector<NamedRdm> named;
  for (int64_t first = 0; first < std::ssize(networks.named); first += networks.models()) {
    for (const int setting : settings) {
      const auto own = std::span(networks.named).subspan(first + setting * layers, layers);
      named.insert(named.end(), own.begin(), own.end());
    }
  }
  RdmSet rdms(Chosen(kMeasures, v1::MEASURE_SPEARMAN), inputs.conditions());
  RETURN_IF_ERROR(LoadModels(inputs, named, rdms, context));

  const int64_t each = std::ssize(settings) * layers * inputs.axes().points();
  RETURN_IF_ERROR(context.RequireMemory(sizeof(double) * 1.0 * each * inputs.participants(),
                                        "Valid similarity for these settings (see --setting)"));
  std::vector<double> values;
  values.reserve(each * inputs.participants());
  const auto take = [&](std::span<const double> scores) {
    for (int64_t i = 0; i < each; ++i) {
      values.push_back(scores[i] - (networks.has_untrained() ? scores[each + i] : 0));
    }
  };
  ASSIGN_OR_RETURN(
      const std::vector<std::string> notes,
      ScorePoints(inputs, {rdms, named, static_cast<int>(named.size())}, take, context));
  result.mutable_notes()->Add(notes.begin(), notes.end());
  return values;
}

// Where the training and the test time are the same.
std::vector<double> Diagonals(std::span<const double> maps, int64_t times) {
  std::vector<double> diagonals;
  for (size_t first = 0; first < maps.size(); first += times * times) {
    for (int64_t time = 0; time < times; ++time)
      diagonals.push_back(maps[first + time * (times + 1)]);
  }
  return diagonals;
}

struct Figures {
  // The time courses or the cross-temporal maps, tested if there are two participants. Time courses
  // are also drawn as a map of layers and times for each setting.
  absl::Status Add(const ParticipantMaps& maps, bool is_main) const {
    const std::string name = maps.axes == 2 ? "maps" : "courses";
    const std::string title = value_title + (maps.axes == 2 ? " across times" : " over time");
    eeg::TimeSummary summary = {.dimensions = maps.dimensions,
                                .maps = maps.axes == 2,
                                .values = maps.values,
                                .alpha = options.alpha,
                                .name = name,
                                .title = title,
                                .value_title = value_title};
    ClusterTest test;
    if (maps.participants.size() < 2) {
      RETURN_IF_ERROR(eeg::AddTimeSummary(summary, result, context));
    } else {
      ASSIGN_OR_RETURN(test, TestClusters(maps, options, context));
      // The step has other tests, of which these notes are not true.
      for (std::string& note : test.notes) note = absl::StrCat(title, ": ", note);
      const TestedMaps tested = {maps, options, test, value_title};
      RETURN_IF_ERROR(AddClusterOutputs(
          tested, name, title, maps.axes == 2 ? "map_clusters" : "clusters", result, context));
      absl::StrAppend(result.mutable_methods(), " ",
                      is_main ? ClusterMethods(tested)
                              : "The time courses along the maps' diagonals were tested likewise, "
                                "as a family of their own.");
      if (is_main) absl::StrAppend(result.mutable_finding(), " ", ClusterFinding(tested));
    }
    if (maps.axes == 2) return absl::OkStatus();
    summary.maps = true;
    summary.p = test.p;
    summary.name = "layers";
    summary.title = value_title + " by layer and time";
    summary.test = absl::StrCat("Outlines mark the clusters of each layer's time course with p ≤ ",
                                options.alpha, ", corrected over all settings and layers. They do ",
                                "not say when an effect begins or ends");
    return eeg::AddTimeSummary(summary, result, context);
  }

  const ClusterOptions options;
  const std::string value_title;
  v1::Result& result;
  Context& context;
};

}  // namespace

absl::Status AddValidSimilarity(const v1::TestSuppressionRequest& request,
                                const NeuralInputs& inputs, const Networks& networks,
                                std::span<const int> settings, v1::Result& result,
                                Context& context) {
  const TimeAxes& axes = inputs.axes();
  ASSIGN_OR_RETURN(const std::vector<double> values,
                   Similarities(inputs, networks, settings, result, context));
  const Figures figures = {
      {.permutations = request.permutations(), .seed = request.seed(), .alpha = request.alpha()},
      networks.has_untrained() ? "Valid similarity" : "Spearman's correlation",
      result,
      context};
  std::vector<v1::Dimension> dimensions =
      axes.Around(std::vector{Selected(networks.settings, settings), networks.layers});
  v1::Output& output = *result.add_outputs();
  output.set_name("similarity");
  output.set_title(figures.value_title + " of each participant");
  ASSIGN_OR_RETURN(*output.mutable_data()->mutable_array(),
                   WriteArray<double>(dimensions, values, context));
  absl::StrAppend(
      result.mutable_methods(), result.methods().empty() ? "" : " ", "Each participant's RDM at ",
      axes.EachPoint(),
      " was compared by Spearman's rank correlation with the trained network's, in ",
      Counted(std::ssize(settings), "setting"), " at ", Counted(networks.layers.size(), "layer"),
      networks.has_untrained()
          ? ", and the correlation with the untrained network's was subtracted (valid similarity; "
            "Lu & Ku, 2023)."
          : ".",
      " These values played no part in the choice of a mechanism",
      inputs.participants() > 1 ? ", and had cluster tests of their own." : ".");

  dimensions.erase(dimensions.begin());
  const int own_axes = static_cast<int>(axes.times.size());
  RETURN_IF_ERROR(figures.Add({axes.participants, dimensions, own_axes, values}, true));
  if (!axes.cross_temporal()) return absl::OkStatus();
  if (!eeg::SameTimes(axes.times[0], axes.times[1])) {
    result.add_notes("The training and test times differ, so there are no layer by time maps.");
    return absl::OkStatus();
  }
  dimensions.pop_back();
  dimensions.back().set_name(eeg::kTimeDimension);
  const std::vector<double> diagonals = Diagonals(values, axes.times[0].size());
  return figures.Add({axes.participants, dimensions, 1, diagonals}, false);
}

}  // namespace likeness::statistics
