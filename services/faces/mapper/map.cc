#include <ATen/ops/linspace.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "common/data/array.h"
#include "common/data/columns.h"
#include "common/data/id_stream.h"
#include "common/data/label_at.h"
#include "common/data/names.h"
#include "common/data/natural_order.h"
#include "common/errors/option.h"
#include "common/errors/wording.h"
#include "common/jobs/rehearsal.h"
#include "common/models/mapper_record.h"
#include "common/ops/ops.h"
#include "services/faces/mapper/inputs.h"
#include "services/faces/mapper/jobs.h"
#include "services/faces/mapper/mapper.h"
#include "services/faces/mapper/origins.h"
#include "services/faces/mapper/overlap.h"

namespace likeness::faces {
namespace {

constexpr int kUsualFrames = 9;
constexpr double kTargetBytes = 160;  // With its places, and the room that lists leave to grow.

// A latent to give: the mean of those of some stimuli.
struct Target {
  std::string label;
  std::vector<int> places;
};

absl::StatusOr<std::vector<Target>> AllTargets(const v1::MapFeaturesRequest& request) {
  const v1::Dimension& stimuli = StimuliIn(request.features());
  std::vector<int> places(stimuli.size());
  std::iota(places.begin(), places.end(), 0);
  std::vector<Target> targets;
  if (request.group_by().empty()) {
    for (const int place : places) targets.push_back({LabelAt(stimuli, place), {place}});
    return targets;
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> labels,
                   AttributeAt(request.features(), request.group_by(), places, "group_by"));
  std::map<std::string, std::vector<int>, decltype(&NaturalLess)> groups(NaturalLess);
  for (const int place : places) groups[StimulusId(labels[place])].push_back(place);
  for (auto& [label, members] : groups) targets.push_back({label, std::move(members)});
  return targets;
}

absl::StatusOr<Target> EndOfMorph(std::span<const Target> targets, const std::string& label,
                                  const v1::MapFeaturesRequest& request, std::string_view field) {
  const auto found = std::ranges::find(targets, label, &Target::label);
  if (found != targets.end()) return *found;
  std::vector<std::string> labels;
  for (const Target& target : targets) labels.push_back(target.label);
  return AtField(
      field, BadInput(Quoted(request.features().label()), " has no ",
                      request.group_by().empty() ? "id" : request.group_by(), " ", Quoted(label),
                      ". It has ", QuotedList(labels), ".", DidYouMean(label, labels)));
}

// For a morph, its two ends.
absl::StatusOr<std::vector<Target>> TargetsOf(const v1::MapFeaturesRequest& request) {
  if (request.morph_from().empty() != request.morph_to().empty() ||
      (request.has_frames() && request.morph_from().empty())) {
    return BadInput("A morph needs both ", Option("morph_from"), " and ", Option("morph_to"), ".");
  }
  ASSIGN_OR_RETURN(std::vector<Target> all, AllTargets(request));
  if (request.morph_from().empty()) return all;
  ASSIGN_OR_RETURN(const Target from, EndOfMorph(all, request.morph_from(), request, "morph_from"));
  ASSIGN_OR_RETURN(const Target to, EndOfMorph(all, request.morph_to(), request, "morph_to"));
  if (from.label == to.label) {
    return AtField("morph_to", BadInput("A morph's two ends must differ."));
  }
  return std::vector{from, to};
}

// A target's z goes by its label, so it is the same whatever else is mapped. Its stimuli share it,
// or their mean would vary less than the temperature says.
absl::StatusOr<at::Tensor> DrawZ(std::span<const Target> targets, const at::Tensor& target_of_face,
                                 const v1::MapFeaturesRequest& request, at::IntArrayRef shape,
                                 Context& context) {
  const at::Tensor z = at::zeros({std::ssize(targets), shape[0], shape[1]});
  if (request.temperature() > 0) {
    RETURN_IF_ERROR(context.ParallelFor(std::ssize(targets), [&](int64_t index, int) {
      RandomStream random =
          StreamOfId(request.seed(), RandomPurpose::kFlowSamples, targets[index].label);
      for (float& value : std::span(z[index].data_ptr<float>(), z.stride(0))) {
        value = request.temperature() * random.Normal();
      }
      return absl::OkStatus();
    }));
  }
  return z.index_select(0, target_of_face);
}

// The groups, with the attributes on which each one's stimuli agree.
v1::Dimension GroupDimension(const v1::Dimension& stimuli, std::span<const Target> groups) {
  v1::Dimension dimension = MakeDimension(kStimulusDimension, std::ssize(groups));
  std::vector<int> firsts;
  v1::Column counts;
  counts.set_name("averaged");
  counts.set_description("How many stimuli's latents were averaged.");
  for (const Target& group : groups) {
    dimension.add_labels(group.label);
    firsts.push_back(group.places[0]);
    counts.add_numbers(group.places.size());
  }
  Columns shared;
  for (const v1::Column& column : stimuli.attributes()) {
    const auto agrees = [&](const Target& group) {
      return std::ranges::all_of(group.places, [&](int place) {
        return CellText(column, place) == CellText(column, group.places[0]);
      });
    };
    if (column.name() != counts.name() && std::ranges::all_of(groups, agrees)) {
      *shared.Add() = column;
    }
  }
  *dimension.mutable_attributes() = SelectRows(shared, firsts);
  *dimension.add_attributes() = counts;
  return dimension;
}

// Replaces the two ends by the frames.
v1::Dimension Morph(int frames, at::Tensor& latents) {
  v1::Dimension dimension = MakeDimension(kStimulusDimension, frames);
  v1::Column& shares = *dimension.add_attributes();
  shares.set_name("morph");
  shares.set_description("The share of the way from the morph's start to its end.");
  for (int frame = 0; frame < frames; ++frame) {
    dimension.add_labels(absl::StrCat("frame", frame + 1));
    shares.add_numbers(frame / (frames - 1.0));
  }
  latents = latents[0].lerp(latents[1], at::linspace(0, 1, frames).view({-1, 1, 1}));
  return dimension;
}

std::string Methods(const v1::MapFeaturesRequest& request, const v1::MapperRecord& record,
                    int frames) {
  return absl::StrCat(
      "Features of ", NameOrigin(record.features()),
      " were mapped to latents by conditional RealNVP flows, at ",
      request.temperature() > 0
          ? absl::StrCat("a normal z of standard deviation ", FormatNumber(request.temperature()),
                         " (seed ", request.seed(), ")")
          : "z = 0",
      request.group_by().empty() ? "" : ", and averaged for each " + Quoted(request.group_by()),
      frames == 0
          ? ""
          : absl::StrCat(". The morph takes ", frames, " evenly spaced latents on the line from ",
                         Quoted(request.morph_from()), " to ", Quoted(request.morph_to())),
      ".");
}

}  // namespace

absl::StatusOr<v1::Result> MapFeatures(const v1::MapFeaturesRequest& request, Context& context) {
  KeepWorkOnThisThread();
  v1::Result result;
  const v1::Input& input = request.features();
  ASSIGN_OR_RETURN(const v1::MapperRecord record, ReadMapperRecord(request.mapper(), context));
  RETURN_IF_ERROR(CheckFeaturesFor(record, input,
                                   {request.features_model(), request.features_layer()}, result));
  RETURN_IF_ERROR(
      context.RequireMemory(StimuliIn(input).size() * kTargetBytes, "Listing these features"));
  ASSIGN_OR_RETURN(const std::vector<Target> targets, TargetsOf(request));
  std::vector<int> places;
  std::vector<int64_t> owners;
  for (const Target& target : targets) {
    places.insert(places.end(), target.places.begin(), target.places.end());
    owners.resize(places.size(), &target - targets.data());
  }
  RETURN_IF_ERROR(
      NoteOverlap(record, input, places, request.identity_column(), request.group_by(), result));
  const int frames = request.morph_from().empty() ? 0
                     : request.has_frames()       ? request.frames()
                                                  : kUsualFrames;
  RETURN_IF_ERROR(context.RequireMemory(BytesToApply(record, places.size() + frames),
                                        "Mapping these features"));

  const at::Tensor target_of_face = at::tensor(owners);
  const auto decode = [&]() -> absl::StatusOr<at::Tensor> {
    if (const Rehearsal* rehearsal = Rehearsal::Of(context); rehearsal && rehearsal->stands_in()) {
      return at::zeros({std::ssize(places), std::max(record.rows(), 1), record.latent_units()});
    }
    context.BeginStage("Mapping the features", 0);
    ASSIGN_OR_RETURN(const Mapper mapper, LoadMapper(request.mapper(), record, context));
    ASSIGN_OR_RETURN(const at::Tensor features, ReadStimuli(input, places, context));
    ASSIGN_OR_RETURN(const int64_t strangers, CountStrangers(mapper.space, features, context));
    NoteStrangers(strangers, result);
    ASSIGN_OR_RETURN(const Conditions conditions, mapper.Condition(features, context));
    ASSIGN_OR_RETURN(const at::Tensor z, DrawZ(targets, target_of_face, request,
                                               mapper.gaussians.mean.sizes(), context));
    return mapper.Decode(z, conditions, context);
  };
  ASSIGN_OR_RETURN(at::Tensor latents, decode());

  v1::Dimension stimuli = StimuliIn(input);
  stimuli.set_name(kStimulusDimension);
  if (!request.group_by().empty()) {
    latents = latents.new_zeros({std::ssize(targets), latents.size(1), latents.size(2)})
                  .index_add_(0, target_of_face, latents)
                  .div_(target_of_face.bincount().view({-1, 1, 1}));
    stimuli = GroupDimension(stimuli, targets);
  }
  if (frames > 0) stimuli = Morph(frames, latents);
  v1::Output& output = *result.add_outputs();
  output.set_title("Latents");
  ASSIGN_OR_RETURN(*output.mutable_data()->mutable_array(),
                   WriteLatentArray(latents, stimuli, record, record.generator(), context));
  result.set_methods(Methods(request, record, frames));
  if (record.has_informative() && !record.informative()) {
    result.add_notes(
        "In the mapper's training, the features told nothing detectable about held-out latents, so "
        "these faces need not resemble their originals.");
  }
  if (!record.finished()) {
    result.add_notes(absl::StrCat("The mapper's training stopped at step ", record.step(), " of ",
                                  record.options().steps(), "."));
  }
  return result;
}

}  // namespace likeness::faces
