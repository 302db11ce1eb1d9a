#include "services/studies/built_in/recorded_networks.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/data/names.h"
#include "common/errors/option.h"
#include "common/errors/wording.h"
#include "common/jobs/analysis.h"
#include "common/models/by_fingerprint.h"
#include "common/models/origin.h"

namespace likeness::studies {
namespace {

absl::StatusOr<v1::Input> FindRecorded(const v1::Origin& origin, std::string_view field,
                                       Context& context) {
  if (!IsKnown(origin)) {
    const std::string known =
        origin.model().empty() ? "" : ", only the name " + Quoted(origin.model());
    return AtField(field, BadInput("The mapper's training data did not tell the weights of its ",
                                   field, known, ". Give it in ", Option(field), "."));
  }
  v1::Input input;
  for (const std::string& name :
       {absl::StrCat(kByFingerprint, origin.fingerprint()), origin.model()}) {
    const absl::Status found = context.subjobs().Find(name, v1::CONTENT_MODEL);
    if (IsBadInput(found)) continue;
    RETURN_IF_ERROR(found);
    input.set_name(name);
    return input;
  }
  return AtField(field, BadInput("The mapper's ", field, ", ", Quoted(origin.model()),
                                 ", is not in this project. Add it with `likeness models add`, "
                                 "under any name, or give it in ",
                                 Option(field), "."));
}

absl::Status RefuseOther(std::string_view field, const std::string& difference) {
  if (difference.empty()) return absl::OkStatus();
  return AtField(field, BadInput("This mapper cannot take what comes from ", difference,
                                 ". Leave out ", Option(field), ", or train another mapper."));
}

}  // namespace

absl::Status SetRecordedOptions(const v1::Origin& origin, v1::EmbedRequest& embed) {
  for (const std::string& option : origin.options()) {
    const std::pair<std::string, std::string> setting =
        absl::StrSplit(option, absl::MaxSplits('=', 1));
    if (!IsOneOf(setting.first, "untrained seed background align face_size margin size")) {
      return AtField("stimuli", BadInput("The mapper's features came from ", DescribeOrigin(origin),
                                         ", which no image can give."));
    }
    // The pixel model kept images of that shape as they were.
    if (setting.first == "size" && absl::StrContains(setting.second, 'x')) continue;
    RETURN_IF_ERROR(
        Within("The mapper's record",
               SetFromText(embed, *embed.GetDescriptor()->FindFieldByName(setting.first),
                           setting.second)));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::EmbedRequest> RecordedEmbedding(const v1::MapperRecord& record,
                                                   const v1::Input& given, std::string_view layer,
                                                   Context& context) {
  const v1::Origin& origin = record.features();
  v1::EmbedRequest embed;
  RETURN_IF_ERROR(SetRecordedOptions(origin, embed));
  if (!layer.empty()) {
    v1::Origin asked = origin;
    asked.set_layer(layer);
    RETURN_IF_ERROR(RefuseOther("layer", OriginDifference(origin, asked)));
    embed.add_layers(layer);
  } else if (!origin.layer().empty()) {
    embed.add_layers(origin.layer());
  }
  if (!given.has_value()) {
    ASSIGN_OR_RETURN(*embed.mutable_model(), FindRecorded(origin, "model", context));
    return embed;
  }
  const auto seed = embed.untrained() ? std::optional(embed.seed()) : std::nullopt;
  RETURN_IF_ERROR(RefuseOther("model", NetworkDifference(origin, MakeOrigin(given, "", seed))));
  *embed.mutable_model() = given;
  return embed;
}

absl::StatusOr<v1::Input> RecordedGenerator(const v1::MapperRecord& record, const v1::Input& given,
                                            Context& context) {
  if (!given.has_value()) return FindRecorded(record.generator(), "generator", context);
  const std::string difference = NetworkDifference(record.generator(), MakeOrigin(given, ""));
  if (difference.empty()) return given;
  return AtField("generator", BadInput("The faces would come from ", difference,
                                       ", whose latents the mapper gives. Leave out ",
                                       Option("generator"), "."));
}

}  // namespace likeness::studies
