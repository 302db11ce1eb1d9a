#include <algorithm>
#include <limits>
#include <set>

#include "common/data/array.h"
#include "common/errors/option.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "common/models/mapper_record.h"
#include "common/models/origin.h"
#include "common/rdm_options/checks.h"
#include "services/studies/built_in/check_report.h"
#include "services/studies/built_in/face_steps.h"
#include "services/studies/built_in/generation.h"
#include "services/studies/built_in/layer_steps.h"
#include "services/studies/built_in/recorded_networks.h"

namespace likeness::studies {
namespace {

using Request = v1::CheckMapperRequest;

constexpr int kUsualSamples = 100;

bool Aligns(const v1::EmbedRequest& network) {
  return network.align() != v1::ALIGNMENT_UNSPECIFIED;
}

class Check {
 public:
  Check(const Request& request, Context& context)
      : request_(request), context_(context), steps_(context, result_) {}

  absl::StatusOr<v1::Result> Run() {
    RETURN_IF_ERROR(Prepare());
    if (!request_.has_stimuli()) RETURN_IF_ERROR(SampleOriginals());
    ASSIGN_OR_RETURN(const v1::Output features, EmbedOriginals(networks_[0]));
    v1::MapFeaturesRequest map;
    *map.mutable_mapper() = request_.mapper();
    *map.mutable_features() = InputFrom(features, originals_.label());
    map.set_group_by(request_.group_by());
    ASSIGN_OR_RETURN(const v1::Output latents, steps_.Run(map, "map"));
    ASSIGN_OR_RETURN(generated_,
                     steps_.Synthesise(generator_, InputFrom(latents, "latents"), side_));

    CheckedFaces faces{.ids = ToVector(generated_.data().stimulus_set().ids())};
    faces.seen = Seen(faces.ids);
    for (const v1::EmbedRequest& network : networks_) {
      ASSIGN_OR_RETURN(faces.judgements.emplace_back(), JudgeBy(network, faces.ids));
    }
    ReportCheck(request_, faces, result_);
    RETURN_IF_ERROR(AddImages(faces.judgements[0].retrieval));
    Explain(faces.judgements[0]);
    return std::move(result_);
  }

 private:
  absl::Status Prepare() {
    RETURN_IF_ERROR(request_.has_stimuli()
                        ? RefuseFields(request_, {"samples"}, "is for a check without photos.")
                        : RefuseFields(request_, {"group_by", "no_face", "several_faces"},
                                       "is for a check with photos."));
    if (!request_.has_judge()) {
      RETURN_IF_ERROR(RefuseFields(request_, {"judge_layer", "judge_align"}, "needs a judge."));
    }
    RETURN_IF_ERROR(CheckDistance(request_.distance()));
    ASSIGN_OR_RETURN(record_, ReadMapperRecord(request_.mapper(), context_));
    if (request_.has_stimuli()) RETURN_IF_ERROR(TakePhotos());
    ASSIGN_OR_RETURN(generator_, RecordedGenerator(record_, request_.generator(), context_));
    ASSIGN_OR_RETURN(networks_.emplace_back(),
                     RecordedEmbedding(record_, request_.model(), request_.layer(), context_));
    if (request_.has_judge()) {
      v1::EmbedRequest& judge = networks_.emplace_back();
      *judge.mutable_model() = request_.judge();
      if (!request_.judge_layer().empty()) judge.add_layers(request_.judge_layer());
      judge.set_align(request_.judge_align());
    }
    if (std::ranges::none_of(networks_, Aligns)) {
      RETURN_IF_ERROR(RefuseFields(request_, {"no_face", "several_faces"},
                                   "has no effect, since no photos are aligned."));
    }
    for (const v1::EmbedRequest& network : networks_) {
      ASSIGN_OR_RETURN(const int side, steps_.SideFor(network));
      side_ = std::max(side_, side);
    }
    return absl::OkStatus();
  }

