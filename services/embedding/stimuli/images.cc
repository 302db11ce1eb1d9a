#include "services/embedding/stimuli/images.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "common/data/chunks.h"
#include "common/errors/wording.h"

namespace likeness::embedding {
namespace {

absl::Status Refusal() { return BadInput("An image cannot be aligned."); }

bool HasNoFace(const Traits& traits) { return traits.faces == 0; }
bool HasSeveralFaces(const Traits& traits) { return traits.faces > 1; }

// Such as `2 images ("a.png" and "b.png")`.
std::string Counted(const std::vector<std::string>& names) {
  constexpr size_t kMostNamed = 200;
  if (names.size() == 1) return Quoted(names[0]);
  return absl::StrCat(names.size(), " images (", QuotedList(names, kMostNamed), ")");
}

std::string NoFaceIn(const FaceFinder& finder, const std::vector<std::string>& names) {
  return (finder.reads_table() ? "The landmarks have no face for " : "No face was found in ") +
         Counted(names);
}

}  // namespace

absl::Status RequireImages(const v1::Input& stimuli) {
  if (!stimuli.value().stimulus_set().images().empty()) return absl::OkStatus();
  return AtField("stimuli", BadInput("The stimuli ", Quoted(stimuli.label()),
                                     " have no images. Give a folder of images."));
}

absl::StatusOr<Rgb> CheckImages(const v1::Input& stimuli, std::string_view background) {
  RETURN_IF_ERROR(RequireImages(stimuli));
  const absl::StatusOr<Rgb> colour = ParseColour(background);
  RETURN_IF_ERROR(AtField("background", colour.status()));
  return colour;
}

StimulusImages::StimulusImages(const v1::StimulusSet& set, Rgb background, Context& context,
                               std::optional<FaceAligner> aligner)
    : Stimuli(set), background_(background), context_(context), aligner_(std::move(aligner)) {}

std::string StimulusImages::Name(int64_t index) const {
  const std::string& path = file(index).path();
  return path.empty() ? set_.ids(order_[index]) : path;
}

std::string StimulusImages::Content(int64_t index) const {
  std::string digests;
  for (const v1::Chunk& chunk : file(index).chunks()) digests += chunk.digest();
  return digests;
}

absl::StatusOr<ImageHeader> StimulusImages::Header(int64_t index) const {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file(index), context_));
  absl::StatusOr<ImageHeader> header = ReadImageHeader(bytes);
  RETURN_IF_ERROR(Within(Name(index), header.status()));
  return header;
}

v1::StimulusSet StimulusImages::SetToFill() const {
  const v1::Dimension stimuli = StimulusDimension();
  v1::StimulusSet set;
  *set.mutable_ids() = stimuli.labels();
  *set.mutable_attributes() = stimuli.attributes();
  for (int64_t i = 0; i < count(); ++i) set.add_images();
  return set;
}

absl::StatusOr<std::optional<Size>> StimulusImages::CommonSize() const {
  if (aligner_) return Size{aligner_->frame.side, aligner_->frame.side};
  std::optional<Size> common;
  for (int64_t index = 0; index < count(); ++index) {
    RETURN_IF_ERROR(context_.KeepGoing());
    ASSIGN_OR_RETURN(const ImageHeader header, Header(index));
    if (common && *common != header.upright_size) return std::nullopt;
    common = header.upright_size;
  }
  return common;
}

absl::Status StimulusImages::Prepare(int64_t index, const Network::Outline& outline,
                                     Prepared& out) {
  return Explain(PrepareBriefly(index, outline, out));
}

absl::Status StimulusImages::PrepareBriefly(int64_t index, const Network::Outline& outline,
                                            Prepared& out) {
  const Preprocessing& steps = outline.preprocessing;
  out.pixels.resize(3 * steps.crop.area());
  const auto prepare = [&](const Image& image) {
    Preprocess(image, steps, out.pixels);
    return absl::OkStatus();
  };
  if (!aligner_) return Decode(index, steps.crop.width, prepare);

  bool refused = false;
  const int64_t widest = std::max(steps.crop.width, aligner_->frame.side);
  RETURN_IF_ERROR(DecodeUpright(index, widest, [&](const Image& image) {
    ASSIGN_OR_RETURN(const Chosen chosen, ChooseFace(index, image));
    refused = aligner_->Refuses(chosen.faces);
    if (!chosen.face) return prepare(image);
    ASSIGN_OR_RETURN(const Image face, aligner_->Align(image, *chosen.face, background_, context_));
    return prepare(face);
  }));
  return refused ? Refusal() : absl::OkStatus();
}

absl::Status StimulusImages::Explain(absl::Status failure) {
  if (failure.ok() || failure != Refusal()) return failure;
  std::call_once(surveyed_, [&] { survey_ = SurveyFaces(); });
  return survey_;
}

absl::Status StimulusImages::Decode(int64_t index, int64_t resized_width, Use use) {
  return Within(Name(index), DecodeUnnamed(index, resized_width, false, use));
}

absl::Status StimulusImages::DecodeUpright(int64_t index, int64_t resized_width, Use use) {
  return Within(Name(index), DecodeUnnamed(index, resized_width, true, use));
}

