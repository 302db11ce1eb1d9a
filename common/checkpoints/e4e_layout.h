// The checkpoints of the encoders e4e (Tov et al. 2021) and pSp (Richardson et al. 2021): a dict of
// "state_dict" (the "encoder" and its "decoder"), "latent_avg" and "opts". The two have the same
// tensors and use them differently, so only "opts" tells them apart.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/checkpoints/stylegan_layout.h"
#include "common/checkpoints/weights.h"

namespace likeness {

inline constexpr std::string_view kEncoderArchitecture = "e4e";
inline constexpr int64_t kEncoderImageSide = 256;

// All sizes are those of the file.
struct EncoderLayout {
  // Of the backbone, which has four stages. Each starts with a unit that halves the map.
  struct Unit {
    int64_t inputs;
    int64_t outputs;
    int64_t input_side;
    bool halves;
  };
  // The side of the map from which a row of W+ is read: 16, 32 or 64.
  static int64_t MapSide(int64_t row) { return row < 3 ? 16 : row < 7 ? 32 : 64; }
  std::string_view name() const { return has_deltas ? "e4e" : "pSp"; }

  std::vector<Unit> backbone;
  int64_t rows;
  int64_t units;
  bool has_deltas;  // Each later row is an offset from the first.
  bool has_mean;    // All rows are offsets from "latent_avg".
  std::map<std::string, std::vector<int64_t>> shapes;  // Of every tensor that the encoder needs.
};

// Fails, with the reason, unless the file has these tensors and no others but a decoder's.
absl::StatusOr<EncoderLayout> ReadEncoderLayout(const ModelFiles& files, Weights& weights);

// The tensors whose names have this start, by the rest of their names.
absl::StatusOr<std::map<std::string, at::Tensor>> ReadEncoderPart(const EncoderLayout& layout,
                                                                  const std::string& start,
                                                                  Weights& weights);

absl::Status CheckLatentSizes(const EncoderLayout& layout, const StyleGan& decoder);
// Also reads every tensor.
absl::StatusOr<EncoderLayout> CheckEncoder(const ModelFiles& files, const StyleGan& decoder);

}  // namespace likeness