  absl::Status TakePhotos() {
    originals_ = request_.stimuli();
    const v1::StimulusSet& set = originals_.value().stimulus_set();
    if (!request_.group_by().empty()) {
      ASSIGN_OR_RETURN(groups_,
                       AttributeNamed(request_.stimuli().value().stimulus_set().attributes(),
                                      request_.group_by(), originals_.label(), "group_by"));
    }
    std::set<std::string> distinct;
    for (int i = 0; i < set.ids_size(); ++i) distinct.insert(IdOfFace(set, groups_, i));
    const double most = RuleOf(*request_.GetDescriptor()->FindFieldByName("samples")).max();
    if (distinct.size() >= 2 && distinct.size() <= most) return absl::OkStatus();
    return AtField("stimuli", BadInput("A check takes from 2 to ", most, " ",
                                       groups_ ? "identities" : "photos", ", and ",
                                       Quoted(originals_.label()), " has ", distinct.size(), "."));
  }

  // From a seed that training does not take, and that nobody would type for `faces sample`.
  absl::Status SampleOriginals() {
    const int count = request_.has_samples() ? request_.samples() : kUsualSamples;
    v1::Dimension faces = MakeDimension(kStimulusDimension, count);
    for (int i = 1; i <= count; ++i) faces.add_labels(absl::StrCat("unseen", i));
    const int64_t seed = std::numeric_limits<int64_t>::min() + request_.seed();
    ASSIGN_OR_RETURN(const v1::Input latents, steps_.SampleAs(generator_, faces, seed));
    ASSIGN_OR_RETURN(const v1::Output drawn, steps_.Synthesise(generator_, latents, side_));
    *originals_.mutable_value() = drawn.data();
    originals_.set_label("originals");
    return absl::OkStatus();
  }

  absl::StatusOr<v1::Output> EmbedOriginals(v1::EmbedRequest network) {
    if (Aligns(network)) {
      network.set_no_face(request_.no_face());
      network.set_several_faces(request_.several_faces());
    }
    return request_.has_stimuli() ? steps_.Embed(network, originals_)
                                  : steps_.EmbedSynthetic(network, originals_);
  }

  // For each generated face: whether any of its photos, or their identity, was in the training.
  std::vector<bool> Seen(std::span<const std::string> ids) const {
    std::set<std::string> faces(record_.training_ids().begin(), record_.training_ids().end());
    faces.insert(record_.held_out_ids().begin(), record_.held_out_ids().end());
    std::set<std::string> people(record_.training_identities().begin(),
                                 record_.training_identities().end());
    people.insert(record_.held_out_identities().begin(), record_.held_out_identities().end());
    const v1::StimulusSet& set = originals_.value().stimulus_set();
    const v1::Column* own =
        AttributeNamed(set.attributes(), record_.options().identity_column(), "", "")
            .value_or(nullptr);
    std::set<std::string> met;
    for (int i = 0; i < set.ids_size(); ++i) {
      const auto is_known = [&](const v1::Column* column) {
        return column != nullptr && people.contains(CellText(*column, i));
      };
      if (faces.contains(set.ids(i)) || is_known(own) || is_known(groups_)) {
        met.insert(IdOfFace(set, groups_, i));
      }
    }
    std::vector<bool> seen;
    for (const std::string& id : ids) seen.push_back(met.contains(id));
    return seen;
  }

  absl::StatusOr<Judgement> JudgeBy(v1::EmbedRequest network, std::span<const std::string> ids) {
    ASSIGN_OR_RETURN(const v1::Output generated,
                     steps_.EmbedSynthetic(network, InputFrom(generated_, "generated")));
    // The pixel model then sees the originals at the size of the generated images.
    RETURN_IF_ERROR(SetRecordedOptions(OriginOf(generated.data().array()), network));
    ASSIGN_OR_RETURN(const v1::Output originals, EmbedOriginals(network));
    return Judge(request_, generated, originals, ids, context_);
  }

