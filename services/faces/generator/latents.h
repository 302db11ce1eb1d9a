// A request's latents, as the W+ that its generator takes.
#pragma once

#include <ATen/core/Tensor.h>

#include <string>
#include <vector>

#include "common/compute/sharding.h"
#include "common/data/array.h"
#include "likeness/v1/synthesis.pb.h"
#include "services/faces/generator/generator.h"

namespace likeness::faces {

// Moves W or W+ towards the generator's mean, and keeps `share` of the distance.
at::Tensor Truncated(const at::Tensor& w, double share, const Generator& generator);
// Such as ", truncated with ψ = 0.7 towards ...". Empty for a share of 1.
std::string DescribeTruncation(double share, const Generator& generator);

// A number from 1, with enough zeros before it that names sort alike in any program.
std::string PaddedNumber(int64_t index, int64_t most);

// Thread-safe.
class Latents {
 public:
  // Refuses those that do not belong to the generator. Both must outlive the result.
  static absl::StatusOr<Latents> Open(const v1::SynthesiseFacesRequest& request,
                                      const Generator& generator, Context& context);

  // With ids, which are numbers if the latents have none.
  const v1::Dimension& faces() const { return faces_; }
  // "Z", "W" or "W+".
  std::string_view space() const;
  const std::vector<std::string>& notes() const { return notes_; }

  // [face, row, unit], truncated as the request asks.
  absl::StatusOr<at::Tensor> Read(ItemRange faces) const;

 private:
  Latents(const v1::SynthesiseFacesRequest& request, const Generator& generator, Context& context)
      : request_(request),
        generator_(generator),
        array_(request.latents().value().array()),
        reader_(array_, context.chunks()) {}

  absl::Status About(const absl::Status& status) const;
  absl::Status CheckOrigin();
  absl::Status CheckShape();
  absl::Status SettleSpace();
  absl::Status CheckIds();
  absl::Status AssumeW();
  absl::StatusOr<at::Tensor> ReadStored(ItemRange faces) const;

  const v1::SynthesiseFacesRequest& request_;
  const Generator& generator_;
  const v1::Array& array_;
  ArrayReader reader_;
  v1::LatentSpace space_ = v1::LATENT_SPACE_UNSPECIFIED;
  v1::Dimension faces_;
  std::vector<std::string> notes_;
};

}  // namespace likeness::faces
