#include "services/faces/generator/latents.h"

#include <ATen/ops/empty.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "common/data/table.h"
#include "common/errors/option.h"
#include "common/errors/wording.h"
#include "common/models/origin.h"

namespace likeness::faces {
namespace {

// The result lists each face's id and file, and travels in one message.
constexpr int64_t kMostFaces = 1'000'000;
constexpr double kListedFaceBytes = 500;
constexpr int64_t kFacesToJudge = 64;
constexpr int64_t kFewestToJudge = 256;  // Values. Any fewer would pass.

struct Space {
  v1::LatentSpace value;
  std::string_view layer;  // In an Origin.
  std::string_view name;
};
constexpr Space kSpaces[] = {{v1::LATENT_SPACE_Z, "z", "Z"},
                             {v1::LATENT_SPACE_W, "w", "W"},
                             {v1::LATENT_SPACE_W_PLUS, "w+", "W+"}};

std::string_view NameOf(v1::LatentSpace space) {
  return std::ranges::find(kSpaces, space, &Space::value)->name;
}

std::string ShapeOf(const v1::Array& array) {
  std::string shape;
  for (const v1::Dimension& dimension : array.dimensions()) {
    absl::StrAppend(&shape, shape.empty() ? "" : " × ", dimension.size());
  }
  return shape;
}

// Whether their first three moments are within four standard errors of a standard normal's.
bool LookStandardNormal(const at::Tensor& values) {
  if (values.numel() < kFewestToJudge) return false;
  const double error = 4 / std::sqrt(values.numel());
  const auto moment = [&](int power) { return values.pow(power).mean().item<double>(); };
  return std::abs(moment(1)) < error && std::abs(moment(2) - 1) < error * std::sqrt(2) &&
         std::abs(moment(3)) < error * std::sqrt(15);
}

}  // namespace

at::Tensor Truncated(const at::Tensor& w, double share, const Generator& generator) {
  if (share == 1) return w;
  const at::Tensor mean = generator.MeanW();
  return w.sub(mean).mul_(share).add_(mean);
}

std::string DescribeTruncation(double share, const Generator& generator) {
  if (share == 1) return "";
  return absl::StrCat(", truncated with ψ = ", FormatNumber(share), " towards ",
                      generator.DescribeMean());
}

std::string PaddedNumber(int64_t index, int64_t most) {
  const std::string number = absl::StrCat(index + 1);
  return std::string(std::max(absl::StrCat(most).size(), number.size()) - number.size(), '0') +
         number;
}

absl::StatusOr<Latents> Latents::Open(const v1::SynthesiseFacesRequest& request,
                                      const Generator& generator, Context& context) {
  Latents latents(request, generator, context);
  for (const auto check :
       {&Latents::CheckOrigin, &Latents::CheckShape, &Latents::SettleSpace, &Latents::CheckIds}) {
    RETURN_IF_ERROR(latents.About((latents.*check)()));
  }
  if (request.truncated_rows() > generator.rows()) {
    return AtField("truncated_rows", BadInput("truncated_rows may be at most ", generator.rows(),
                                              ", the rows of this generator's W+."));
  }
  if (request.has_truncated_rows() && request.truncation() == 1) {
    latents.notes_.push_back(absl::StrCat("Nothing was truncated: ", Option("truncated_rows"),
                                          " needs a ", Option("truncation"), " other than 1."));
  }
  v1::Dimension& faces = latents.faces_;
  if (faces.size() > kMostFaces) {
    return latents.About(BadInput("There are ", faces.size(), ", and one job draws at most ",
                                  kMostFaces, " faces. Split them."));
  }
  RETURN_IF_ERROR(context.RequireMemory(faces.size() * kListedFaceBytes, "The list of faces"));
  for (int64_t i = faces.labels_size(); i < faces.size(); ++i) {
    faces.add_labels(PaddedNumber(i, faces.size()));
  }
  return latents;
}

std::string_view Latents::space() const { return NameOf(space_); }

absl::Status Latents::About(const absl::Status& status) const {
  const std::string& label = request_.latents().label();
  return AtField("latents", Within(label.empty() ? "Latents" : "Latents " + Quoted(label), status));
}

absl::Status Latents::CheckOrigin() {
  const v1::Origin& origin = OriginOf(array_);
  const Space* stated = std::ranges::find(kSpaces, origin.layer(), &Space::layer);
  if (stated != std::end(kSpaces)) {
    space_ = stated->value;
  } else if (IsKnown(origin)) {
    return BadInput("They are features of ", DescribeOrigin(origin),
                    ". Turn them into latents with `likeness faces map`.");
  }
  const std::string difference = NetworkDifference(MakeOrigin(request_.generator(), ""), origin);
  if (difference.empty()) return absl::OkStatus();
  if (request_.other_generator()) {
    notes_.push_back(absl::StrCat("The latents come from ", difference, "."));
    return absl::OkStatus();
  }
  return BadInput("They come from ", difference,
                  ". Give that generator or, if the two share their latents, ",
                  Option("other_generator"), ".");
}

absl::Status Latents::CheckShape() {
  const auto& axes = array_.dimensions();
  const bool rows_fit =
      axes.size() == 3 && (axes[1].size() == generator_.rows() || axes[1].size() == 1);
  if ((axes.size() <= 2 || rows_fit) && axes.rbegin()->size() == generator_.units()) {
    return absl::OkStatus();
  }
  return BadInput("They are ", ShapeOf(array_), ", and this generator of ", generator_.side(),
                  " px takes n × ", generator_.units(), " (Z or W) or n × ", generator_.rows(),
                  " × ", generator_.units(), " (W+). Are they another generator's?");
}

absl::Status Latents::SettleSpace() {
  const v1::LatentSpace asked = request_.space();
  if (asked != v1::LATENT_SPACE_UNSPECIFIED) {
    if (space_ != v1::LATENT_SPACE_UNSPECIFIED && space_ != asked) {
      return BadInput("They record that they are in ", space(), ". Leave out ", Option("space"),
                      ".");
    }
    space_ = asked;
  }
  const auto& axes = array_.dimensions();
  const bool has_rows = axes.size() == 3 && axes[1].size() > 1;
  const bool may_be_one =
      axes.size() == 2 && axes[0].size() == generator_.rows() && axes[0].labels().empty();
  const bool is_told = space_ != v1::LATENT_SPACE_UNSPECIFIED;
  if (!is_told) space_ = has_rows || may_be_one ? v1::LATENT_SPACE_W_PLUS : v1::LATENT_SPACE_W;
  const bool is_plus = space_ == v1::LATENT_SPACE_W_PLUS;
  if (is_plus ? !has_rows && !may_be_one : has_rows) {
    return BadInput("They are ", ShapeOf(array_), ", which is not the shape of ", space(), ".");
  }
  const bool is_one = axes.size() == 1 || (is_plus && may_be_one);
  faces_ = is_one ? MakeDimension(kStimulusDimension, 1) : axes[0];
  faces_.set_name(kStimulusDimension);
  if (is_told || has_rows) return absl::OkStatus();
  if (!is_plus) return AssumeW();
  notes_.push_back(absl::StrCat("The ", ShapeOf(array_), " latents were taken for one face's W+. ",
                                "If each row is a face, give ", Option("space"), " as w or z."));
  return absl::OkStatus();
}

// An export would refuse the images, but only once they had all been drawn.
absl::Status Latents::CheckIds() {
  for (const std::string& id : faces_.labels()) {
    const std::filesystem::path file = id + ".png";
    if (file.is_absolute() || id.starts_with("../") ||
        file.lexically_normal().native() != file.native()) {
      return BadInput("The id ", Quoted(id), " cannot name an image within a folder. Use relative ",
                      "paths without \"..\" as ids, or import the latents with --ignore-ids.");
    }
  }
  return absl::OkStatus();
}

absl::Status Latents::AssumeW() {
  ASSIGN_OR_RETURN(const at::Tensor some, ReadStored({0, std::min(faces_.size(), kFacesToJudge)}));
  if (LookStandardNormal(some)) {
    return BadInput("They do not say whether they are Z or W, and they look like Z, which is ",
                    "standard normal. Give ", Option("space"), " as z or w.");
  }
  notes_.push_back(absl::StrCat("The latents do not say whether they are Z or W, and were taken ",
                                "for W. If they are Z, give ", Option("space"), " as z."));
  return absl::OkStatus();
}

absl::StatusOr<at::Tensor> Latents::ReadStored(ItemRange faces) const {
  const int64_t each = ElementCount(array_) / faces_.size();
  const at::Tensor stored = at::empty({faces.size(), each}, at::kFloat);
  const std::span values(stored.data_ptr<float>(), stored.numel());
  RETURN_IF_ERROR(reader_.Read(faces.begin * each, values));
  const auto bad = std::ranges::find_if_not(values, [](float x) { return std::isfinite(x); });
  if (bad == values.end()) return stored;
  const int64_t face = faces.begin + (bad - values.begin()) / each;
  return BadInput("That of face ",
                  faces_.labels().empty() ? absl::StrCat(face + 1) : Quoted(faces_.labels(face)),
                  " holds NaN or an infinite value. Leave it out, or compute it again.");
}

absl::StatusOr<at::Tensor> Latents::Read(ItemRange faces) const {
  const absl::StatusOr<at::Tensor> stored = ReadStored(faces);
  RETURN_IF_ERROR(About(stored.status()));
  const at::Tensor w = space_ == v1::LATENT_SPACE_Z ? generator_.MapToW(*stored) : *stored;
  const at::Tensor rows = w.view({faces.size(), -1, generator_.units()})
                              .expand({-1, generator_.rows(), -1})
                              .contiguous();
  const at::Tensor first =
      request_.has_truncated_rows() ? rows.narrow(1, 0, request_.truncated_rows()) : rows;
  first.copy_(Truncated(first, request_.truncation(), generator_));
  return rows;
}

}  // namespace likeness::faces
