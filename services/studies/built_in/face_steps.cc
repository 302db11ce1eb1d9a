#include "services/studies/built_in/face_steps.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/match.h"
#include "common/data/chunks.h"
#include "common/data/names.h"
#include "common/errors/wording.h"
#include "common/jobs/rehearsal.h"
#include "common/models/awaited_weights.h"
#include "common/rdm_options/checks.h"
#include "likeness/v1/models.pb.h"
#include "likeness/v1/synthesis.pb.h"
#include "services/studies/built_in/layer_steps.h"
#include "services/studies/figures/contact_sheet.h"
#include "services/studies/figures/svg.h"
#include "services/studies/report/shrunk.h"

namespace likeness::studies {

absl::Status RefuseFields(const Message& request, std::initializer_list<std::string_view> fields,
                          std::string_view reason) {
  const google::protobuf::Reflection& reflection = *request.GetReflection();
  for (const std::string_view name : fields) {
    const FieldDescriptor* field = request.GetDescriptor()->FindFieldByName(name);
    if (field->is_repeated() ? reflection.FieldSize(request, field) > 0
                             : reflection.HasField(request, field)) {
      return AtField(name, BadInput(name, " ", reason));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckOptions(const Message& step) {
  const std::unique_ptr<Message> complete(step.New());
  complete->CopyFrom(step);
  for (int i = 0; i < step.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = step.GetDescriptor()->field(i);
    if (IsInput(*field) && RuleOf(*field).required()) {
      complete->GetReflection()->MutableMessage(complete.get(), field);
    }
  }
  return ApplyFieldRules(*complete);
}

const v1::Output* FindOutput(const v1::Result& result, std::string_view name) {
  const auto found = std::ranges::find(result.outputs(), name, &v1::Output::name);
  return found == result.outputs().end() ? nullptr : &*found;
}

v1::Input InputFrom(const v1::Output& output, std::string_view label) {
  v1::Input input;
  input.set_digest(output.digest());
  input.set_label(label);
  return input;
}

absl::StatusOr<v1::Output> FaceSteps::Run(const Message& step, std::string_view name) {
  ASSIGN_OR_RETURN(v1::Result done, RunStep(step, name, context_));
  Gather(done);
  return std::move(*done.mutable_outputs(0));
}

void FaceSteps::Gather(const v1::Result& step) {
  Say(step.methods());
  for (const std::string& note : step.notes()) Note(note);
}

void FaceSteps::Say(std::string_view sentence) {
  if (absl::StrContains(result_.methods(), sentence)) return;
  absl::StrAppend(result_.mutable_methods(), result_.methods().empty() ? "" : " ", sentence);
}

void FaceSteps::Note(const std::string& note) {
  if (std::ranges::count(result_.notes(), note) == 0) result_.add_notes(note);
}

absl::StatusOr<v1::Output> FaceSteps::Sample(const v1::Input& generator, int count, int64_t seed) {
  v1::SampleLatentsRequest sample;
  *sample.mutable_generator() = generator;
  sample.set_samples(count);
  sample.set_seed(seed);
  return Run(sample, "sample");
}

absl::StatusOr<v1::Input> FaceSteps::SampleAs(const v1::Input& generator,
                                              const v1::Dimension& faces, int64_t seed) {
  ASSIGN_OR_RETURN(const v1::Output sampled, Sample(generator, faces.size(), seed));
  v1::Input latents;
  *latents.mutable_value() = sampled.data();
  *latents.mutable_value()->mutable_array()->mutable_dimensions(0) = faces;
  return latents;
}

absl::StatusOr<v1::Output> FaceSteps::Synthesise(const v1::Input& generator,
                                                 const v1::Input& latents, int side) {
  v1::SynthesiseFacesRequest synthesise;
  *synthesise.mutable_generator() = generator;
  *synthesise.mutable_latents() = latents;
  const v1::FieldRule& rule = RuleOf(*synthesise.GetDescriptor()->FindFieldByName("size"));
  synthesise.set_size(std::clamp<int>(side, rule.min(), rule.max()));
  ASSIGN_OR_RETURN(v1::Result drawn, RunStep(synthesise, "synthesise", context_));
  Say(drawn.methods());  // Its notes are on a size that the user did not ask for.
  return std::move(*drawn.mutable_outputs(0));
}

absl::StatusOr<v1::Output> FaceSteps::Embed(v1::EmbedRequest embed, const v1::Input& stimuli) {
  *embed.mutable_stimuli() = stimuli;
  return Run(embed, "embed");
}

absl::StatusOr<v1::Output> FaceSteps::EmbedSynthetic(v1::EmbedRequest embed,
                                                     const v1::Input& stimuli) {
  if (embed.align() != v1::ALIGNMENT_UNSPECIFIED) embed.set_no_face(v1::NO_FACE_WHOLE_IMAGE);
  return Embed(std::move(embed), stimuli);
}

absl::StatusOr<int> FaceSteps::SideFor(const v1::EmbedRequest& embed) {
  v1::ListLayersRequest list;
  *list.mutable_model() = embed.model();
  ASSIGN_OR_RETURN(const v1::Result layers, RunStep(list, "layers", context_));
  const v1::Table& table = layers.outputs(0).data().table();
  const auto& sides = FindColumn(table.columns(), "image_size")->numbers();
  const auto side = std::ranges::find_if(sides, [](double each) { return !std::isnan(each); });
  if (side == sides.end()) {
    return AtField("model", BadInput(Quoted(embed.model().label()), " takes no images."));
  }
  // A mistyped layer would otherwise show only when all the faces have been drawn.
  const auto names = ToVector(table.columns(0).texts());
  for (const std::string& layer : embed.layers()) {
    // Without the weights, some layers are not listed.
    if (std::ranges::count(names, layer) > 0 || AwaitsWeights(embed.model().value().model()))
      continue;
    return AtField("layer", BadInput(Quoted(embed.model().label()), " has no layer ", Quoted(layer),
                                     ".", DidYouMean(layer, names), " Give one of ",
                                     QuotedList(names, names.size()), "."));
  }
  if (embed.align() == v1::ALIGNMENT_UNSPECIFIED) {
    return embed.has_size() ? embed.size() : static_cast<int>(*side);
  }
  // A face's box is about half as wide as its image.
  v1::EmbedRequest complete = embed;
  complete.mutable_stimuli();
  RETURN_IF_ERROR(ApplyFieldRules(complete));
  return 2 * complete.face_size();
}

absl::Status FaceSteps::AddSheet(const v1::Output& images) {
  const Rehearsal* rehearsal = Rehearsal::Of(context_);
  if (rehearsal != nullptr && rehearsal->stands_in()) return absl::OkStatus();
  const auto shrink = [&](const v1::StimulusSet& set) { return Shrunk(set, context_); };
  ASSIGN_OR_RETURN(const Sheet sheet, ReadSheet(images, result_, shrink));
  v1::Output& output = *result_.add_outputs();
  output.set_name("sheet");
  output.set_title("Contact sheet");
  ASSIGN_OR_RETURN(*output.mutable_data()->mutable_file(),
                   WriteFile("sheet.svg", DrawSheet(sheet, kTwoColumns), context_));
  return absl::OkStatus();
}

std::string IdOfFace(const v1::StimulusSet& photos, const v1::Column* groups, int photo) {
  return groups ? StimulusId(CellText(*groups, photo)) : photos.ids(photo);
}

absl::StatusOr<v1::StimulusSet> OriginalsOf(const v1::StimulusSet& made, const v1::Input& photos,
                                            std::string_view group_by) {
  const v1::StimulusSet& set = photos.value().stimulus_set();
  const v1::Column* groups = nullptr;
  if (!group_by.empty()) {
    ASSIGN_OR_RETURN(groups,
                     AttributeNamed(set.attributes(), group_by, photos.label(), "group_by"));
  }
  std::map<std::string, int> firsts;
  for (int i = 0; i < set.images_size(); ++i) firsts.emplace(IdOfFace(set, groups, i), i);
  v1::StimulusSet originals;
  for (const std::string& id : made.ids()) {
    const auto first = firsts.find(id);
    if (first == firsts.end()) return absl::InternalError(Quoted(id) + " has no original.");
    originals.add_ids(id);
    v1::File& image = *originals.add_images() = set.images(first->second);
    image.set_path(absl::StrCat(id, ".", Extension(image.path())));
  }
  return originals;
}

}  // namespace likeness::studies