absl::Status StimulusImages::DecodeUnnamed(int64_t index, int64_t resized_width, bool upright,
                                           Use use) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file(index), context_));
  ASSIGN_OR_RETURN(const ImageHeader header, ReadImageHeader(bytes));
  {
    const std::lock_guard lock(mutex_);
    traits_[index].several_frames = header.frames > 1;
    traits_[index].has_alpha = header.has_alpha;
  }
  // The pixels, any copy of them, and the first pass of resizing them.
  const Size size = header.upright_size;
  const int64_t needed = 3 * ((upright ? 2 : 1) * size.width + resized_width) * size.height;
  RETURN_IF_ERROR(context_.RequireMemory(needed, "Decoding it"));
  std::unique_lock lock(one_large_image_, std::defer_lock);
  if (needed > context_.memory_budget() / (4 * context_.threads())) lock.lock();
  ASSIGN_OR_RETURN(Image image, DecodeImage(bytes, background_));
  if (upright) image = Upright(std::move(image));
  return use(image);
}

absl::StatusOr<FoundFaces> StimulusImages::FindFaces(int64_t index, const FaceFinder& finder) {
  FoundFaces found;
  RETURN_IF_ERROR(DecodeUpright(index, 0, [&](const Image& image) {
    ASSIGN_OR_RETURN(found, CountFaces(index, image, finder));
    return absl::OkStatus();
  }));
  return found;
}

absl::StatusOr<FoundFaces> StimulusImages::CountFaces(int64_t index, const Image& upright,
                                                      const FaceFinder& finder) {
  ASSIGN_OR_RETURN(FoundFaces found, finder.Find(set_.ids(order_[index]), upright, context_));
  const std::lock_guard lock(mutex_);
  traits_[index].faces = std::min<size_t>(found.faces.size(), UINT16_MAX);
  return found;
}

absl::StatusOr<StimulusImages::Chosen> StimulusImages::ChooseFace(int64_t index,
                                                                  const Image& upright) {
  if (const std::lock_guard lock(mutex_); chosen_.contains(index)) return chosen_[index];
  ASSIGN_OR_RETURN(const FoundFaces found, CountFaces(index, upright, aligner_->finder));
  Chosen chosen{found.faces.size()};
  if (found.chosen >= 0) chosen.face = found.faces[found.chosen];
  const std::lock_guard lock(mutex_);
  return chosen_[index] = chosen;
}

absl::Status StimulusImages::SurveyFaces() {
  context_.BeginStage("Finding all images that cannot be aligned", count());
  RETURN_IF_ERROR(context_.ParallelFor(count(), [&](int64_t index, int) {
    context_.Advance();
    return DecodeUpright(index, 0,
                         [&](const Image& image) { return ChooseFace(index, image).status(); });
  }));
  const std::lock_guard lock(mutex_);
  return CheckFaces();
}

absl::Status StimulusImages::CheckFaces() const {
  std::vector<std::string> faults;
  if (const auto names = NamesWhere(HasNoFace); !names.empty() && aligner_->Refuses(0)) {
    faults.push_back(absl::StrCat(
        NoFaceIn(aligner_->finder, names), ". Take such images out, ",
        aligner_->finder.reads_table() ? "add their rows"
                                       : "lower the option `thresholds` or `min_face_size`",
        ", or set `no_face` to ", aligner_->may_skip ? "skip or " : "", "whole-image."));
  }
  if (const auto names = NamesWhere(HasSeveralFaces); !names.empty() && aligner_->Refuses(2)) {
    faults.push_back(absl::StrCat(
        "Several faces were found in ", Counted(names),
        ". Crop such images, or set the option `several_faces` to a rule such as largest."));
  }
  return faults.empty() ? absl::OkStatus() : BadInput(absl::StrJoin(faults, " "));
}

void StimulusImages::Report(std::string_view background, std::string_view preparation,
                            v1::Result& result) const {
  std::string& methods = *result.mutable_methods();
  absl::StrAppend(&methods, methods.empty() ? "" : " ", "Images were read as 8-bit RGB");
  if (std::ranges::any_of(traits_, &Traits::has_alpha) ||
      (aligner_ && aligner_->alignment == v1::ALIGNMENT_LANDMARKS)) {
    absl::StrAppend(&methods, " on a ", background, " background");
  }
  if (const auto files = NamesWhere([](const Traits& it) { return it.several_frames; });
      !files.empty()) {
    result.add_notes(
        absl::StrCat("Only the first frame or page of ", QuotedList(files), " was used."));
  }
  if (!aligner_) {
    absl::StrAppend(&methods, preparation.empty() ? "" : " and ", preparation, ".");
    return;
  }
  const char* fate = aligner_->no_face == v1::NO_FACE_SKIP ? "left out" : "used whole";
  absl::StrAppend(&methods, ". ", aligner_->Methods());
  if (const int64_t without = std::ranges::count_if(traits_, HasNoFace); without > 0) {
    absl::StrAppend(&methods, " Images with no face (", without, " of ", count(), ") were ", fate,
                    ".");
  }
  if (!preparation.empty()) absl::StrAppend(&methods, " The images were then ", preparation, ".");
  NoteFaces(aligner_->finder, absl::StrCat(". Such images were ", fate), result);
}

void StimulusImages::NoteFaces(const FaceFinder& finder, std::string_view fate,
                               v1::Result& result) const {
  if (const auto names = NamesWhere(HasNoFace); !names.empty()) {
    result.add_notes(absl::StrCat(NoFaceIn(finder, names), fate, "."));
  }
  if (const auto names = NamesWhere(HasSeveralFaces); !names.empty()) {
    result.add_notes(absl::StrCat("Several faces were found in ", Counted(names), ", and ",
                                  finder.Choice().empty() ? "none" : finder.Choice(),
                                  " was chosen."));
  }
}

std::vector<std::string> StimulusImages::NamesWhere(bool (*test)(const Traits&)) const {
  std::vector<std::string> names;
  for (int64_t index = 0; index < count(); ++index) {
    if (test(traits_[index])) names.push_back(Name(index));
  }
  return names;
}

}  // namespace likeness::embedding
