#include "services/statistics/clusters/cluster_result.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/data/label_at.h"
#include "common/data/table_builder.h"
#include "common/eeg/layout.h"
#include "common/eeg/summary.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"

namespace likeness::statistics {
namespace {

constexpr size_t kMostClustersListed = 20'000;

bool ByMass(const TestedMaps& tested) {
  return tested.options.statistic == ClusterStatistic::kMass;
}

// What a Cluster is called.
std::string_view Noun(const TestedMaps& tested) { return ByMass(tested) ? "cluster" : "region"; }

std::string Level(const TestedMaps& tested) {
  return tested.options.chance == 0 ? "zero" : absl::StrCat("chance (", tested.options.chance, ")");
}

std::string Side(const TestedMaps& tested) {
  constexpr std::string_view kSides[] = {"above ", "below ", "different from "};
  return absl::StrCat(kSides[static_cast<int>(tested.options.tail)], Level(tested));
}

std::string Maps(const ParticipantMaps& maps) {
  return Counted(maps.count(), maps.axes == 2 ? "map" : "time course");
}

std::string Family(const TestedMaps& tested) {
  const std::string points = Counted(tested.maps.points(), "point");
  if (tested.maps.count() == 1) return "corrected over " + points;
  return tested.options.correct_over_maps
             ? absl::StrCat("corrected over all ", Maps(tested.maps), " together")
             : absl::StrCat("corrected within each of ", Maps(tested.maps), ", and not over them");
}

std::string Criterion(const TestedMaps& tested) {
  return absl::StrCat("p ≤ ", tested.options.alpha, ", ", Family(tested));
}

std::string_view Caveat(const TestedMaps& tested) {
  switch (tested.options.statistic) {
    case ClusterStatistic::kMass:
      return "A cluster's p holds for it as a whole, and does not say when an effect begins or "
             "ends";
    case ClusterStatistic::kTfce:
      return "A point's p draws on its neighbours, and does not say when an effect begins or ends";
    case ClusterStatistic::kMaxT:
      break;
  }
  return "An effect may begin before the first significant point, and end after the last";
}

// The labels of a map along each of the dimensions that tell maps apart.
std::vector<std::string> LabelsOf(const ParticipantMaps& maps, int64_t map) {
  std::vector<std::string> labels(maps.leading().size());
  for (int d = std::ssize(labels) - 1; d >= 0; map /= maps.dimensions[d--].size()) {
    labels[d] = LabelAt(maps.dimensions[d], map % maps.dimensions[d].size());
  }
  return labels;
}

// Names the only map, which may have been chosen from many. A difference is of two.
std::string InTheOnlyMap(const TestedMaps& tested) {
  const auto is_labelled = [](const v1::Dimension& each) { return !each.labels().empty(); };
  if (tested.maps.count() > 1 || tested.paired ||
      std::ranges::none_of(tested.maps.leading(), is_labelled)) {
    return "";
  }
  return " in " + Quoted(absl::StrJoin(LabelsOf(tested.maps, 0), ", "));
}

std::vector<Cluster> Significant(const TestedMaps& tested) {
  std::vector<Cluster> clusters;
  std::ranges::copy_if(tested.test.clusters, std::back_inserter(clusters),
                       [&](const Cluster& cluster) { return cluster.p <= tested.options.alpha; });
  return clusters;
}

std::string Describe(const Cluster& cluster, const TestedMaps& tested) {
  const std::string place = absl::StrJoin(LabelsOf(tested.maps, cluster.map), ", ");
  return absl::StrFormat("%s has %s, a mass (sum of t) of %.1f and %s%s",
                         tested.maps.count() > 1 ? absl::StrCat(", in ", Quoted(place), ",") : "",
                         Counted(cluster.size, "point"), cluster.mass,
                         ByMass(tested) ? "" : "at its lowest ", PValue(cluster.p));
}

std::string Statistic(const TestedMaps& tested) {
  const ClusterOptions& options = tested.options;
  const std::string_view neighbours =
      tested.maps.axes == 2 ? "points that share an edge" : "consecutive points";
  switch (options.statistic) {
    case ClusterStatistic::kMass:
      return absl::StrCat("Clusters were formed of ", neighbours, " with ",
                          options.threshold_t ? absl::StrCat("|t| > ", *options.threshold_t)
                                              : absl::StrCat("p < ", options.threshold_p),
                          ", and each cluster's mass (the sum of t) was compared with the largest "
                          "mass (Maris & Oostenveld, 2007)");
    case ClusterStatistic::kTfce:
      return absl::StrCat(
          "Threshold-free cluster enhancement (Smith & Nichols, 2009; E = ", options.extent_power,
          ", H = ", options.height_power, ", integrated exactly) was applied over ", neighbours,
          ", and each point's score was compared with the largest score");
    case ClusterStatistic::kMaxT:
      break;
  }
  return "Each point's t was compared with the largest t (Nichols & Holmes, 2002)";
}

// Adds a column for a place along a map's axis: a time, or else a label.
void AddPlace(TableBuilder<Cluster>& table, const v1::Dimension& axis, std::string_view which,
              absl::FunctionRef<int64_t(const Cluster&)> index) {
  const std::string name = absl::StrCat(which, "_", axis.name());
  const std::string what = which == "peak" ? "Where its |t| is largest"
                                           : absl::StrCat("Its ", which, " point, as observed");
  if (!axis.has_timing() && !axis.labels().empty()) {
    table.Texts(name, what + ".", [&](const Cluster& row) { return axis.labels(index(row)); });
    return;
  }
  table.Numbers(name, what + (eeg::HasSeconds(axis) ? ", in seconds." : ", counted from 0."),
                [&](const Cluster& row) { return eeg::TimeAt(axis, index(row)); });
}

v1::Listing& AddTable(const TestedMaps& tested, std::span<const Cluster> clusters,
                      std::string_view name, std::string_view title, v1::Result& result) {
  const ParticipantMaps& maps = tested.maps;
  const int64_t columns = maps.columns();
  TableBuilder<Cluster> table(result, name, title, clusters);
  for (size_t d = 0; d < maps.leading().size(); ++d) {
    table.Texts(maps.dimensions[d].name(), "",
                [&](const Cluster& row) { return LabelsOf(maps, row.map)[d]; });
  }
  table.Numbers(
      "p", absl::StrCat(ByMass(tested) ? "Its p, " : "Its points' least p, ", Family(tested), "."),
      &Cluster::p);
  if (maps.count() > 1 && tested.options.correct_over_maps) {
    table.Numbers("p_within_map", "Its p had nothing else been tested.", &Cluster::p_within_map);
  }
  table.Numbers("mass", "The sum of t.", &Cluster::mass);
  table.Numbers("size", "Its points.", &Cluster::size);
  if (maps.axes == 2) {
    const v1::Dimension& rows = maps.dimensions[maps.leading().size()];
    AddPlace(table, rows, "first", &Cluster::first_row);
    AddPlace(table, rows, "last", &Cluster::last_row);
    AddPlace(table, rows, "peak", [&](const Cluster& row) { return row.peak / columns; });
  }
  const v1::Dimension& last = maps.dimensions.back();
  AddPlace(table, last, "first", &Cluster::first_column);
  AddPlace(table, last, "last", &Cluster::last_column);
  AddPlace(table, last, "peak", [&](const Cluster& row) { return row.peak % columns; });
  table.Numbers("peak_t", "That t.", [&](const Cluster& row) {
    return tested.test.t[row.map * maps.points() + row.peak];
  });
  table.listing().set_caption(Sentences({std::string(Caveat(tested))}));
  return table.listing();
}

}  // namespace

std::string ClusterMethods(const TestedMaps& tested) {
  const std::string flips =
      Counted(tested.test.flips, tested.test.exact ? "sign flip" : "random sign flip");
  return Sentences(
      {absl::StrCat("At each point, a ", tested.paired ? "paired" : "one-sample", " t over ",
                    Counted(tested.maps.participants.size(), "participant"), " tested for ",
                    tested.paired ? "differences " : "values ", Side(tested),
                    tested.options.tail == Tail::kBoth ? " (two-tailed)" : " (one-tailed)"),
       absl::StrCat(Statistic(tested), " in each of ", tested.test.exact ? "all " : "", flips,
                    " of whole participants",
                    tested.test.exact ? "" : absl::StrCat(" (seed ", tested.options.seed, ")")),
       "The p-values are " + Family(tested)});
}

std::string ClusterFinding(const TestedMaps& tested) {
  const std::vector<Cluster> significant = Significant(tested);
  if (significant.empty()) {
    const std::vector<Cluster>& all = tested.test.clusters;
    return Sentences(
        {absl::StrCat(tested.value_title, " was not detectably ", Side(tested),
                      InTheOnlyMap(tested), ": no ", ByMass(tested) ? "cluster" : "point", " has ",
                      Criterion(tested)),
         all.empty() ? "" : "The largest" + Describe(all.front(), tested)});
  }
  std::set<int64_t> maps;
  for (const Cluster& cluster : significant) maps.insert(cluster.map);
  return Sentences(
      {absl::StrCat(
           tested.value_title, " was ", Side(tested),
           tested.maps.count() > 1 ? absl::StrCat(" in ", maps.size(), " of ", Maps(tested.maps))
                                   : InTheOnlyMap(tested),
           ": ", Counted(std::ssize(significant), Noun(tested)), " with ", Criterion(tested)),
       (significant.size() > 1 ? "The largest" : "It") + Describe(significant.front(), tested),
       std::string(Caveat(tested))});
}

absl::Status AddClusterOutputs(const TestedMaps& tested, const std::string& name,
                               const std::string& title, const std::string& clusters_name,
                               v1::Result& result, Context& context) {
  const std::string marks = absl::StrCat(tested.maps.axes == 2 ? "Outlines" : "Bars", " mark ",
                                         ByMass(tested) ? "clusters " : "points ", Side(tested),
                                         " with ", Criterion(tested), ". ", Caveat(tested));
  RETURN_IF_ERROR(eeg::AddTimeSummary({.dimensions = tested.maps.dimensions,
                                       .maps = tested.maps.axes == 2,
                                       .values = tested.maps.values,
                                       .p = tested.test.p,
                                       .alpha = tested.options.alpha,
                                       .baseline = tested.options.chance,
                                       .name = name,
                                       .title = title,
                                       .value_title = tested.value_title,
                                       .test = marks},
                                      result, context));
  std::vector<std::string> notes = tested.test.notes;
  const auto largest = [&](std::span<const Cluster> clusters) {
    if (clusters.size() <= kMostClustersListed) return clusters;
    notes.push_back(absl::StrCat("A table lists only the largest ", kMostClustersListed, " of ",
                                 Counted(std::ssize(clusters), Noun(tested)), "."));
    return clusters.first(kMostClustersListed);
  };
  AddTable(tested, largest(Significant(tested)), clusters_name + "_significant",
           absl::StrCat(title, ": significant ", Noun(tested), "s"), result);
  AddTable(tested, largest(tested.test.clusters), clusters_name,
           absl::StrCat(title, ": all ", Noun(tested), "s"), result)
      .set_details(true);
  for (const std::string& note : notes) {
    if (std::ranges::count(result.notes(), note) == 0) result.add_notes(note);
  }
  return absl::OkStatus();
}

}  // namespace likeness::statistics
