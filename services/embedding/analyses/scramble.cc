#include "services/embedding/analyses/scramble.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "common/data/chunks.h"
#include "common/data/id_stream.h"
#include "common/data/table.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "common/images/phases.h"
#include "services/embedding/stimuli/images.h"

namespace likeness::embedding {
namespace {

constexpr std::string_view kScrambled = "scrambled";

// The request's masks, whichever way it gives them. Thread-safe.
class Masks {
 public:
  Masks(const v1::ScrambleRequest& request, Context& context)
      : request_(request), images_(request.mask().value().stimulus_set(), {0, 0, 0}, context) {
    const v1::Dimension masks = images_.StimulusDimension();
    for (const std::string& id : masks.labels()) places_.emplace(id, places_.size());
  }

  absl::StatusOr<Mask> For(const std::string& id, Size size) {
    if (!request_.has_mask()) return request_.ellipse() ? Ellipse(size) : Mask(size.area(), true);
    const auto place = images_.count() == 1 ? places_.begin() : places_.find(id);
    if (place == places_.end()) {
      return BadInput("No mask has the id ", Quoted(id), ". Give one mask, or one for each image.");
    }
    Mask mask;
    RETURN_IF_ERROR(images_.DecodeUpright(place->second, 0, [&](const Image& image) {
      if (image.size() != size) {
        return BadInput("The mask is ", image.size().width, " × ", image.size().height,
                        " pixels, and the image ", size.width, " × ", size.height,
                        ". Make them the same size.");
      }
      mask = LightPixels(image);
      if (std::count(mask.begin(), mask.end(), true) > 1) return absl::OkStatus();
      return BadInput("The mask is dark throughout. Make it white where the image is scrambled.");
    }));
    return mask;
  }

 private:
  const v1::ScrambleRequest& request_;
  StimulusImages images_;
  absl::flat_hash_map<std::string, int64_t> places_;
};

absl::StatusOr<std::optional<Rgb>> CheckMasking(const v1::ScrambleRequest& request) {
  if (request.has_mask() && request.ellipse()) {
    return AtField("ellipse", BadInput("Give --mask or --ellipse, not both."));
  }
  if (request.has_mask() && request.mask().value().stimulus_set().images().empty()) {
    return AtField("mask", BadInput("The mask must be an image, or a folder of images."));
  }
  if (request.outside().empty()) return std::nullopt;
  if (!request.has_mask() && !request.ellipse()) {
    return AtField("outside", BadInput("--outside needs a --mask or --ellipse."));
  }
  const absl::StatusOr<Rgb> colour = ParseColour(request.outside());
  RETURN_IF_ERROR(AtField("outside", colour.status()));
  return *colour;
}

// Puts the originals before their copies, which keep their attributes but for the subfolder.
absl::Status AddOriginals(const StimulusImages& originals, v1::StimulusSet& set) {
  const v1::StimulusSet copies = set;
  for (int i = 0; i < copies.ids_size(); ++i) {
    if (copies.ids(i).starts_with(absl::StrCat(kScrambled, "/"))) {
      return BadInput("The id ", Quoted(copies.ids(i)),
                      " would be taken for a copy's. Rename its folder, or keep no originals.");
    }
    *set.mutable_images(i) = originals.file(i);
    set.add_ids(absl::StrCat(kScrambled, "/", copies.ids(i)));
    v1::File& file = *set.add_images() = copies.images(i);
    file.set_path(absl::StrCat(kScrambled, "/", file.path()));
  }
  if (FindColumn(set.attributes(), "subfolder") == nullptr) {
    v1::Column& column = *set.add_attributes();
    column.set_name("subfolder");
    for (int i = 0; i < copies.ids_size(); ++i) column.add_texts("original");
  }
  for (v1::Column& column : *set.mutable_attributes()) {
    v1::Column more = column;
    if (column.name() == "subfolder") std::ranges::fill(*more.mutable_texts(), kScrambled);
    column.MergeFrom(more);
  }
  return absl::OkStatus();
}

std::string Methods(const v1::ScrambleRequest& request) {
  std::string text = absl::StrCat(
      " Each image was phase-scrambled: every spatial frequency kept its amplitude, and was turned "
      "by a random angle, the same in all colour channels (seed ",
      request.seed(), ").");
  if (!request.has_mask() && !request.ellipse()) return text;
  return absl::StrCat(text, " This was done within ", request.ellipse() ? "an ellipse" : "a mask",
                      ", whose mean and contrast were restored; the rest was ",
                      request.outside().empty() ? "left as it was" : request.outside(), ".");
}

}  // namespace

absl::StatusOr<v1::Result> Scramble(const v1::ScrambleRequest& request, Context& context) {
  ASSIGN_OR_RETURN(const Rgb background, CheckImages(request.stimuli(), request.background()));
  ASSIGN_OR_RETURN(const std::optional<Rgb> outside, CheckMasking(request));
  StimulusImages images(request.stimuli().value().stimulus_set(), background, context);
  Masks masks(request, context);
  v1::Result result;
  v1::Output& output = *result.add_outputs();
  output.set_title("Scrambled images");
  v1::StimulusSet& set = *output.mutable_data()->mutable_stimulus_set() = images.SetToFill();
  std::vector<double> clipped(images.count());
  context.BeginStage("Scrambling images", images.count());
  RETURN_IF_ERROR(context.ParallelFor(images.count(), [&](int64_t i, int) {
    // The mask comes first, since only one large image is decoded at a time.
    ASSIGN_OR_RETURN(const ImageHeader header, images.Header(i));
    const Size size = header.upright_size;
    const absl::StatusOr<Mask> mask = masks.For(set.ids(i), size);
    RETURN_IF_ERROR(AtField("mask", Within(images.Name(i), mask.status())));
    return images.DecodeUpright(i, size.width * kScramblingBytesPerPixel / 3, [&](const Image& in) {
      const Scrambled copy = ScramblePhases(
          in, *mask, outside, StreamOfId(request.seed(), RandomPurpose::kPhases, set.ids(i)));
      clipped[i] = copy.clipped;
      ASSIGN_OR_RETURN(const std::string png, EncodePng(copy.image));
      ASSIGN_OR_RETURN(*set.mutable_images(i), WriteFile(set.ids(i) + ".png", png, context));
      context.Advance();
      return absl::OkStatus();
    });
  }));
  images.Report(request.background(), "", result);
  absl::StrAppend(result.mutable_methods(), Methods(request));
  if (const auto most = std::ranges::max_element(clipped); *most >= 0.001) {
    const double mean = std::reduce(clipped.begin(), clipped.end()) / std::ssize(clipped);
    result.add_notes(
        absl::StrCat(Percent(mean),
                     " of the scrambled values were clipped to black or white, which lowers "
                     "contrast; ",
                     Percent(*most), " in ", Quoted(set.ids(most - clipped.begin())), "."));
  }
  if (!request.keep_originals()) return result;
  RETURN_IF_ERROR(AddOriginals(images, set));
  if (set.attributes_size() > 1) {
    result.add_notes(
        "Only the attribute \"subfolder\" tells the scrambled copies from the originals. Grouping "
        "by another puts each copy with its original.");
  }
  return result;
}

}  // namespace likeness::embedding
