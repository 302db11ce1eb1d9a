#include "services/statistics/clusters/test_maps.h"

#include <algorithm>
#include <cmath>

#include "common/data/array.h"
#include "common/eeg/layout.h"
#include "services/statistics/clusters/cluster_result.h"
#include "services/statistics/clusters/read_maps.h"

namespace likeness::statistics {
namespace {

ClusterOptions OptionsOf(const v1::ClusterTestRequest& request, bool paired) {
  return {.statistic = request.method() == v1::CLUSTER_METHOD_TFCE    ? ClusterStatistic::kTfce
                       : request.method() == v1::CLUSTER_METHOD_MAX_T ? ClusterStatistic::kMaxT
                                                                      : ClusterStatistic::kMass,
          .tail = request.tail() == v1::CLUSTER_TAIL_BOTH    ? Tail::kBoth
                  : request.tail() == v1::CLUSTER_TAIL_BELOW ? Tail::kBelow
                                                             : Tail::kAbove,
          .chance = paired ? 0 : request.chance(),
          .threshold_p = request.threshold_p(),
          .threshold_t =
              request.has_threshold_t() ? std::optional(request.threshold_t()) : std::nullopt,
          .extent_power = request.extent_power(),
          .height_power = request.height_power(),
          .permutations = request.permutations(),
          .seed = request.seed(),
          .correct_over_maps = request.family() == v1::CLUSTER_FAMILY_ALL,
          .alpha = request.alpha()};
}

// With the wrong level of chance, everything or nothing is significant.
absl::Status CheckChance(const v1::ClusterTestRequest& request, RequestedMaps& given) {
  if (!given.difference.empty()) {
    if (request.chance() != 0) {
      given.notes.push_back(
          "Chance cancels in a paired test, so the differences were tested against zero.");
    }
    return absl::OkStatus();
  }
  double least = INFINITY, greatest = -INFINITY;
  for (const double value : given.values) {
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  }
  if (!std::isfinite(least + greatest)) return absl::OkStatus();  // The test names the cause.
  const std::string range = absl::StrCat("The values run from ", least, " to ", greatest);
  if (!request.has_chance() && least >= 0) {
    return AtField("chance", BadInput(range,
                                      ", and none is negative, as with accuracies. Give "
                                      "--chance, such as 0.5 (or 0, if that is meant)."));
  }
  if (request.chance() < least || request.chance() > greatest ||
      (request.chance() == 0 && least == 0)) {
    given.notes.push_back(absl::StrCat(range, ", all on one side of chance (", request.chance(),
                                       "). Check that --chance is right, and in their unit."));
  }
  return absl::OkStatus();
}

// Where a window was chosen, the methods give it.
void StateWindow(const v1::ClusterTestRequest& request, const v1::Dimension& time,
                 v1::Result& result) {
  if (!request.has_tmin() && !request.has_tmax()) return;
  if (!eeg::HasSeconds(time)) {
    result.add_notes(
        "The maps have no sampling rate, so --tmin and --tmax counted samples, and the "
        "outputs count from the first that was tested.");
    return;
  }
  absl::StrAppend(result.mutable_methods(), " The times tested ran from ", eeg::TimeAt(time, 0),
                  " to ", eeg::TimeAt(time, time.size() - 1), " s.");
}

}  // namespace

absl::StatusOr<v1::Result> TestMaps(const v1::ClusterTestRequest& request, Context& context) {
  if (request.has_threshold_t() && request.method() != v1::CLUSTER_METHOD_MASS) {
    return AtField("threshold_t", BadInput("Only --method mass has a threshold."));
  }
  RequestedMaps given;
  RETURN_IF_ERROR(ReadMaps(request, context, given));
  RETURN_IF_ERROR(CheckChance(request, given));
  const bool paired = !given.difference.empty();
  const ClusterOptions options = OptionsOf(request, paired);
  const absl::StatusOr<ClusterTest> found = TestClusters(given.maps, options, context);
  if (IsBadInput(found.status())) return AtField("maps", found.status());
  RETURN_IF_ERROR(found.status());
  const ClusterTest& test = *found;

  v1::Result result;
  result.mutable_notes()->Assign(given.notes.begin(), given.notes.end());
  const auto add = [&](std::string_view name, std::string_view title,
                       std::span<const double> values) -> absl::Status {
    v1::Output& output = *result.add_outputs();
    output.set_name(name);
    output.set_title(title);
    ASSIGN_OR_RETURN(*output.mutable_data()->mutable_array(),
                     WriteArray(given.maps.dimensions, values, context));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(add("", "Corrected p", test.p));
  RETURN_IF_ERROR(add("t", "t", test.t));
  if (!test.enhanced.empty()) RETURN_IF_ERROR(add("tfce", "TFCE scores", test.enhanced));
  std::string title = request.value_title();
  if (title.empty()) title = paired ? "Difference" : "Score";
  if (paired) absl::StrAppend(&title, " (", given.difference, ")");
  const TestedMaps tested = {given.maps, options, test, title, paired};
  RETURN_IF_ERROR(AddClusterOutputs(tested, "mean", title, "clusters", result, context));
  result.set_finding(ClusterFinding(tested));
  result.set_methods(ClusterMethods(tested));
  StateWindow(request, given.maps.dimensions.back(), result);
  return result;
}

}  // namespace likeness::statistics
