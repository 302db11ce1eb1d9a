#include "services/faces/generator/synthesise.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <optional>

#include "common/data/table.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "common/images/resize.h"
#include "common/jobs/rehearsal.h"
#include "common/models/origin.h"
#include "common/ops/ops.h"
#include "services/faces/generator/kernels.h"
#include "services/faces/generator/latents.h"
#include "services/faces/generator/png.h"

namespace likeness::faces {
namespace {

constexpr std::string_view kSynthetic = "synthetic";
constexpr int64_t kUsualRangeBytes = 32 << 20;
// A range's bytes are held as files, as one run, and as chunks.
constexpr int kCopiesOfRange = 3;

// A range's bytes are, for each face, the length of its file, the file, and any values.
class Synthesis {
 public:
  Synthesis(const v1::SynthesiseFacesRequest& request, const Generator& generator,
            const Latents& latents, Context& context)
      : generator_(generator),
        latents_(latents),
        context_(context),
        fingerprint_(Fingerprint(request.generator().value().model())),
        needs_(generator.PaintingNeeds(context.threads())),
        side_(request.has_size() ? std::min<int64_t>(request.size(), generator.side())
                                 : generator.side()),
        value_bytes_(request.values() ? ValueCount() * sizeof(float) : 0) {
    if (!request.values()) return;
    const std::vector<std::string> colours = {"red", "green", "blue"};
    values_.emplace(
        std::vector{latents.faces(), MakeDimension("y", generator.side()),
                    MakeDimension("x", generator.side()), MakeDimension("channel", 3, colours)},
        context);
  }

  int64_t side() const { return side_; }

  absl::Status Run(v1::Result& result) {
    const int64_t batch_bytes = needs_.batch * (3 * side_ * side_ + value_bytes_);
    const double each = needs_.painter_bytes + kCopiesOfRange * batch_bytes;
    const double shared = needs_.shared_bytes + kCopiesOfRange * kUsualRangeBytes;
    RETURN_IF_ERROR(context_.RequireMemory(shared + each, "Synthesis"));
    if (Rehearsal* rehearsal = Rehearsal::Of(context_)) return StandIn(*rehearsal, result);
    // Threads without a painter help those that have one.
    painters_.resize(
        std::min<double>((context_.memory_budget() - shared) / each, context_.threads()));
    const int64_t rounds = kUsualRangeBytes / batch_bytes / std::ssize(painters_);
    const auto compute = [this](ItemRange range) { return Compute(range); };
    const auto collect = [this](ItemRange range, std::string_view bytes) {
      return Collect(range, bytes);
    };
    RETURN_IF_ERROR(
        RunSharded({.stage = "Synthesising faces",
                    .items = latents_.faces().size(),
                    .grain = needs_.batch,
                    .most = std::max<int64_t>(rounds, 1) * std::ssize(painters_) * needs_.batch,
                    .set_up_is_kept = true,
                    .compute = compute,
                    .collect = collect},
                   context_));
    return Finish(result);
  }

 private:
  int64_t ValueCount() const { return 3 * generator_.side() * generator_.side(); }

  absl::StatusOr<std::string> Encode(const float* values, int64_t face) const {
    Image image({generator_.side(), generator_.side()});
    if (!ToBytes(values, ValueCount(), image.row(0))) {
      return AtField("latents",
                     BadInput("The image of ", Quoted(latents_.faces().labels(face)),
                              " is not finite: its latent is far too large for this generator."));
    }
    if (const Size size = {side_, side_}; size != image.size()) {
      image = Resize(image, size, {0, 0, size}, Bicubic(), /*height_first=*/false);
    }
    ASSIGN_OR_RETURN(const std::string file, EncodeSyntheticPng(image, fingerprint_));
    const int64_t length = std::ssize(file);
    return absl::StrCat(BytesOf<int64_t>({&length, 1}), file,
                        BytesOf<float>({values, value_bytes_ / sizeof(float)}));
  }

  absl::Status PaintBatch(Painter& painter, ItemRange faces, std::span<std::string> records) {
    ASSIGN_OR_RETURN(const at::Tensor latents, latents_.Read(faces));
    ASSIGN_OR_RETURN(const at::Tensor images, painter.Paint(latents, context_));
    return context_.ParallelFor(faces.size(), [&](int64_t i, int) -> absl::Status {
      ASSIGN_OR_RETURN(records[i],
                       Encode(images.data_ptr<float>() + i * ValueCount(), faces.begin + i));
      context_.Advance();
      return absl::OkStatus();
    });
  }

