// What the built-in studies of face generation share.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "common/api/commands.h"
#include "common/compute/context.h"
#include "likeness/v1/embedding.pb.h"
#include "likeness/v1/result.pb.h"

namespace likeness::studies {

// Refuses the first of these fields that is set. `reason` follows its name.
absl::Status RefuseFields(const Message& request, std::initializer_list<std::string_view> fields,
                          std::string_view reason);

// Checks a step's options before the steps that make its inputs have run.
absl::Status CheckOptions(const Message& step);

// Null if there is none.
const v1::Output* FindOutput(const v1::Result& result, std::string_view name);
v1::Input InputFrom(const v1::Output& output, std::string_view label);

// Runs a study's steps, and gathers their methods and notes in its result.
class FaceSteps {
 public:
  FaceSteps(Context& context, v1::Result& result) : context_(context), result_(result) {}

  // Gives the step's main output.
  absl::StatusOr<v1::Output> Run(const Message& step, std::string_view name);
  void Gather(const v1::Result& step);
  void Say(std::string_view sentence);
  void Note(const std::string& note);

  absl::StatusOr<v1::Output> Sample(const v1::Input& generator, int count, int64_t seed);
  // The latents take the ids and attributes of `faces`.
  absl::StatusOr<v1::Input> SampleAs(const v1::Input& generator, const v1::Dimension& faces,
                                     int64_t seed);
  // The images are no larger than `side`.
  absl::StatusOr<v1::Output> Synthesise(const v1::Input& generator, const v1::Input& latents,
                                        int side);
  absl::StatusOr<v1::Output> Embed(v1::EmbedRequest embed, const v1::Input& stimuli);
  // A detector that misses a synthetic face neither ends the study nor drops the image.
  absl::StatusOr<v1::Output> EmbedSynthetic(v1::EmbedRequest embed, const v1::Input& stimuli);

  // The side beyond which an image shows this network nothing more.
  absl::StatusOr<int> SideFor(const v1::EmbedRequest& embed);

  // Adds the contact sheet of one of the result's outputs as a file, for those who have no report.
  absl::Status AddSheet(const v1::Output& images);

 private:
  Context& context_;
  v1::Result& result_;
};

// That of the face which is generated from this photo, or from its group if `groups` is not null.
std::string IdOfFace(const v1::StimulusSet& photos, const v1::Column* groups, int photo);

// Of each stimulus of `made`, the first image of `photos` that has its id or, with `group_by`, that
// value of this attribute.
absl::StatusOr<v1::StimulusSet> OriginalsOf(const v1::StimulusSet& made, const v1::Input& photos,
                                            std::string_view group_by);

}  // namespace likeness::studies
