// What a request asks of the face detector, and the words for it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "likeness/v1/detection.pb.h"
#include "services/embedding/faces/alignment.h"
#include "services/embedding/faces/detector.h"
#include "services/embedding/stimuli/stored_faces.h"

namespace likeness::embedding {

struct FoundFaces {
  std::vector<Face> faces;  // The largest first.
  int chosen = -1;          // None, if there is no face or the rule refuses to choose.
};

// Thread-safe.
class FaceFinder {
 public:
  // From any request with these fields, whose defaults have been filled in.
  template <typename Request>
  static absl::StatusOr<FaceFinder> For(const Request& request, Context& context) {
    if constexpr (requires { request.landmarks(); }) {
      if (request.has_landmarks()) return FromTable(request);
    }
    return Make(request.detector(), request.min_face_size(), request.thresholds(),
                request.several_faces(), context);
  }

  absl::StatusOr<FoundFaces> Find(const std::string& id, const Image& upright,
                                  Context& context) const;
  bool reads_table() const { return stored_.has_value(); }

  // A sentence for a methods section.
  std::string Methods() const;
  // Such as "the largest". Empty if the rule is to refuse.
  std::string_view Choice() const;

 private:
  static absl::StatusOr<FaceFinder> Make(const v1::Input& detector, int min_face_size,
                                         std::span<const double> thresholds, v1::FaceChoice choice,
                                         Context& context);
  static absl::StatusOr<FaceFinder> FromTable(const v1::AlignFacesRequest& request);

  std::optional<StoredFaces> stored_;  // In place of the rest.
  FaceDetector detector_;
  DetectionOptions options_;
  v1::FaceChoice choice_ = v1::FACE_CHOICE_LARGEST;
};

// Thread-safe.
struct FaceAligner {
  // As for FaceFinder. Nothing, if the request does not align.
  template <typename Request>
  static absl::StatusOr<std::optional<FaceAligner>> For(const Request& request, Context& context) {
    if (request.align() == v1::ALIGNMENT_UNSPECIFIED) return std::nullopt;
    ASSIGN_OR_RETURN(FaceFinder finder, FaceFinder::For(request, context));
    const int usual_side = request.align() == v1::ALIGNMENT_FFHQ ? 1024 : 160;
    FaceAligner aligner{
        std::move(finder),
        request.align(),
        {request.has_face_size() ? request.face_size() : usual_side, request.margin()},
        request.no_face(),
        std::is_same_v<Request, v1::AlignFacesRequest>};
    RETURN_IF_ERROR(aligner.Check());
    return aligner;
  }

  absl::Status Check() const;
  // Whether an image with so many faces fails the job.
  bool Refuses(size_t faces) const {
    return faces == 0 ? no_face == v1::NO_FACE_REFUSE : faces > 1 && finder.Choice().empty();
  }
  absl::StatusOr<Image> Align(const Image& upright, const Face& face, Rgb background,
                              Context& context) const;
  // Sentences for a methods section.
  std::string Methods() const;

  FaceFinder finder;
  v1::Alignment alignment;
  FaceFrame frame;
  v1::NoFace no_face;
  bool may_skip;  // The job can leave images out.
};

}  // namespace likeness::embedding
