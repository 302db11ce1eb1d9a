#include "services/statistics/operations/altered_rdms.h"

#include "common/data/table.h"
#include "common/data/table_builder.h"
#include "common/rdm_options/checks.h"
#include "services/statistics/analyses/choices.h"
#include "services/statistics/memory/kept_block.h"
#include "services/statistics/operations/altered_distances.h"
#include "services/statistics/operations/reduction.h"

namespace likeness::statistics {
namespace {

Suppression SuppressionOf(const v1::ComputeRdmRequest& request) {
  if (request.has_sharpen()) return Suppression::Sharpening(request.sharpen());
  if (request.fatigue().empty()) return {};
  return Suppression::Fatigue(request.fatigue(0), request.fatigue(1));
}

std::string SuppressionMethods(const Suppression& change, const v1::ComputeRdmRequest& request) {
  if (change.kind == Suppression::kNone) return "";
  const std::string share = FormatNumber(change.share);
  return absl::StrCat(
      " ", RankingMethods(request.all_units()), " ",
      change.kind == Suppression::kSharpening
          ? SharpeningMethods("θ = " + share)
          : FatigueMethods(absl::StrCat("α = ", FormatNumber(change.strength), " and β = ", share)),
      request.group_by().empty() ? "" : " That was done to each row, before the means were taken.");
}

}  // namespace

bool AltersFeatures(const v1::ComputeRdmRequest& request) {
  return request.has_pca() || request.has_components() || !request.fatigue().empty() ||
         request.has_sharpen() || request.all_units();
}

absl::Status CheckAlterations(const v1::ComputeRdmRequest& request) {
  if (!AltersFeatures(request)) return absl::OkStatus();
  if (!request.fatigue().empty()) {
    if (request.has_sharpen()) {
      return AtField("sharpen", BadInput("Give ", Option("fatigue"), " or ", Option("sharpen"),
                                         ", not both."));
    }
    if (request.fatigue_size() != 2) {
      return AtField("fatigue",
                     BadInput("fatigue takes two numbers, ALPHA,BETA, such as 0.5,0.9."));
    }
    RETURN_IF_ERROR(CheckShare(request.fatigue(0), "fatigue's ALPHA", "fatigue"));
    RETURN_IF_ERROR(CheckShare(request.fatigue(1), "fatigue's BETA", "fatigue"));
  } else if (request.all_units() && !request.has_sharpen()) {
    return AtField("all_units", BadInput("all_units goes with ", Option("fatigue"), " or ",
                                         Option("sharpen"), "."));
  }
  if (Chosen(kDistances, request.distance()).noise == Distance::kNone &&
      request.summary() != v1::GROUP_SUMMARY_MEDOID) {
    return absl::OkStatus();
  }
  return AtField(
      request.summary() == v1::GROUP_SUMMARY_MEDOID ? "summary" : "distance",
      BadInput("PCA, fatigue and sharpening go with the cosine, correlation, euclidean or ",
               "sqeuclidean distance, and not with medoids."));
}

absl::StatusOr<AlteredRdms> AlteredRdms::Compute(const v1::ComputeRdmRequest& request,
                                                 const SetDistances& plan, Context& context) {
  const FeatureRows& set = plan.set(0);
  const int64_t stimuli = set.stimuli().size(), units = set.units().size();
  const int64_t count = plan.leading().count();
  const Suppression change = SuppressionOf(request);
  AlteredRdms rdms;
  ASSIGN_OR_RETURN(rdms.pca, PcaOf(request.has_pca() ? std::optional(request.pca()) : std::nullopt,
                                   request.components(), plan.distance(), stimuli, units));
  if (rdms.pca) RETURN_IF_ERROR(CheckRowCount(count, "PCAs"));
  rdms.kept.resize(rdms.pca ? count : 0);
  rdms.methods =
      SuppressionMethods(change, request) + (rdms.pca ? " " + PcaMethods(*rdms.pca) : "");

  const AlteredDistances altered{set, {{change}}, request.all_units(), rdms.pca, plan.distance()};
  context.BeginStage("Computing distances", count * altered.steps());
  const auto compute = [&](int64_t index) -> absl::StatusOr<Buffer<double>> {
    Buffer<double> found;
    RETURN_IF_ERROR(
        altered.Compute(index, context, [&](int, Buffer<double> pairs, const KeptComponents& kept) {
          found = std::move(pairs);
          if (!rdms.pca) return absl::OkStatus();
          rdms.kept[index] = kept;
          const std::string why = WhyNoDistance(kept, plan.distance());
          return why.empty() ? absl::OkStatus() : BadInput(set.PlaceOf(index), ": ", why, ".");
        }));
    return found;
  };
  // Generous, since it only decides whether several matrices are worked on at once.
  const double workspace = KeptBlock::kMostBytes + 64.0 * set.rows().size() * (units + stimuli);
  ASSIGN_OR_RETURN(rdms.array, WriteMatrices(plan.leading().dimensions(), {PairsOf(set.stimuli())},
                                             workspace, context, compute));
  return rdms;
}

}  // namespace likeness::statistics
