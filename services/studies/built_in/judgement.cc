#include "services/studies/built_in/judgement.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "common/data/array.h"
#include "common/errors/option.h"
#include "common/errors/wording.h"
#include "common/models/origin.h"
#include "likeness/v1/operations.pb.h"
#include "services/studies/built_in/face_steps.h"
#include "services/studies/built_in/layer_steps.h"

namespace likeness::studies {
namespace {

using Request = v1::CheckMapperRequest;

constexpr int kFewestForRdms = 4;

std::map<std::string, int> PlacesAlong(const v1::Dimension& dimension) {
  std::map<std::string, int> places;
  for (const std::string& id : dimension.labels()) places.emplace(id, places.size());
  return places;
}

absl::Status Retrieve(const Request& request, const v1::Array& matrix,
                      std::span<const std::string> ids, Judgement& judgement, Context& context) {
  const std::map<std::string, int> rows = PlacesAlong(matrix.dimensions(0));
  const std::map<std::string, int> columns = PlacesAlong(matrix.dimensions(1));
  const size_t n = ids.size();
  RETURN_IF_ERROR(context.RequireMemory(2.0 * n * n * sizeof(double), "The distances"));
  ASSIGN_OR_RETURN(const std::vector<double> stored, ReadArray<double>(matrix, context));
  std::vector<double> distances;
  std::vector<int> own;
  for (const std::string& id : ids) {
    if (columns.size() != n || !columns.contains(id) || !rows.contains(id)) {
      return absl::InternalError("The generated faces and their originals have different ids.");
    }
    const std::span row = std::span(stored).subspan(rows.at(id) * n, n);
    if (std::ranges::any_of(row, [](double distance) { return std::isnan(distance); })) {
      return AtField("distance", BadInput("By ", judgement.network, ", the generated face ",
                                          Quoted(id), " has no distance from an original. Set ",
                                          Option("distance"), " to euclidean."));
    }
    distances.insert(distances.end(), row.begin(), row.end());
    own.push_back(columns.at(id));
    judgement.nearest.push_back(
        matrix.dimensions(1).labels(std::ranges::min_element(row) - row.begin()));
  }
  ASSIGN_OR_RETURN(judgement.retrieval,
                   ScoreRetrieval(distances, own, request.permutations(), request.seed(), context));
  return absl::OkStatus();
}

absl::StatusOr<v1::Result> CompareRdms(const Request& request,
                                       const v1::ComputeDistancesRequest& between,
                                       Context& context) {
  v1::CompareRequest compare;
  RETURN_IF_ERROR(CopyOptions(request, compare));
  for (const v1::Input* features : {&between.features(), &between.against()}) {
    v1::ComputeRdmRequest rdm;
    *rdm.mutable_features() = *features;
    rdm.set_distance(request.distance());
    if (features == &between.against()) rdm.set_group_by(request.group_by());
    ASSIGN_OR_RETURN(const v1::Result made, RunStep(rdm, "rdm", context));
    *compare.add_rdms() = InputFrom(made.outputs(0), features->label());
  }
  return RunStep(compare, "compare", context);
}

}  // namespace

absl::StatusOr<Judgement> Judge(const Request& request, const v1::Output& generated,
                                const v1::Output& originals, std::span<const std::string> ids,
                                Context& context) {
  v1::ComputeDistancesRequest between;
  *between.mutable_features() = InputFrom(generated, "generated");
  *between.mutable_against() = InputFrom(originals, "originals");
  between.set_against_group_by(request.group_by());
  between.set_distance(request.distance());
  ASSIGN_OR_RETURN(const v1::Result measured, RunStep(between, "distances", context));
  Judgement judgement{.network = DescribeOrigin(OriginOf(originals.data().array()))};
  RETURN_IF_ERROR(Retrieve(request, measured.outputs(0).data().array(), ids, judgement, context));
  if (std::ssize(ids) >= kFewestForRdms) {
    ASSIGN_OR_RETURN(judgement.agreement, CompareRdms(request, between, context));
  }
  return judgement;
}

}  // namespace likeness::studies
