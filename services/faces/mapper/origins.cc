#include "services/faces/mapper/origins.h"

#include "common/errors/option.h"
#include "common/errors/wording.h"
#include "common/models/aliases.h"
#include "common/models/families.h"
#include "common/models/origin.h"
#include "services/faces/mapper/inputs.h"

namespace likeness::faces {
namespace {

// All that can be compared where a fingerprint is lacking.
bool AreNamedAlike(const v1::Origin& a, const v1::Origin& b) {
  const Alias* alias = FindAlias(a.model());
  return a.layer() == b.layer() &&
         (a.model() == b.model() || (alias != nullptr && alias == FindAlias(b.model())));
}

std::string HowToState() {
  return absl::StrCat(Option("features_model"), " and ", Option("features_layer"));
}

absl::Status CheckOrigin(const v1::Origin& expected, const v1::Origin& found, v1::Result& result) {
  if (expected.model().empty() && !IsKnown(expected)) {
    result.add_notes(
        "The mapper does not record which network it was fitted to, so only the features' width "
        "was checked.");
    return absl::OkStatus();
  }
  if (found.model().empty() && !IsKnown(found)) {
    return BadInput(
        "The features do not record which network they came from, and the mapper is for ",
        NameOrigin(expected), ". Embed the stimuli with that, or, if the features are ",
        "its own, say so with ", HowToState(), ".");
  }
  if (IsKnown(expected) && IsKnown(found)) {
    const std::string difference = OriginDifference(expected, found);
    if (difference.empty()) return absl::OkStatus();
    return BadInput(
        "The features come from ", difference,
        ", as the mapper's did. Embed the stimuli as for the mapper, or train another.");
  }
  if (!AreNamedAlike(expected, found)) {
    return BadInput("The features come from ", NameOrigin(found), ", and the mapper is for ",
                    NameOrigin(expected),
                    ". Embed the stimuli as for the mapper, or train another.");
  }
  result.add_notes(absl::StrCat("That the mapper and the features both belong to ",
                                NameOrigin(expected),
                                " is known by name alone: the weights could not be compared."));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::Origin> OriginOfFeatures(const v1::Input& features, const StatedOrigin& stated) {
  const v1::Origin& own = OriginOf(features.value().array());
  if (stated.model.empty()) {
    if (stated.layer.empty()) return own;
    return AtField("features_layer", BadInput("Give both ", HowToState(), "."));
  }
  v1::Origin origin;
  origin.set_model(stated.model);
  origin.set_layer(stated.layer);
  if (!IsKnown(own)) return origin;
  if (AreNamedAlike(own, origin)) return own;
  return AtField("features_model", BadInput("The features record that they come from ",
                                            NameOrigin(own), ", and not from ", NameOrigin(origin),
                                            ". Leave out ", HowToState(), "."));
}

absl::StatusOr<v1::Origin> OriginOfLatents(const v1::FitMapperRequest& request) {
  const v1::Origin& own = OriginOf(request.latents().value().array());
  if (!request.has_generator()) return own;
  if (!IsGenerator(request.generator().value().model())) {
    return AtField("generator", BadInput("The model ", Quoted(request.generator().label()),
                                         " is no generator. Give one that was added as stylegan2 "
                                         "or e4e."));
  }
  const v1::Origin stated =
      MakeOrigin(request.generator(), RowsOf(request.latents()) > 0 ? "w+" : "w");
  if (const std::string difference = NetworkDifference(stated, own); !difference.empty()) {
    return AtField("generator", BadInput("The latents come from ", difference, ". Leave out ",
                                         Option("generator"), "."));
  }
  return IsKnown(own) ? own : stated;
}

std::string NameOrigin(const v1::Origin& origin) {
  if (IsKnown(origin) || origin.model().empty()) return DescribeOrigin(origin);
  return Quoted(origin.model()) + (origin.layer().empty() ? "" : " at layer " + origin.layer());
}

absl::Status CheckFeaturesFor(const v1::MapperRecord& mapper, const v1::Input& features,
                              const StatedOrigin& stated, v1::Result& result) {
  RETURN_IF_ERROR(CheckFeatureShape(features));
  ASSIGN_OR_RETURN(const v1::Origin found, OriginOfFeatures(features, stated));
  if (UnitsOf(features) != mapper.feature_units()) {
    return AtField("features",
                   BadInput(Quoted(features.label()), " has ", UnitsOf(features),
                            " units, and the mapper takes the ", mapper.feature_units(), " of ",
                            NameOrigin(mapper.features()),
                            ". Embed the stimuli as for the mapper, or train another."));
  }
  return AtField("features",
                 Within(Quoted(features.label()), CheckOrigin(mapper.features(), found, result)));
}

absl::Status CheckLatentsFor(const v1::MapperRecord& mapper, const v1::Input& latents) {
  const auto shape = [](int64_t rows, int64_t units) {
    return absl::StrCat(rows > 0 ? absl::StrCat(rows, " × ") : "", units);
  };
  if (RowsOf(latents) != mapper.rows() || UnitsOf(latents) != mapper.latent_units()) {
    return AtField("latents", BadInput(Quoted(latents.label()), " has latents of ",
                                       shape(RowsOf(latents), UnitsOf(latents)),
                                       " units, and the mapper's have ",
                                       shape(mapper.rows(), mapper.latent_units()), "."));
  }
  const v1::Origin& found = OriginOf(latents.value().array());
  std::string difference = NetworkDifference(mapper.generator(), found);
  if (difference.empty() && IsKnown(found) && IsKnown(mapper.generator()) &&
      found.layer() != mapper.generator().layer()) {
    difference =
        absl::StrCat("the space ", found.layer(), ", and not from ", mapper.generator().layer());
  }
  if (difference.empty()) return absl::OkStatus();
  return AtField("latents",
                 BadInput("The latents come from ", difference, ", as the mapper's did."));
}

absl::Status CheckSameOrigins(const v1::MapperRecord& checkpoint, const v1::MapperRecord& pairs) {
  for (const auto& [earlier, now] : {std::pair(checkpoint.features(), pairs.features()),
                                     std::pair(checkpoint.generator(), pairs.generator())}) {
    const bool known = IsKnown(earlier) && IsKnown(now);
    if (known ? OriginDifference(earlier, now).empty()
              : now.model().empty() || AreNamedAlike(earlier, now)) {
      continue;
    }
    return BadInput("These pairs come from ",
                    known ? OriginDifference(earlier, now)
                          : NameOrigin(now) + ", and not from " + NameOrigin(earlier),
                    ", as the checkpoint records. Give the same, or begin again without ",
                    Option("resume"), ".");
  }
  return absl::OkStatus();
}

}  // namespace likeness::faces