  absl::StatusOr<std::string_view> Compute(ItemRange range) {
    std::vector<std::string> records(range.size());
    const int64_t batches = (range.size() + needs_.batch - 1) / needs_.batch;
    std::atomic<int64_t> next = 0;
    const auto work = [&](int64_t worker, int) {
      KeepWorkOnThisThread();
      std::unique_ptr<Painter>& painter = painters_[worker];
      if (painter == nullptr) painter = generator_.NewPainter();
      for (int64_t batch = next++; batch < batches; batch = next++) {
        const int64_t first = range.begin + batch * needs_.batch;
        RETURN_IF_ERROR(PaintBatch(*painter, {first, std::min(first + needs_.batch, range.end)},
                                   std::span(records).subspan(first - range.begin)));
      }
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(context_.ParallelFor(std::min(batches, std::ssize(painters_)), work));
    bytes_.clear();
    for (const std::string& record : records) bytes_ += record;
    return bytes_;
  }

  absl::Status Collect(ItemRange range, std::string_view bytes) {
    std::vector<std::string_view> files;
    std::vector<float> values(value_bytes_ / sizeof(float));
    for (int64_t i = 0; i < range.size(); ++i) {
      int64_t length = 0;
      std::memcpy(&length, bytes.data(), sizeof(length));
      files.push_back(bytes.substr(sizeof(length), length));
      bytes.remove_prefix(sizeof(length) + length);
      set_.add_images();
      if (!values_) continue;
      std::memcpy(values.data(), bytes.data(), value_bytes_);  // They lie at any offset.
      bytes.remove_prefix(value_bytes_);
      RETURN_IF_ERROR(values_->Append(values));
    }
    return context_.ParallelFor(range.size(), [&](int64_t i, int) -> absl::Status {
      const int64_t face = range.begin + i;
      ASSIGN_OR_RETURN(*set_.mutable_images(face),
                       WriteFile(latents_.faces().labels(face) + ".png", files[i], context_));
      return absl::OkStatus();
    });
  }

  // One grey image stands for them all.
  absl::Status StandIn(Rehearsal& rehearsal, v1::Result& result) {
    if (values_ || rehearsal.brief()) return StopBeforeComputing();
    rehearsal.StandIn();
    ASSIGN_OR_RETURN(const std::string grey, Encode(std::vector<float>(ValueCount()).data(), 0));
    RETURN_IF_ERROR(Collect({0, 1}, grey));
    for (int face = 1; face < latents_.faces().size(); ++face) {
      v1::File& image = *set_.add_images() = set_.images(0);
      image.set_path(latents_.faces().labels(face) + ".png");
    }
    return Finish(result);
  }

  absl::Status Finish(v1::Result& result) {
    *set_.mutable_ids() = latents_.faces().labels();
    for (const v1::Column& column : latents_.faces().attributes()) {
      if (column.name() != kSynthetic) *set_.add_attributes() = column;
    }
    v1::Column& mark = *set_.add_attributes();
    mark.set_name(kSynthetic);
    mark.set_description("A generator drew the image.");
    for (int i = 0; i < set_.ids_size(); ++i) mark.add_texts("yes");
    v1::Output& images = *result.add_outputs();
    images.set_title("Synthetic images");
    images.mutable_figure()->mutable_contact_sheet()->set_row_title("Synthetic");
    *images.mutable_data()->mutable_stimulus_set() = std::move(set_);
    if (!values_) return absl::OkStatus();
    v1::Output& values = *result.add_outputs();
    values.set_name("values");
    values.set_title("The generator's values");
    ASSIGN_OR_RETURN(*values.mutable_data()->mutable_array(), values_->Finish());
    return absl::OkStatus();
  }

  const Generator& generator_;
  const Latents& latents_;
  Context& context_;
  const std::string fingerprint_;
  const Generator::Needs needs_;
  const int64_t side_;
  const int64_t value_bytes_;  // For each face.
  std::vector<std::unique_ptr<Painter>> painters_;
  std::string bytes_;
  v1::StimulusSet set_;
  std::optional<ArrayWriter<float>> values_;
};

std::string Methods(const v1::SynthesiseFacesRequest& request, const Generator& generator,
                    const Latents& latents, int64_t side) {
  std::string truncation = DescribeTruncation(request.truncation(), generator);
  if (!truncation.empty() && request.has_truncated_rows()) {
    truncation += " in the first " + Counted(request.truncated_rows(), "row");
  }
  return absl::StrCat(
      "The StyleGAN2 generator ", Quoted(MakeOrigin(request.generator(), "").model()), " drew ",
      Counted(latents.faces().size(), "image"), " of ", generator.side(), " px with ",
      generator.DescribeNoise(), ", from latents in ", latents.space(), truncation, ".",
      side < generator.side() ? absl::StrCat(" They were shrunk to ", side, " px (bicubic).") : "");
}

}  // namespace

absl::StatusOr<v1::Result> SynthesiseFaces(const v1::SynthesiseFacesRequest& request,
                                           Context& context) {
  const auto loaded = LoadGenerator(request.generator(), context);
  RETURN_IF_ERROR(AtField("generator", loaded.status()));
  const Generator& generator = **loaded;
  ASSIGN_OR_RETURN(const Latents latents, Latents::Open(request, generator, context));
  Synthesis synthesis(request, generator, latents, context);
  v1::Result result;
  RETURN_IF_ERROR(synthesis.Run(result));
  result.set_methods(Methods(request, generator, latents, synthesis.side()));
  for (const std::string& note : latents.notes()) result.add_notes(note);
  if (request.size() > generator.side()) {
    result.add_notes(absl::StrCat("The generator draws ", generator.side(),
                                  " px, and its images were not enlarged."));
  }
  return result;
}

}  // namespace likeness::faces
