#include "services/studies/built_in/layer_steps.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "common/data/table.h"
#include "common/errors/phrases.h"
#include "common/jobs/analysis.h"
#include "google/protobuf/text_format.h"
#include "likeness/v1/embedding.pb.h"

namespace likeness::studies {
namespace {

// `index` is -1 unless the field is repeated.
std::string TextOf(const Message& request, const FieldDescriptor& field, int index) {
  const google::protobuf::Reflection& from = *request.GetReflection();
  if (field.type() == FieldDescriptor::TYPE_STRING) {
    return index < 0 ? from.GetString(request, &field)
                     : from.GetRepeatedString(request, &field, index);
  }
  if (field.enum_type()) {
    const int number = index < 0 ? from.GetEnumValue(request, &field)
                                 : from.GetRepeatedEnumValue(request, &field, index);
    const auto* value = field.enum_type()->FindValueByNumber(number);
    return value ? Spelling(*value) : absl::StrCat(number);
  }
  std::string text;
  google::protobuf::TextFormat::PrintFieldValueToString(request, &field, index, &text);
  return text;
}

// A lone layer is the main output, which has its name only at the end of its title.
std::string LayerOf(const v1::Output& features) {
  if (!features.name().empty()) return features.name();
  return std::string(absl::StripPrefix(features.title(), "Features at layer "));
}

// A note that not every layer has says which one it is about.
void AddNotes(std::span<const LayerResult> layers, v1::Result& combined) {
  for (const LayerResult& layer : layers) {
    for (const std::string& note : layer.result.notes()) {
      const bool common = std::ranges::all_of(layers, [&](const LayerResult& other) {
        return std::ranges::count(other.result.notes(), note) > 0;
      });
      if (!common) {
        combined.add_notes(absl::StrCat(layer.layer, ": ", note));
      } else if (std::ranges::count(combined.notes(), note) == 0) {
        combined.add_notes(note);
      }
    }
  }
}

}  // namespace

absl::Status CopyOptions(const Message& request, Message& step) {
  std::vector<const FieldDescriptor*> fields;
  request.GetReflection()->ListFields(request, &fields);
  for (const FieldDescriptor* field : fields) {
    const FieldDescriptor* same = step.GetDescriptor()->FindFieldByName(field->name());
    if (!same || IsInput(*field) || field->name() == "name" || field->name() == "request_id" ||
        field->name() == "timeout") {
      continue;
    }
    const bool many = field->is_repeated();
    for (int i = 0; i < (many ? request.GetReflection()->FieldSize(request, field) : 1); ++i) {
      RETURN_IF_ERROR(
          AtField(field->name(), SetFromText(step, *same, TextOf(request, *field, many ? i : -1))));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckDistance(v1::Distance distance) {
  constexpr v1::Distance kDistances[] = {v1::DISTANCE_COSINE, v1::DISTANCE_CORRELATION,
                                         v1::DISTANCE_EUCLIDEAN, v1::DISTANCE_SQEUCLIDEAN};
  if (std::ranges::count(kDistances, distance) > 0) return absl::OkStatus();
  return AtField("distance", BadInput("A network's features have no noise to model. Choose the "
                                      "cosine, correlation, euclidean or sqeuclidean distance."));
}

absl::StatusOr<v1::Result> RunStep(const Message& step, std::string_view name, Context& context) {
  ASSIGN_OR_RETURN(const std::string operation, context.subjobs().Start(step));
  return context.subjobs().Wait(operation, name);
}

absl::StatusOr<std::vector<LayerResult>> RunOnLayers(const Message& request,
                                                     const v1::Input& stimuli,
                                                     const v1::Input& model, const Message& step,
                                                     v1::Input& features, int at_once,
                                                     Context& context, v1::Result& combined) {
  v1::EmbedRequest embed;
  RETURN_IF_ERROR(CopyOptions(request, embed));
  *embed.mutable_stimuli() = stimuli;
  *embed.mutable_model() = model;
  if (embed.layers().empty()) embed.add_layers("all");
  ASSIGN_OR_RETURN(const v1::Result embedded, RunStep(embed, "embed", context));
  combined.set_methods(embedded.methods());
  *combined.mutable_notes() = embedded.notes();

  std::vector<LayerResult> layers;
  std::vector<std::string> digests, operations;
  for (const v1::Output& output : embedded.outputs()) {
    if (!output.data().has_array()) continue;
    layers.push_back({LayerOf(output)});
    digests.push_back(output.digest());
  }
  const std::string& command = RuleOf(MethodTaking(*step.GetDescriptor())).command();
  // The rows are the images. A note or an error that is one layer's own gets its name in front.
  features.set_label(stimuli.label());
  for (size_t i = 0; i < layers.size(); ++i) {
    for (size_t next = operations.size(); next < layers.size() && next - i < at_once; ++next) {
      features.set_digest(digests[next]);
      ASSIGN_OR_RETURN(operations.emplace_back(), context.subjobs().Start(step));
    }
    auto result = context.subjobs().Wait(operations[i], command + " " + layers[i].layer);
    if (absl::IsInvalidArgument(result.status())) {
      return Within("At layer " + layers[i].layer, result.status());
    }
    ASSIGN_OR_RETURN(layers[i].result, std::move(result));
  }
  AddNotes(layers, combined);
  return layers;
}

void AddComponents(std::span<const LayerResult> layers, v1::Result& combined) {
  const auto& outputs = layers[0].result.outputs();
  const int place = std::ranges::find(outputs, "components", &v1::Output::name) - outputs.begin();
  if (place == outputs.size()) return;
  v1::Output& output = *combined.add_outputs();
  output.set_name(outputs[place].name());
  output.set_title(outputs[place].title());
  *output.mutable_figure() = outputs[place].figure();
  Columns& columns = *output.mutable_data()->mutable_table()->mutable_columns();
  columns.Add()->set_name("layer");
  columns[0].set_description("The network's layer");
  for (const LayerResult& layer : layers) {
    const v1::Table& table = layer.result.outputs(place).data().table();
    for (int row = 0; row < RowCount(table); ++row) columns[0].add_texts(layer.layer);
    for (int i = 0; i < table.columns_size(); ++i) {
      if (i + 1 == columns.size()) columns.Add();
      columns[i + 1].MergeFrom(table.columns(i));
    }
  }
  const auto [fewest, most] = std::ranges::minmax(FindColumn(columns, "n_components")->numbers());
  absl::StrAppend(combined.mutable_methods(), " The PCA kept ",
                  fewest < most ? absl::StrCat(fewest, " to ") : "", Counted(most, "component"),
                  ".");
}

}  // namespace likeness::studies
