#include "services/faces/mapper/pairs.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "common/compute/random.h"
#include "common/data/digest.h"
#include "common/data/label_at.h"
#include "common/data/natural_order.h"
#include "common/errors/option.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "services/faces/mapper/algebra.h"
#include "services/faces/mapper/inputs.h"
#include "services/faces/mapper/origins.h"

namespace likeness::faces {
namespace {

constexpr int64_t kLeastTrainingFaces = 4;
// With fewer, the held-out likelihood has no standard error.
constexpr int64_t kLeastHeldOutGroups = 2;
constexpr int64_t kFacesForCentre = 100;
constexpr int kMostDistance = 30;

// From the features, unless only the latents have the attribute.
absl::StatusOr<std::vector<std::string>> IdentitiesOf(const v1::FitMapperRequest& request,
                                                      const StimulusJoin& join) {
  const std::string& name = request.identity_column();
  if (name.empty()) return std::vector<std::string>();
  const auto has_it = [&](const v1::Input& input) {
    return std::ranges::any_of(StimuliIn(input).attributes(), [&](const v1::Column& column) {
      return absl::EqualsIgnoreCase(column.name(), name);
    });
  };
  const bool of_latents = !has_it(request.features()) && has_it(request.latents());
  return AttributeAt(of_latents ? request.latents() : request.features(), name,
                     join.places[of_latents], "identity_column");
}

// The joined stimuli of each identity, in order of their first.
std::vector<std::vector<int>> Groups(int faces, std::span<const std::string> identities) {
  std::vector<std::vector<int>> groups;
  std::map<std::string_view, size_t> numbers;
  for (int face = 0; face < faces; ++face) {
    const size_t group =
        identities.empty() ? face : numbers.emplace(identities[face], numbers.size()).first->second;
    if (group == groups.size()) groups.emplace_back();
    groups[group].push_back(face);
  }
  return groups;
}

// One wild latent, such as a code for a missing value, would drag the mean away. All the figures
// are relative to that, so it would flatter the mapper.
absl::Status RefuseOutliers(const v1::Input& input, const at::Tensor& latents,
                            std::span<const int> places, Context& context) {
  const int64_t faces = latents.size(0);
  const at::Tensor centre =
      std::get<0>(latents.slice(0, 0, faces, 1 + faces / kFacesForCentre).median(0))
          .to(at::kDouble);
  const at::Tensor distances = centre.new_empty({faces});
  RETURN_IF_ERROR(ForEachBlock(faces, 16, context, [&](int64_t first, int64_t count) {
    distances.narrow(0, first, count).copy_(latents.narrow(0, first, count).sub(centre).norm(2, 1));
    return absl::OkStatus();
  }));
  const double usual = std::get<0>(distances.kthvalue(faces * 9 / 10)).item<double>();
  if (usual == 0) return absl::OkStatus();
  std::vector<std::string> outliers;
  for (int64_t face = 0; face < faces; ++face) {
    if (distances.const_data_ptr<double>()[face] <= kMostDistance * usual) continue;
    outliers.push_back(LabelAt(StimuliIn(input), places[face]));
  }
  if (outliers.empty()) return absl::OkStatus();
  std::ranges::sort(outliers, NaturalLess);
  return AtField("latents", BadInput(Quoted(input.label()), " has ",
                                     Counted(outliers.size(), "latent"), " over ", kMostDistance,
                                     " times as far from the middle as nine in ten are: ",
                                     QuotedList(outliers),
                                     ". Look for a failed inversion or a code for a "
                                     "missing value, and leave such faces out."));
}

void AddDistinct(std::span<const std::string> texts, int64_t begin, int64_t end,
                 google::protobuf::RepeatedPtrField<std::string>& out) {
  if (texts.empty()) return;
  const std::set<std::string_view, decltype(&NaturalLess)> sorted(texts.begin() + begin,
                                                                  texts.begin() + end, NaturalLess);
  for (const std::string_view text : sorted) out.Add(std::string(text));
}

}  // namespace

absl::StatusOr<Pairs> ReadPairs(const v1::FitMapperRequest& request, Context& context) {
  ASSIGN_OR_RETURN(const StimulusJoin join,
                   JoinPairs(request.features(), request.latents(), request.common_stimuli()));
  ASSIGN_OR_RETURN(const std::vector<std::string> identities, IdentitiesOf(request, join));
  std::vector<std::vector<int>> groups = Groups(join.size(), identities);
  RandomStream(request.seed(), RandomPurpose::kFlowHoldOut, 0).Shuffle(std::span(groups));
  const double share = request.held_out_share();
  const int64_t held_out =
      share > 0 ? std::max<int64_t>(std::llround(share * groups.size()), kLeastHeldOutGroups) : 0;

  Pairs pairs{.notes = join.notes};
  std::vector<int> feature_places, latent_places;
  for (int group = 0; group < std::ssize(groups); ++group) {
    for (const int face : groups[group]) {
      feature_places.push_back(join.places[0][face]);
      latent_places.push_back(join.places[1][face]);
      pairs.groups.push_back(group);
      if (!join.ids.empty()) pairs.ids.push_back(join.ids[face]);
      if (!identities.empty()) pairs.identities.push_back(identities[face]);
      if (group < std::ssize(groups) - held_out) ++pairs.training;
    }
  }
  if (pairs.training < kLeastTrainingFaces) {
    return BadInput(
        "Of the ", Counted(join.size(), "face"),
        identities.empty() ? "" : " of " + Counted(groups.size(), "identity", "identities"), ", ",
        pairs.training, " would be trained on. A mapper needs at least ", kLeastTrainingFaces,
        ", and a good one needs hundreds. Give more faces",
        held_out > 0 ? ", or set " + Option("held_out_share") + " to 0." : ".");
  }
  const int64_t flows = std::max<int64_t>(RowsOf(request.latents()), 1);
  const int64_t units = UnitsOf(request.latents());
  RETURN_IF_ERROR(context.RequireMemory(
      4.0 * join.size() * (UnitsOf(request.features()) + flows * units), "Reading the pairs"));
  context.BeginStage("Reading the pairs", 0);
  ASSIGN_OR_RETURN(pairs.features, ReadStimuli(request.features(), feature_places, context));
  ASSIGN_OR_RETURN(const at::Tensor latents,
                   ReadStimuli(request.latents(), latent_places, context));
  RETURN_IF_ERROR(RefuseOutliers(request.latents(), latents, latent_places, context));
  pairs.latents = latents.view({-1, flows, units});
  return pairs;
}

absl::Status RecordPairs(const v1::FitMapperRequest& request, const Pairs& pairs,
                         v1::MapperRecord& record, Context& context) {
  ASSIGN_OR_RETURN(
      *record.mutable_features(),
      OriginOfFeatures(request.features(), {request.features_model(), request.features_layer()}));
  ASSIGN_OR_RETURN(*record.mutable_generator(), OriginOfLatents(request));
  record.set_feature_units(UnitsOf(request.features()));
  record.set_rows(RowsOf(request.latents()));
  record.set_latent_units(UnitsOf(request.latents()));
  AddDistinct(pairs.ids, 0, pairs.training, *record.mutable_training_ids());
  AddDistinct(pairs.ids, pairs.training, pairs.size(), *record.mutable_held_out_ids());
  AddDistinct(pairs.identities, 0, pairs.training, *record.mutable_training_identities());
  AddDistinct(pairs.identities, pairs.training, pairs.size(),
              *record.mutable_held_out_identities());
  Sha256 digest;
  for (int64_t face = 0; face < pairs.size(); ++face) {
    RETURN_IF_ERROR(context.KeepGoing());
    digest.Update(absl::StrCat(pairs.ids.empty() ? "" : pairs.ids[face], "\n", pairs.groups[face]));
    for (const at::Tensor& values : {pairs.features[face], pairs.latents[face]}) {
      digest.Update({static_cast<const char*>(values.const_data_ptr()), values.nbytes()});
    }
  }
  record.set_pairs_digest(digest.Finish());
  return absl::OkStatus();
}

}  // namespace likeness::faces
