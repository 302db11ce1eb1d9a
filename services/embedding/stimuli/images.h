#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/compute/context.h"
#include "common/images/decode.h"
#include "likeness/v1/data.pb.h"
#include "likeness/v1/result.pb.h"
#include "services/embedding/stimuli/faces.h"
#include "services/embedding/stimuli/stimuli.h"

namespace likeness::embedding {

// Refuses a request's `stimuli` that are only ids.
absl::Status RequireImages(const v1::Input& stimuli);
// The same, and reads its `background`.
absl::StatusOr<Rgb> CheckImages(const v1::Input& stimuli, std::string_view background);

// The set must have images. With an aligner, a network sees each image's face in its place.
class StimulusImages : public Stimuli {
 public:
  StimulusImages(const v1::StimulusSet& set, Rgb background, Context& context,
                 std::optional<FaceAligner> aligner = std::nullopt);

  std::string Name(int64_t index) const override;
  std::string Content(int64_t index) const override;
  // At the first image that the aligner refuses, it searches the rest, and fails naming them all.
  absl::Status Prepare(int64_t index, const Network::Outline& outline, Prepared& out) override;
  absl::Status PrepareBriefly(int64_t index, const Network::Outline& outline,
                              Prepared& out) override;
  absl::Status Explain(absl::Status failure) override;

  const v1::File& file(int64_t index) const { return set_.images(order_[index]); }
  absl::StatusOr<ImageHeader> Header(int64_t index) const;
  // Their ids and attributes, with an empty file for each.
  v1::StimulusSet SetToFill() const;
  // The upright size, if all images have the same; or that of an aligned face.
  absl::StatusOr<std::optional<Size>> CommonSize() const;

  // Calls `use`, which may resize the image to `resized_width`, within the memory budget.
  using Use = absl::FunctionRef<absl::Status(const Image&)>;
  absl::Status Decode(int64_t index, int64_t resized_width, Use use);
  // The same, with room for a copy of a part of it.
  absl::Status DecodeUpright(int64_t index, int64_t resized_width, Use use);
  // Also counts them in the traits.
  absl::StatusOr<FoundFaces> FindFaces(int64_t index, const FaceFinder& finder);

  // The rest go by the traits, once every image has its own.

  // Fails, naming them, if the aligner refuses any images.
  absl::Status CheckFaces() const;
  // Adds the notes, and to the methods how the images were read, aligned and then, unless that is
  // empty, prepared. `background` is the colour's name.
  void Report(std::string_view background, std::string_view preparation, v1::Result& result) const;
  // Names the images with several faces, and those with none, followed by their `fate`.
  void NoteFaces(const FaceFinder& finder, std::string_view fate, v1::Result& result) const;

 private:
  // The aligner's choice, and among how many.
  struct Chosen {
    size_t faces;
    std::optional<Face> face;
  };

  absl::Status DecodeUnnamed(int64_t index, int64_t resized_width, bool upright, Use use);
  absl::StatusOr<FoundFaces> CountFaces(int64_t index, const Image& upright,
                                        const FaceFinder& finder);
  absl::StatusOr<Chosen> ChooseFace(int64_t index, const Image& upright);
  absl::Status SurveyFaces();
  std::vector<std::string> NamesWhere(bool (*test)(const Traits&)) const;

  const Rgb background_;
  Context& context_;
  const std::optional<FaceAligner> aligner_;
  static inline std::mutex one_large_image_;  // Of all the process's jobs.

  // Guards the traits too, which a survey sets beside the threads that prepare.
  std::mutex mutex_;
  std::map<int64_t, Chosen> chosen_;  // Training prepares an image in every epoch.
  std::once_flag surveyed_;
  absl::Status survey_;
};

}  // namespace likeness::embedding
