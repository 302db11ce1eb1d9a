#include "services/embedding/analyses/faces.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "absl/strings/str_join.h"
#include "common/compute/sharding.h"
#include "common/data/chunks.h"
#include "common/data/columns.h"
#include "common/data/table.h"
#include "common/data/table_builder.h"
#include "services/embedding/stimuli/images.h"

namespace likeness::embedding {
namespace {

constexpr int64_t kImagesPerRound = 1024;
constexpr int64_t kPixelsPerRound = 16 << 20;
// A Table travels in one message.
constexpr int64_t kMostRows = 100'000;

// A face, or an image without one. It travels between workers as bytes.
struct Row {
  int32_t image;
  int32_t number;  // From 1 within the image, or 0 for no face.
  int32_t faces;
  int32_t chosen;
  Traits traits;
  Face face;
};

// Also sets the images' traits.
absl::StatusOr<std::vector<Row>> Search(StimulusImages& images, const FaceFinder& finder,
                                        Context& context) {
  std::vector<Row> computed, all;
  const auto compute = [&](ItemRange range) -> absl::StatusOr<std::string_view> {
    std::vector<FoundFaces> found(range.size());
    RETURN_IF_ERROR(context.ParallelFor(range.size(), [&](int64_t i, int) {
      ASSIGN_OR_RETURN(found[i], images.FindFaces(range.begin + i, finder));
      context.Advance();
      return absl::OkStatus();
    }));
    computed.clear();
    for (int32_t image = range.begin; const auto& [faces, chosen] : found) {
      const Traits traits = images.traits()[image];
      const int32_t count = faces.size();
      if (count == 0) computed.push_back({.image = image, .traits = traits});
      for (int32_t i = 0; i < count; ++i) {
        computed.push_back({image, i + 1, count, i == chosen, traits, faces[i]});
      }
      ++image;
    }
    return BytesOf<Row>(computed);
  };
  const auto collect = [&](ItemRange, std::string_view bytes) {
    for (const Row& row : NumbersIn<Row>(bytes)) {
      images.traits()[row.image] = row.traits;
      all.push_back(row);
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(RunSharded({.stage = "Finding faces",
                              .items = images.count(),
                              .most = kImagesPerRound,
                              .compute = compute,
                              .collect = collect},
                             context));
  return all;
}

void AddFaces(const std::vector<Row>& rows, const v1::Dimension& stimuli, v1::Result& result) {
  TableBuilder<Row> table(result, "", "Faces", rows);
  table.Texts("stimulus", "The image's id.",
              [&](const Row& row) { return stimuli.labels(row.image); });
  table.Numbers("faces", "How many faces it has. With none, its one row is empty.", &Row::faces);
  const auto of_faces = [&](std::string_view name, std::string_view description,
                            absl::FunctionRef<double(const Row&)> value) {
    table.Numbers(name, description,
                  [&](const Row& row) { return row.faces == 0 ? NAN : value(row); });
  };
  of_faces("face", "Its number within the image, from the largest.", &Row::number);
  of_faces("chosen", "1 for the face that alignment would take.", &Row::chosen);
  of_faces("probability", "That it is a face, by the detector's last stage.",
           [](const Row& row) { return row.face.probability; });
  for (const auto& [name, side] : {std::pair{"left", &Box::left},
                                   {"top", &Box::top},
                                   {"right", &Box::right},
                                   {"bottom", &Box::bottom}}) {
    of_faces(name, "A side of its box, in pixels from the upright image's top left corner.",
             [&](const Row& row) { return row.face.box.*side; });
  }
  for (int i = 0; const char* name : kLandmarkNames) {
    for (const auto& [suffix, axis] : {std::pair{"_x", &Point::x}, {"_y", &Point::y}}) {
      of_faces(absl::StrCat(name, suffix), "A landmark. Left and right are the image's.",
               [&](const Row& row) { return row.face.landmarks[i].*axis; });
    }
    ++i;
  }
  v1::Listing& listing = table.listing();
  listing.set_caption(
      "A row for each face, and one for each image with none. Boxes are in pixels.");
  listing.set_details(true);
  for (const v1::Column& column : table.output().data().table().columns()) {
    if (column.name().find('_') == std::string::npos) listing.add_summary_columns(column.name());
  }
}

// The stimuli at these places, without their images.
v1::StimulusSet Subset(const v1::Dimension& stimuli, const std::vector<int>& places) {
  v1::StimulusSet set;
  for (const int place : places) set.add_ids(stimuli.labels(place));
  *set.mutable_attributes() = SelectRows(stimuli.attributes(), places);
  return set;
}

// Replaces the image of each of the set's stimuli whose row has a face.
absl::Status CutOut(const std::vector<const Row*>& rows, StimulusImages& images,
                    const FaceAligner& aligner, Rgb background, v1::StimulusSet& set,
                    Context& context) {
  const int64_t side = aligner.frame.side;
  std::string computed;  // The size of each PNG file, and then the files.
  const auto compute = [&](ItemRange range) -> absl::StatusOr<std::string_view> {
    std::vector<std::string> files(range.size());
    std::vector<int64_t> sizes(range.size());
    RETURN_IF_ERROR(context.ParallelFor(range.size(), [&](int64_t i, int) {
      const Row& row = *rows[range.begin + i];
      context.Advance();
      if (row.faces == 0) return absl::OkStatus();
      return images.DecodeUpright(row.image, side, [&](const Image& image) {
        ASSIGN_OR_RETURN(const Image face, aligner.Align(image, row.face, background, context));
        ASSIGN_OR_RETURN(files[i], EncodePng(face));
        sizes[i] = std::ssize(files[i]);
        return absl::OkStatus();
      });
    }));
    computed = absl::StrCat(BytesOf<int64_t>(sizes), absl::StrJoin(files, ""));
    return computed;
  };
  const auto collect = [&](ItemRange range, std::string_view bytes) {
    std::vector<std::string_view> files;
    int64_t offset = range.size() * sizeof(int64_t);
    for (const int64_t size : NumbersIn<int64_t>(bytes).first(range.size())) {
      files.push_back(bytes.substr(std::exchange(offset, offset + size), size));
    }
    return context.ParallelFor(range.size(), [&](int64_t i, int) {
      if (files[i].empty()) return absl::OkStatus();
      const int at = range.begin + i;
      ASSIGN_OR_RETURN(*set.mutable_images(at), WriteFile(set.ids(at) + ".png", files[i], context));
      return absl::OkStatus();
    });
  };
  return RunSharded({.stage = "Aligning faces",
                     .items = std::ssize(rows),
                     .most = kPixelsPerRound / (side * side),
                     .compute = compute,
                     .collect = collect},
                    context);
}

}  // namespace

absl::StatusOr<v1::Result> DetectFaces(const v1::DetectFacesRequest& request, Context& context) {
  ASSIGN_OR_RETURN(const Rgb background, CheckImages(request.stimuli(), request.background()));
  ASSIGN_OR_RETURN(const FaceFinder finder, FaceFinder::For(request, context));
  StimulusImages images(request.stimuli().value().stimulus_set(), background, context);
  ASSIGN_OR_RETURN(const std::vector<Row> rows, Search(images, finder, context));
  if (std::ssize(rows) > kMostRows) {
    return BadInput("There would be ", rows.size(), " rows, and this table may have ", kMostRows,
                    ". Search fewer images at a time, or raise the thresholds.");
  }

  v1::Result result;
  AddFaces(rows, images.StimulusDimension(), result);
  const int64_t empty = std::ranges::count(rows, 0, &Row::faces);
  const int64_t faces = std::ssize(rows) - empty;
  result.set_finding(absl::StrCat("Found ", faces, faces == 1 ? " face in " : " faces in ",
                                  images.count() - empty, " of ", images.count(),
                                  images.count() == 1 ? " image." : " images."));
  images.Report(request.background(), "", result);
  absl::StrAppend(result.mutable_methods(), " ", finder.Methods());
  images.NoteFaces(finder, "", result);
  return result;
}

absl::StatusOr<v1::Result> AlignFaces(const v1::AlignFacesRequest& request, Context& context) {
  ASSIGN_OR_RETURN(const Rgb background, CheckImages(request.stimuli(), request.background()));
  ASSIGN_OR_RETURN(std::optional<FaceAligner> aligner, FaceAligner::For(request, context));
  StimulusImages images(request.stimuli().value().stimulus_set(), background, context, aligner);
  ASSIGN_OR_RETURN(const std::vector<Row> rows, Search(images, aligner->finder, context));
  RETURN_IF_ERROR(images.CheckFaces());

  std::vector<int> kept;
  std::vector<const Row*> taken;
  for (const Row& row : rows) {
    if (row.faces == 0 ? request.no_face() == v1::NO_FACE_SKIP : row.chosen == 0) continue;
    kept.push_back(row.image);
    taken.push_back(&row);
  }
  if (kept.empty()) return BadInput("No face was found in any image, so none is left.");

  v1::Result result;
  v1::Output& output = *result.add_outputs();
  output.set_title("Aligned faces");
  v1::StimulusSet& set = *output.mutable_data()->mutable_stimulus_set();
  set = Subset(images.StimulusDimension(), kept);
  for (const int image : kept) *set.add_images() = images.file(image);
  RETURN_IF_ERROR(CutOut(taken, images, *aligner, background, set, context));
  images.Report(request.background(), "", result);
  return result;
}

}  // namespace likeness::embedding