  absl::Status AddImages(const Retrieval& retrieval) {
    v1::Output& generated = *result_.add_outputs();
    generated.set_name("generated");
    generated.set_title("Original and generated images");
    *generated.mutable_data() = generated_.data();
    v1::StimulusSet& set = *generated.mutable_data()->mutable_stimulus_set();
    constexpr std::string_view kRemark = "retrieval";
    Columns& attributes = *set.mutable_attributes();
    attributes.erase(std::ranges::remove(attributes, kRemark, &v1::Column::name).begin(),
                     attributes.end());
    v1::Column& remarks = *attributes.Add();
    remarks.set_name(kRemark);
    for (const int rank : retrieval.ranks) remarks.add_texts(absl::StrCat("rank ", rank));
    v1::Output& originals = *result_.add_outputs();
    originals.set_name("originals");
    originals.set_title("Originals");
    ASSIGN_OR_RETURN(*originals.mutable_data()->mutable_stimulus_set(),
                     OriginalsOf(set, originals_, request_.group_by()));
    v1::ContactSheet& sheet = *generated.mutable_figure()->mutable_contact_sheet();
    sheet.set_row_title("Generated");
    sheet.set_originals_output(originals.name());
    sheet.set_remark_column(kRemark);
    sheet.set_caption(absl::StrCat(
        !request_.has_stimuli() ? "Each synthetic original"
        : groups_               ? "Each identity's first photo"
                                : "Each photo",
        ", above the synthetic image that was generated from features alone, and the original's "
        "rank among all the originals."));
    return steps_.AddSheet(generated);
  }

  void Explain(const Judgement& judgement) {
    steps_.Say(
        absl::StrCat("The generated images were embedded as the originals were, and each ranked ",
                     groups_ ? "the mean features of every identity's photos" : "all the originals",
                     " by the ", Spelling(request_.distance()),
                     " distance, with ties counted against its own. Retrieval was tested by ",
                     Counted(request_.permutations(), "permutation"),
                     " of the originals' labels (one-tailed, seed ", request_.seed(), ")."));
    steps_.Say(judgement.agreement.methods());
    steps_.Note(
        "Retrieval shows what the network can read in the images, and not that they look "
        "like faces or like these people. Look at them.");
    if (!request_.has_stimuli()) {
      steps_.Note(
          "The originals were the generator's own images. Photos are harder: check on "
          "photos before you generate from them.");
    } else if (groups_ == nullptr) {
      steps_.Note(
          absl::StrCat("The tests take each photo for another person's. If some show the "
                       "same person, p is too small: give ",
                       Option("group_by"), "."));
    }
    if (request_.has_stimuli() && record_.training_ids().empty()) {
      steps_.Note(
          "The mapper's training faces had no ids, so an overlap with them cannot be seen.");
    }
  }

  const Request& request_;
  Context& context_;
  v1::Result result_;
  FaceSteps steps_;
  v1::MapperRecord record_;
  v1::Input generator_;
  std::vector<v1::EmbedRequest> networks_;  // The mapper's, and any judge.
  int side_ = 0;
  v1::Input originals_;
  const v1::Column* groups_ = nullptr;
  v1::Output generated_;
};

}  // namespace

absl::StatusOr<v1::Result> CheckMapper(const Request& request, Context& context) {
  if (!request.has_stimuli()) return Check(request, context).Run();
  Request settled = request;
  ASSIGN_OR_RETURN(*settled.mutable_group_by(),
                   IdentityColumn(request.stimuli().value().stimulus_set().attributes(),
                                  request.group_by(), request.stimuli().label(), "group_by"));
  ASSIGN_OR_RETURN(v1::Result result, Check(settled, context).Run());
  if (request.group_by().empty() && !settled.group_by().empty()) {
    result.add_notes(TakenForPeople(settled.group_by(), "group_by"));
  }
  return result;
}

}  // namespace likeness::studies
