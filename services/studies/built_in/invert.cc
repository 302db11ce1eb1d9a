#include "services/studies/built_in/invert.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/str_format.h"
#include "common/data/array.h"
#include "common/data/columns.h"
#include "common/jobs/rehearsal.h"
#include "likeness/v1/inversion.pb.h"
#include "likeness/v1/synthesis.pb.h"
#include "services/studies/built_in/face_steps.h"
#include "services/studies/built_in/layer_steps.h"

namespace likeness::studies {
namespace {

// The encoder's input, and the largest size at which images are compared.
constexpr int kUsualSide = 256;

absl::Status CheckAlignment(const v1::InvertFacesRequest& request) {
  if (!request.aligned()) return absl::OkStatus();
  return RefuseFields(request,
                      {"landmarks", "no_face", "several_faces", "detector", "min_face_size",
                       "thresholds", "face_size"},
                      "has no effect on images that are aligned already.");
}

absl::StatusOr<v1::Output> Align(const v1::InvertFacesRequest& request, FaceSteps& steps,
                                 Context& context) {
  v1::AlignFacesRequest align;
  align.set_align(v1::ALIGNMENT_FFHQ);
  align.set_face_size(kUsualSide);
  RETURN_IF_ERROR(CopyOptions(request, align));
  *align.mutable_stimuli() = request.stimuli();
  if (request.has_landmarks()) *align.mutable_landmarks() = request.landmarks();
  if (request.has_detector()) *align.mutable_detector() = request.detector();
  absl::StatusOr<v1::Output> aligned = steps.Run(align, "align");
  Rehearsal* const rehearsal = Rehearsal::Of(context);
  if (rehearsal == nullptr || !absl::IsCancelled(aligned.status())) return aligned;

  // An alignment has no stand-in of its own.
  rehearsal->Omit("No face was looked for in the photos.");
  v1::Output photos;
  *photos.mutable_data() = request.stimuli().value();
  return photos;
}

// The first latents, each with its error as an attribute.
absl::StatusOr<v1::Array> FirstOf(const v1::Result& projected, int most, Context& context) {
  const v1::Array& latents = projected.outputs(0).data().array();
  std::vector<v1::Dimension> dimensions(latents.dimensions().begin(), latents.dimensions().end());
  v1::Dimension& stimuli = dimensions[0];
  std::vector<int> rows(std::min<int64_t>(most, stimuli.size()));
  std::iota(rows.begin(), rows.end(), 0);
  stimuli.set_size(std::ssize(rows));
  stimuli.mutable_labels()->DeleteSubrange(rows.size(), stimuli.labels_size() - rows.size());
  stimuli.clear_attributes();
  v1::Column& remarks = *stimuli.add_attributes();
  remarks.set_name("fit");
  const v1::Column& errors =
      *FindColumn(projected.outputs(1).data().table().columns(), "error_after");
  for (const int row : rows) remarks.add_texts(absl::StrFormat("error %.1f", errors.numbers(row)));

  std::vector<float> values(rows.size() * dimensions[1].size() * dimensions[2].size());
  RETURN_IF_ERROR(ArrayReader(latents, context.chunks()).Read<float>(0, values));
  return WriteArray<float>(dimensions, values, context);
}

absl::StatusOr<v1::Output> Reconstruct(const v1::InvertFacesRequest& request,
                                       const v1::Result& projected, Context& context) {
  v1::SynthesiseFacesRequest draw;
  *draw.mutable_generator() = request.generator();
  v1::Array& latents = *draw.mutable_latents()->mutable_value()->mutable_array();
  ASSIGN_OR_RETURN(latents, FirstOf(projected, request.reconstructions(), context));
  ASSIGN_OR_RETURN(const v1::Result drawn, RunStep(draw, "synthesise", context));
  v1::Output output;
  output.set_name("reconstructions");
  output.set_title("Faces drawn from their latents");
  *output.mutable_data() = drawn.outputs(0).data();
  v1::ContactSheet& sheet = *output.mutable_figure()->mutable_contact_sheet();
  sheet.set_row_title("Reconstructed");
  sheet.set_originals_output("aligned");
  sheet.set_remark_column("fit");
  const int64_t shown = latents.dimensions(0).size();
  const int64_t all = projected.outputs(0).data().array().dimensions(0).size();
  sheet.set_caption(
      absl::StrCat(shown < all ? absl::StrCat("The first ", shown, " of ", all, " aligned images")
                               : "The aligned images",
                   ", each above the synthetic image of its latent. Errors are in grey levels."));
  return output;
}

}  // namespace

absl::StatusOr<v1::Result> InvertFaces(const v1::InvertFacesRequest& request, Context& context) {
  RETURN_IF_ERROR(CheckAlignment(request));
  v1::Result result;
  FaceSteps steps(context, result);
  v1::ProjectFacesRequest project;
  RETURN_IF_ERROR(CopyOptions(request, project));
  *project.mutable_generator() = request.generator();
  if (request.has_encoder()) *project.mutable_encoder() = request.encoder();
  *project.mutable_stimuli() = request.stimuli();
  if (!request.aligned()) {
    ASSIGN_OR_RETURN(const v1::Output aligned, Align(request, steps, context));
    *project.mutable_stimuli()->mutable_value() = aligned.data();
  }
  ASSIGN_OR_RETURN(const v1::Result projected, RunStep(project, "project", context));
  steps.Gather(projected);
  result.set_finding(projected.finding());
  for (v1::Output output : projected.outputs()) {
    output.clear_digest();
    *result.add_outputs() = std::move(output);
  }
  v1::Output& aligned = *result.add_outputs();
  aligned.set_name("aligned");
  aligned.set_title("Aligned faces");
  *aligned.mutable_data() = project.stimuli().value();
  if (request.reconstructions() > 0) {
    ASSIGN_OR_RETURN(*result.add_outputs(), Reconstruct(request, projected, context));
    RETURN_IF_ERROR(steps.AddSheet(*result.outputs().rbegin()));
  }
  return result;
}

}  // namespace likeness::studies
