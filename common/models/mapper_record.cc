#include "common/models/mapper_record.h"

#include <string>

#include "common/api/commands.h"
#include "common/data/chunks.h"
#include "common/errors/wording.h"
#include "common/models/families.h"
#include "google/protobuf/util/json_util.h"

namespace likeness {
namespace {

constexpr int kFormat = 1;
constexpr int kMostUnits = 1 << 24;

bool IsSound(const v1::MapperRecord& record) {
  const auto within = [](int size, int least) { return size >= least && size <= kMostUnits; };
  v1::FitMapperRequest options = record.options();
  options.mutable_features();
  options.mutable_latents();
  const size_t stated = options.ByteSizeLong();
  // No default may be left to fill in.
  return ApplyFieldRules(options).ok() && options.ByteSizeLong() == stated &&
         options.has_decay_step() && options.has_jitter() && options.has_check_every() &&
         within(record.feature_units(), 1) && within(record.rows(), 0) &&
         within(record.latent_units(), 2) && within(record.ridge_components(), 1) &&
         options.has_directions() && options.directions() <= record.latent_units() &&
         options.components() <= record.ridge_components() && record.step() >= 0 &&
         record.step() <= options.steps();
}

absl::StatusOr<v1::MapperRecord> Read(const v1::Model& model, Context& context) {
  const v1::File* file = ConfigurationOf(model);
  const absl::StatusOr<NetworkType> type = TypeOfModel(model, context.chunks());
  if (!type.ok() || type->name != kMapperArchitecture) {
    return BadInput("It is not a face mapper. Give one that `likeness faces train` made.");
  }
  if (file == nullptr) {
    return BadInput(
        "It has no config.json. Give the whole folder that the mapper was exported to.");
  }
  v1::MapperRecord record;
  if (TotalBytes(file->chunks()) <= kMostDescriptionBytes) {
    ASSIGN_OR_RETURN(const std::string text, ReadFile(*file, context));
    if (!google::protobuf::util::JsonStringToMessage(text, &record, {.ignore_unknown_fields = true})
             .ok()) {
      record.Clear();
    }
  }
  if (record.format() > kFormat) {
    return BadInput("It was made by a later version of Likeness. Upgrade, or train it again.");
  }
  if (record.format() != kFormat || !IsSound(record)) {
    return BadInput("Its config.json is not as Likeness wrote it. Export the mapper again.");
  }
  return record;
}

}  // namespace

absl::StatusOr<v1::File> WriteMapperRecord(v1::MapperRecord record, Context& context) {
  record.set_architecture(kMapperArchitecture);
  record.set_format(kFormat);
  std::string text;
  RETURN_IF_ERROR(google::protobuf::util::MessageToJsonString(
      record, &text, {.add_whitespace = true, .preserve_proto_field_names = true}));
  if (std::ssize(text) > kMostDescriptionBytes) {
    return BadInput("A mapper records its faces' ids, and these take more than ",
                    HumanBytes(kMostDescriptionBytes), ". Use fewer faces, or shorter ids.");
  }
  return WriteFile("config.json", text, context);
}

absl::StatusOr<v1::MapperRecord> ReadMapperRecord(const v1::Input& mapper, Context& context) {
  absl::StatusOr<v1::MapperRecord> record = Read(mapper.value().model(), context);
  RETURN_IF_ERROR(Within("Model " + Quoted(mapper.label()), record.status()));
  return record;
}

}  // namespace likeness
