#include "services/studies/built_in/layer_rdms.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "common/data/array.h"
#include "common/rdm_options/checks.h"
#include "common/rdm_options/repetition.h"
#include "likeness/v1/operations.pb.h"
#include "services/studies/built_in/layer_steps.h"

namespace likeness::studies {
namespace {

// The features will have the stimuli's attributes, and any of the table.
absl::Status CheckGroupBy(std::string_view group_by, const v1::Input& stimuli,
                          const v1::Table& table) {
  if (group_by.empty() || absl::EqualsIgnoreCase(group_by, kStimulusDimension)) {
    return absl::OkStatus();
  }
  Columns attributes = stimuli.value().stimulus_set().attributes();
  attributes.MergeFrom(table.columns());
  return AttributeNamed(attributes, group_by, stimuli.label(), "group_by").status();
}

// Makes [setting, layer, pair] of one output [setting, pair] of each layer.
absl::StatusOr<v1::Array> Interleaved(std::span<const LayerResult> layers, int output,
                                      Context& context) {
  const v1::Array& first = layers[0].result.outputs(output).data().array();
  const v1::Dimension &settings = first.dimensions(0), &pairs = first.dimensions(1);
  v1::Dimension names = MakeDimension("layer", layers.size());
  for (const LayerResult& layer : layers) names.add_labels(layer.layer);
  RETURN_IF_ERROR(context.RequireMemory(1.0 * pairs.size() * sizeof(double), "One RDM"));
  std::vector<double> rdm(pairs.size());
  ArrayWriter<double> writer(std::vector{settings, names, pairs}, context);
  for (int64_t setting = 0; setting < settings.size(); ++setting) {
    for (const LayerResult& layer : layers) {
      RETURN_IF_ERROR(context.KeepGoing());
      const ArrayReader reader(layer.result.outputs(output).data().array(), context.chunks());
      RETURN_IF_ERROR(reader.Read<double>(setting * pairs.size(), rdm));
      RETURN_IF_ERROR(writer.Append(rdm));
    }
  }
  return writer.Finish();
}

}  // namespace

absl::StatusOr<v1::Result> ComputeLayerRdms(const v1::ComputeLayerRdmsRequest& request, int at_once,
                                            Context& context) {
  RETURN_IF_ERROR(CheckDistance(request.distance()));
  RETURN_IF_ERROR(CheckPca(request.has_pca() ? std::optional(request.pca()) : std::nullopt,
                           request.components(),
                           request.stimuli().value().stimulus_set().ids_size()));
  RETURN_IF_ERROR(CheckGroupBy(request.group_by(), request.stimuli(), {}));
  v1::ComputeRdmRequest rdm;
  RETURN_IF_ERROR(CopyOptions(request, rdm));
  v1::Result result;
  ASSIGN_OR_RETURN(const std::vector<LayerResult> layers,
                   RunOnLayers(request, request.stimuli(), request.model(), rdm,
                               *rdm.mutable_features(), at_once, context, result));
  v1::CombineRequest stack;
  stack.set_operation(v1::RDM_OPERATION_STACK);
  stack.set_dimension("layer");
  for (const LayerResult& layer : layers) {
    v1::Input& input = *stack.add_rdms();
    input.set_label(layer.layer);
    input.set_digest(layer.result.outputs(0).digest());
  }
  ASSIGN_OR_RETURN(const v1::Result stacked, RunStep(stack, "stack", context));

  std::string distances = absl::StrCat(
      "At each layer, the dissimilarity of each pair of stimuli was the ",
      Spelling(request.distance()), " distance between their feature vectors",
      request.group_by().empty() ? "" : ", each the mean of those with one " + request.group_by(),
      ".");
  if (request.has_pca() || request.has_components()) {
    absl::StrAppend(&distances, " ", layers[0].result.outputs(1).figure().listing().caption());
  }
  absl::StrAppend(result.mutable_methods(), " ", distances);
  v1::Output& output = *result.add_outputs();
  output.set_title("Representational dissimilarities at each layer");
  *output.mutable_data() = stacked.outputs(0).data();
  output.mutable_figure()->mutable_heat_maps()->set_caption(distances);
  AddComponents(layers, result);
  return result;
}

absl::StatusOr<v1::Result> ComputeLayerSuppressionRdms(
    const v1::ComputeLayerSuppressionRdmsRequest& request, int at_once, Context& context) {
  RETURN_IF_ERROR(CheckDistance(request.distance()));
  v1::ComputeSuppressionRdmsRequest step;
  RETURN_IF_ERROR(CopyOptions(request, step));
  const v1::StimulusSet& images = request.stimuli().value().stimulus_set();
  RETURN_IF_ERROR(RepetitionOptions::Of(step, images.ids_size()).status());
  if (request.has_attributes()) {
    *step.mutable_attributes() = request.attributes();
  } else {
    RETURN_IF_ERROR(
        CheckForClasses(images.attributes(), request.group_by(), request.stimuli().label()));
  }
  RETURN_IF_ERROR(
      CheckGroupBy(request.group_by(), request.stimuli(), request.attributes().value().table()));
  v1::Result result;
  ASSIGN_OR_RETURN(const std::vector<LayerResult> layers,
                   RunOnLayers(request, request.stimuli(), request.model(), step,
                               *step.mutable_features(), at_once, context, result));
  const auto& outputs = layers[0].result.outputs();
  absl::StrAppend(result.mutable_methods(), " Each layer was analysed by itself. ",
                  outputs[0].figure().heat_maps().caption());
  for (int i = 0; i < outputs.size() && outputs[i].data().has_array(); ++i) {
    v1::Output& output = *result.add_outputs();
    output.set_name(outputs[i].name());
    output.set_title(outputs[i].title() + " at each layer");
    *output.mutable_figure() = outputs[i].figure();
    ASSIGN_OR_RETURN(*output.mutable_data()->mutable_array(), Interleaved(layers, i, context));
  }
  AddComponents(layers, result);
  return result;
}

}  // namespace likeness::studies
