#include <cmath>

#include "common/data/table_builder.h"
#include "common/errors/wording.h"
#include "common/numerics/vectors.h"
#include "common/rdm_options/checks.h"
#include "services/statistics/analyses/choices.h"
#include "services/statistics/analyses/phrases.h"
#include "services/statistics/operations/altered_distances.h"
#include "services/statistics/operations/broadcast.h"
#include "services/statistics/operations/operations.h"
#include "services/statistics/operations/presentations.h"
#include "services/statistics/operations/reduction.h"
#include "services/statistics/operations/suppression_settings.h"

namespace likeness::statistics {
namespace {

using Request = v1::ComputeSuppressionRdmsRequest;
// [setting, matrix of the features]
using Rdms = std::vector<Buffer<double>>;

absl::StatusOr<Presentations> PresentationsFor(const Request& request, const FeatureRows& set,
                                               std::span<const std::string> names) {
  const std::string& owner = set.input().label();
  RETURN_IF_ERROR(CheckForClasses(set.stimuli().attributes(), request.group_by(), owner));
  ASSIGN_OR_RETURN(Groups classes, GroupBy(set.stimuli(), request.group_by(), owner, "group_by"));
  absl::StatusOr<Presentations> shown = Presentations::Of(set.stimuli(), std::move(classes), names);
  RETURN_IF_ERROR(AtField("presentations", shown.status()));
  return shown;
}

absl::Status AddRdms(std::string_view name, std::string_view title, Rdms& rdms,
                     const std::vector<v1::Dimension>& leading, const v1::Dimension& stimuli,
                     Context& context, v1::Result& result) {
  v1::Output& output = *result.add_outputs();
  output.set_name(name);
  output.set_title(title);
  output.mutable_figure()->mutable_heat_maps()->set_caption(result.methods());
  const auto take = [&](int64_t index) -> absl::StatusOr<Buffer<double>> {
    if (!std::isinf(LargestMagnitude(rdms[index]))) return std::move(rdms[index]);
    return BadInput("The result is too large for float64. Rescale the features.");
  };
  ASSIGN_OR_RETURN(*output.mutable_data()->mutable_array(),
                   WriteMatrices(leading, {PairsOf(stimuli)}, 0, context, take));
  return absl::OkStatus();
}

std::string Methods(const Request& request, const AlteredDistances& plan,
                    const SuppressionSettings& settings, int conditions) {
  return absl::StrCat(
      "The activations of each of the ", Counted(plan.set.stimuli().size(), "stimulus", "stimuli"),
      " were taken as new, as an immediate repeat and as a delayed repeat. ", settings.methods,
      " In each setting, the three versions of all stimuli made one matrix, whose rows' ",
      "dissimilarity was ", plan.distance.description, ". ",
      plan.pca ? PcaMethods(*plan.pca) + " " : "", "The dissimilarities were averaged between ",
      Counted(conditions, "condition"), " (", Quoted(request.group_by()),
      " by presentation), including those between a stimulus and its own repeats.");
}

}  // namespace

absl::StatusOr<v1::Result> ComputeSuppressionRdms(const Request& request, Context& context) {
  const Distance& distance = Chosen(kDistances, request.distance());
  if (distance.noise != Distance::kNone) {
    return AtField(
        "distance",
        BadInput("distance must be correlation, cosine, euclidean or sqeuclidean here."));
  }
  Notes notes;
  ASSIGN_OR_RETURN(
      const FeatureRows set,
      FeatureRows::Join(
          request.features(), "features",
          {request.stimuli(), request.common_stimuli(), "", request.attributes(), {}, "attributes"},
          context, notes));
  ASSIGN_OR_RETURN(const RepetitionOptions options,
                   RepetitionOptions::Of(request, set.stimuli().size()));
  const SuppressionSettings settings = SuppressionSettings::Of(options, request.all_units());
  const double rows = 1.0 * RepetitionOptions::kPresentations * set.stimuli().size();
  RETURN_IF_ERROR(
      context.RequireMemory(rows * rows / 2 * sizeof(double), "An RDM of " + Counted(rows, "row")));
  if (set.stimuli().size() < 2)
    return AtField("features", BadInput("An RDM needs at least 2 stimuli, and there is 1."));
  ASSIGN_OR_RETURN(const Presentations shown,
                   PresentationsFor(request, set, options.presentations));
  ASSIGN_OR_RETURN(const std::optional<PcaOptions> pca,
                   PcaOf(options.pca, request.components(), distance, rows, set.units().size()));
  const AlteredDistances plan{set, settings.versions, request.all_units(), pca, distance};

  std::vector<v1::Dimension> leading = {settings.dimension};
  int64_t matrices = 1;
  for (const LeadingAxis& axis : LeadingAxes::Of(request.features(), 2).axes) {
    leading.push_back(axis.dimension);
    matrices *= axis.dimension.size();
  }
  const int64_t count = settings.versions.size() * matrices;
  RETURN_IF_ERROR(CheckRowCount(count, "RDMs"));
  const double pairs =
      PairCount(shown.conditions().size()) + (request.full() ? PairCount(shown.rows().size()) : 0);
  RETURN_IF_ERROR(context.RequireMemory(count * pairs * sizeof(double), "Holding these RDMs"));
  Rdms conditions(count), full(count);
  std::vector<KeptComponents> kept(count);
  context.BeginStage("Computing distances", matrices * plan.steps());
  for (int64_t matrix = 0; matrix < matrices; ++matrix) {
    RETURN_IF_ERROR(plan.Compute(
        matrix, context, [&](int setting, Buffer<double> rdm, const KeptComponents& components) {
          const int64_t place = setting * matrices + matrix;
          conditions[place] = shown.ConditionRdm(rdm);
          if (request.full()) full[place] = shown.RowRdm(rdm);
          kept[place] = components;
          return absl::OkStatus();
        }));
  }

  v1::Result result;
  result.set_methods(Methods(request, plan, settings, shown.conditions().size()));
  result.mutable_notes()->Add(notes.begin(), notes.end());
  RETURN_IF_ERROR(AddRdms("", "Dissimilarities of new and repeated conditions", conditions, leading,
                          shown.conditions(), context, result));
  if (request.full()) {
    RETURN_IF_ERROR(AddRdms("full", "Dissimilarities of new and repeated stimuli", full, leading,
                            shown.rows(), context, result));
  }
  if (pca) ReportComponents(kept, leading, *pca, distance, result);
  return result;
}

}  // namespace likeness::statistics
