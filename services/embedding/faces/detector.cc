#include "services/embedding/faces/detector.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>
#include <utility>

#include "common/models/aliases.h"
#include "common/models/weights_to_run.h"
#include "services/embedding/faces/suppression.h"

namespace likeness::embedding {
namespace {

using Candidates = std::vector<Candidate>;

// The first stage has an output at every second pixel, and this many of them fit the cache.
constexpr int64_t kStride = 2;
constexpr Size kTileOutputs = {64, 48};
constexpr int64_t kBatch = 8;
// No trained network moves a box by nearly so many times its size.
constexpr float kMostShift = 16;

struct Scratch {
  FeatureMaps maps;
  FeatureMaps spare;
};
thread_local Scratch scratch;

float Probability(const float* output) {
  const float* logits = output + Stage::kLogits;
  const float most = std::max(logits[0], logits[1]);
  const float face = std::exp(logits[1] - most);
  return face / (std::exp(logits[0] - most) + face);
}

absl::StatusOr<Candidate> ReadOutput(const Box& box, const float* output, int64_t channels) {
  const float* shift = output + Stage::kShifts;
  Candidate candidate{{box, Probability(output)}, {shift[0], shift[1], shift[2], shift[3]}};
  if (std::isnan(candidate.probability) ||
      !std::all_of(shift, output + channels, [](float x) { return std::abs(x) < kMostShift; })) {
    return BadInput("The detector gives senseless boxes. Check its weights.");
  }
  if (channels > Stage::kLandmarks) {
    for (const float* x = output + Stage::kLandmarks; Point& point : candidate.landmarks) {
      point = {(box.width() + 1) * x[0] + box.left - 1, (box.height() + 1) * x[5] + box.top - 1};
      ++x;
    }
  }
  return candidate;
}

// The later stages count a box's last row and column in its size, as `extra`.
void Shift(Candidates& candidates, float extra) {
  for (Candidate& candidate : candidates) {
    const Box box = candidate.box;
    const Box& shift = candidate.shift;
    const float width = box.width() + extra;
    const float height = box.height() + extra;
    candidate.box = {box.left + shift.left * width, box.top + shift.top * height,
                     box.right + shift.right * width, box.bottom + shift.bottom * height};
  }
}

Box Squared(const Box& box) {
  const float side = std::max(box.width(), box.height());
  const float left = box.left + box.width() * 0.5f - side * 0.5f;
  const float top = box.top + box.height() * 0.5f - side * 0.5f;
  return {left, top, left + side, top + side};
}

// The box's pixels, which it counts from 1. One at an edge is cut, and not padded.
Window PixelsOf(const Box& box, Size image) {
  const int64_t left = std::max<int64_t>(box.left, 1) - 1;
  const int64_t top = std::max<int64_t>(box.top, 1) - 1;
  return {left,
          top,
          {std::min<int64_t>(box.right, image.width) - left,
           std::min<int64_t>(box.bottom, image.height) - top}};
}

// A part of one level of the pyramid.
struct Tile {
  double scale;
  Size level;
  Window window;
  Candidates found;
};

std::vector<Tile> TilePyramid(Size image, int64_t side, int64_t min_face_size) {
  std::vector<Tile> tiles;
  double scale = static_cast<double>(side) / min_face_size;
  for (double shorter = std::min(image.width, image.height) * scale; shorter >= side;
       shorter *= kPyramidFactor, scale *= kPyramidFactor) {
    const Size level(image.width * scale + 1, image.height * scale + 1);
    const int64_t overlap = side - kStride;
    const Size step = {kStride * kTileOutputs.width, kStride * kTileOutputs.height};
    for (int64_t top = 0; top + overlap < level.height; top += step.height) {
      for (int64_t left = 0; left + overlap < level.width; left += step.width) {
        const Size size = {std::min(step.width + overlap, level.width - left),
                           std::min(step.height + overlap, level.height - top)};
        tiles.push_back({scale, level, {left, top, size}});
      }
    }
  }
  return tiles;
}

absl::Status ScanTile(const Stage& stage, const Image& image, float threshold, Tile& tile) {
  FeatureMaps& maps = scratch.maps;
  maps.Reshape(1, tile.window.size, 3);
  ResampleByArea(image, {.size = image.size()}, tile.level, tile.window, maps, 0);
  stage.Run(maps, scratch.spare);
  // Nearly all outputs are so far below the threshold that their probability is not needed.
  const float hopeless = std::log(threshold / (1 - threshold)) - 1;
  const auto unscaled = [&](int64_t pixel) {
    return std::floor(static_cast<float>(pixel) / static_cast<float>(tile.scale));
  };
  for (int64_t y = 0; y < maps.size().height; ++y) {
    for (int64_t x = 0; x < maps.size().width; ++x) {
      const float* output = maps.at(0, y, x);
      if (output[Stage::kLogits + 1] - output[Stage::kLogits] < hopeless) continue;
      if (Probability(output) < threshold) continue;
      const int64_t left = tile.window.left + kStride * x;
      const int64_t top = tile.window.top + kStride * y;
      const Box box = {unscaled(left + 1), unscaled(top + 1), unscaled(left + stage.side()),
                       unscaled(top + stage.side())};
      ASSIGN_OR_RETURN(tile.found.emplace_back(), ReadOutput(box, output, maps.channels()));
    }
  }
  return absl::OkStatus();
}

// The first stage's candidates, with overlaps suppressed within each level.
absl::StatusOr<Candidates> Propose(const Stage& stage, const Image& image,
                                   const DetectionOptions& options, Context& context) {
  std::vector<Tile> tiles = TilePyramid(image.size(), stage.side(), options.min_face_size);
  std::atomic<int64_t> count = 0;
  RETURN_IF_ERROR(context.ParallelFor(std::ssize(tiles), [&](int64_t index, int) {
    RETURN_IF_ERROR(ScanTile(stage, image, options.thresholds[0], tiles[index]));
    constexpr int kCopies = 4;  // In tiles, in a level, in sorting and in the grid.
    return context.RequireMemory((count += tiles[index].found.size()) * kCopies * sizeof(Candidate),
                                 "Searching with so low a first threshold");
  }));
  Candidates all;
  for (auto tile = tiles.begin(); tile != tiles.end();) {
    Candidates level;
    for (const double scale = tile->scale; tile != tiles.end() && tile->scale == scale; ++tile) {
      level.insert(level.end(), tile->found.begin(), tile->found.end());
    }
    // Row by row, so that the tiling does not decide between equals.
    std::ranges::sort(level, {}, [](const auto& it) { return std::pair(it.box.top, it.box.left); });
    RETURN_IF_ERROR(SuppressOverlaps(level, Overlap::kOfUnion, 0.5, image.size(), context));
    all.insert(all.end(), level.begin(), level.end());
  }
  return all;
}

// Shows a later stage the square around each candidate, and keeps those that pass.
absl::Status Review(const Stage& stage, const Image& image, float threshold, Candidates& candidates,
                    Context& context) {
  for (Candidate& candidate : candidates) candidate.box = Squared(candidate.box);
  std::erase_if(candidates, [&](const Candidate& candidate) {
    const Size inside = PixelsOf(candidate.box, image.size()).size;
    return inside.width <= 0 || inside.height <= 0;
  });
  const int64_t count = std::ssize(candidates);
  const Size size = {stage.side(), stage.side()};
  RETURN_IF_ERROR(context.ParallelFor((count + kBatch - 1) / kBatch, [&](int64_t index, int) {
    Candidate* const batch = &candidates[index * kBatch];
    FeatureMaps& maps = scratch.maps;
    maps.Reshape(std::min(kBatch, count - index * kBatch), size, 3);
    for (int64_t i = 0; i < maps.count(); ++i) {
      ResampleByArea(image, PixelsOf(batch[i].box, image.size()), size, {.size = size}, maps, i);
    }
    stage.Run(maps, scratch.spare);
    for (int64_t i = 0; i < maps.count(); ++i) {
      ASSIGN_OR_RETURN(batch[i], ReadOutput(batch[i].box, maps.at(i), maps.channels()));
    }
    return absl::OkStatus();
  }));
  std::erase_if(candidates, [&](const Candidate& it) { return it.probability <= threshold; });
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<FaceDetector> FaceDetector::Load(const v1::Model& model, Context& context) {
  if (model.architecture() != kDetectorArchitecture) {
    return BadInput(
        "It is not a face detector. Give a model that was added with --architecture mtcnn.");
  }
  if (model.files().empty()) RETURN_IF_ERROR(RequireWeightsToRun(model, context));
  FaceDetector detector;
  ASSIGN_OR_RETURN(detector.stages_, Stage::LoadAll(FilesOf(model, context)));
  return detector;
}

absl::StatusOr<std::vector<Face>> FaceDetector::Detect(const Image& image,
                                                       const DetectionOptions& options,
                                                       Context& context) const {
  ASSIGN_OR_RETURN(Candidates candidates, Propose(stages_[0], image, options, context));
  const auto suppress = [&](Overlap overlap) {
    return SuppressOverlaps(candidates, overlap, 0.7f, image.size(), context);
  };
  RETURN_IF_ERROR(suppress(Overlap::kOfUnion));
  Shift(candidates, 0);

  RETURN_IF_ERROR(Review(stages_[1], image, options.thresholds[1], candidates, context));
  RETURN_IF_ERROR(suppress(Overlap::kOfUnion));
  Shift(candidates, 1);

  RETURN_IF_ERROR(Review(stages_[2], image, options.thresholds[2], candidates, context));
  Shift(candidates, 1);
  std::ranges::reverse(candidates);  // Here the later of equals wins.
  RETURN_IF_ERROR(suppress(Overlap::kOfSmaller));

  std::vector<Face> faces(candidates.begin(), candidates.end());
  std::ranges::stable_sort(faces, std::greater(), [](const Face& it) { return it.box.area(); });
  return faces;
}

}  // namespace likeness::embedding
