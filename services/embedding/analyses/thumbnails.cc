#include "services/embedding/analyses/thumbnails.h"

#include <algorithm>
#include <cstring>

#include "common/data/chunks.h"
#include "common/images/resize.h"
#include "services/embedding/stimuli/images.h"

namespace likeness::embedding {
namespace {

constexpr uint8_t kWhite = 255;

// The whole image, in the middle of a white square.
Image Shrunk(const Image& image, int side) {
  const Size upright = image.orientation().Upright(image.size());
  const auto scaled = [&](int64_t length) {
    return std::max<int64_t>(1, length * side / std::max(upright.width, upright.height));
  };
  const Size size = {scaled(upright.width), scaled(upright.height)};
  const Image small = Resize(image, size, {.size = size}, Bicubic(), false);
  Image square({side, side});
  std::memset(square.row(0), kWhite, square.size().area() * 3);
  for (int64_t y = 0; y < size.height; ++y) {
    std::memcpy(square.row(y + (side - size.height) / 2) + (side - size.width) / 2 * 3,
                small.row(y), size.width * 3);
  }
  return square;
}

}  // namespace

absl::StatusOr<v1::Result> MakeThumbnails(const v1::MakeThumbnailsRequest& request,
                                          Context& context) {
  RETURN_IF_ERROR(RequireImages(request.stimuli()));
  StimulusImages images(request.stimuli().value().stimulus_set(), {kWhite, kWhite, kWhite},
                        context);
  v1::Result result;
  v1::Output& output = *result.add_outputs();
  output.set_title("Thumbnails");
  v1::StimulusSet& set = *output.mutable_data()->mutable_stimulus_set() = images.SetToFill();
  context.BeginStage("Making thumbnails", images.count());
  RETURN_IF_ERROR(context.ParallelFor(images.count(), [&](int64_t i, int) {
    return images.Decode(i, request.size(), [&](const Image& image) {
      ASSIGN_OR_RETURN(const std::string jpeg, EncodeJpeg(Shrunk(image, request.size())));
      ASSIGN_OR_RETURN(*set.mutable_images(i), WriteFile(set.ids(i) + ".jpg", jpeg, context));
      context.Advance();
      return absl::OkStatus();
    });
  }));
  return result;
}

}  // namespace likeness::embedding
