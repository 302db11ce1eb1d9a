#include "services/embedding/stimuli/faces.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "common/errors/wording.h"
#include "services/embedding/faces/ffhq.h"

namespace likeness::embedding {
namespace {

// The face with the highest is chosen.
double Merit(const Face& face, Size image, v1::FaceChoice choice) {
  const Box& box = face.box;
  const double off_centre = std::pow((box.left + box.right - image.width) / 2.0, 2) +
                            std::pow((box.top + box.bottom - image.height) / 2.0, 2);
  switch (choice) {
    case v1::FACE_CHOICE_PROBABLE:
      return face.probability;
    case v1::FACE_CHOICE_CENTRAL:
      return -off_centre;
    case v1::FACE_CHOICE_WEIGHTED:
      return box.area() - 2 * off_centre;
    default:
      return box.area();
  }
}

}  // namespace

absl::StatusOr<FaceFinder> FaceFinder::Make(const v1::Input& detector, int min_face_size,
                                            std::span<const double> thresholds,
                                            v1::FaceChoice choice, Context& context) {
  FaceFinder finder;
  finder.choice_ = choice;
  finder.options_.min_face_size = min_face_size;
  if ((!thresholds.empty() && thresholds.size() != finder.options_.thresholds.size()) ||
      !std::ranges::all_of(thresholds, [](double each) { return each >= 0 && each < 1; })) {
    return AtField("thresholds", BadInput("Give three thresholds, each at least 0 and below 1, "
                                          "such as 0.6,0.7,0.7."));
  }
  std::ranges::copy(thresholds, finder.options_.thresholds.begin());
  absl::StatusOr<FaceDetector> loaded = FaceDetector::Load(detector.value().model(), context);
  RETURN_IF_ERROR(
      AtField("detector", Within("Model " + Quoted(detector.label()), loaded.status())));
  finder.detector_ = *std::move(loaded);
  return finder;
}

absl::StatusOr<FaceFinder> FaceFinder::FromTable(const v1::AlignFacesRequest& request) {
  absl::StatusOr<StoredFaces> stored =
      StoredFaces::Read(request.landmarks(), request.stimuli().value().stimulus_set(),
                        request.align() == v1::ALIGNMENT_BOX);
  RETURN_IF_ERROR(AtField("landmarks", Within(request.landmarks().label(), stored.status())));
  FaceFinder finder;
  finder.stored_ = *std::move(stored);
  return finder;
}

absl::StatusOr<FoundFaces> FaceFinder::Find(const std::string& id, const Image& upright,
                                            Context& context) const {
  if (stored_) {
    ASSIGN_OR_RETURN(const Face* face, stored_->Find(id, upright.size()));
    return face ? FoundFaces{{*face}, 0} : FoundFaces();
  }
  FoundFaces found;
  ASSIGN_OR_RETURN(found.faces, detector_.Detect(upright, options_, context));
  if (found.faces.empty() || (found.faces.size() > 1 && Choice().empty())) return found;
  const auto merit = [&](const Face& face) { return Merit(face, upright.size(), choice_); };
  found.chosen = std::ranges::max_element(found.faces, {}, merit) - found.faces.begin();
  return found;
}

std::string FaceFinder::Methods() const {
  if (stored_) return stored_->methods();
  return absl::StrCat("Faces were detected by MTCNN (Zhang et al., 2016; least face size ",
                      options_.min_face_size, " pixels, pyramid factor ", kPyramidFactor,
                      ", thresholds ", absl::StrJoin(options_.thresholds, ", "), ")",
                      Choice().empty()
                          ? ""
                          : absl::StrCat(", and of several in an image, ", Choice(), " was chosen"),
                      ".");
}

std::string_view FaceFinder::Choice() const {
  switch (choice_) {
    case v1::FACE_CHOICE_PROBABLE:
      return "the most probable";
    case v1::FACE_CHOICE_CENTRAL:
      return "the one nearest the centre";
    case v1::FACE_CHOICE_WEIGHTED:
      return "the one with the greatest area less twice its squared distance from the centre";
    case v1::FACE_CHOICE_REFUSE:
      return "";
    default:
      return "the largest";
  }
}

absl::Status FaceAligner::Check() const {
  if (frame.margin >= frame.side) {
    return AtField("margin", BadInput("The margin is a part of face_size, so it must be below ",
                                      frame.side, "."));
  }
  if (frame.margin > 0 && alignment == v1::ALIGNMENT_FFHQ) {
    return AtField("margin", BadInput("FFHQ's frame is fixed, so it takes no margin."));
  }
  if (no_face != v1::NO_FACE_SKIP || may_skip) return absl::OkStatus();
  return AtField("no_face", BadInput("Only the job `align` can leave images out. Run it first, "
                                     "and use the stimuli that it makes."));
}

absl::StatusOr<Image> FaceAligner::Align(const Image& upright, const Face& face, Rgb background,
                                         Context& context) const {
  if (alignment == v1::ALIGNMENT_FFHQ) {
    return FrameAsFfhq(upright, face.landmarks, frame.side, context);
  }
  if (alignment == v1::ALIGNMENT_BOX) return CropToBox(upright, face.box, frame);
  return WarpToTemplate(upright, face.landmarks, frame, background);
}

std::string FaceAligner::Methods() const {
  if (alignment == v1::ALIGNMENT_FFHQ) {
    return absl::StrCat(finder.Methods(),
                        " Each head was framed by its eyes and mouth as in FFHQ (Karras et al., "
                        "2019), in an image of ",
                        frame.side, " × ", frame.side,
                        " pixels; beyond its edges, the photo was mirrored, blurred and faded.");
  }
  return absl::StrCat(
      finder.Methods(),
      alignment == v1::ALIGNMENT_BOX
          ? " Each face's box was cut out and stretched to "
          : " Each face was turned, scaled and shifted to bring its five landmarks closest to "
            "ArcFace's template (Deng et al., 2019), in an image of ",
      frame.side, " × ", frame.side, " pixels (bilinear, antialiased), ",
      frame.margin == 0 ? "with no margin"
                        : absl::StrCat(frame.margin / 2.0, " of them on each side being margin"),
      ".");
}

}  // namespace likeness::embedding
