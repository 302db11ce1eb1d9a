#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <vector>

namespace likeness {

// What passes between training and the portable Ops of one pass, through their Workspace.
struct Tape {
  // What becomes of an Op none of whose tensors requires a gradient.
  enum class Frozen {
    kComputed,
    kSkipped,  // Its output is left unset: the recorder supplies the values that matter.
    kSpoiled,  // Likewise, but set to NaN, to prove that the others do not.
  };
  // A weight's product with one row for each image. The weight's gradient is far larger than its
  // two factors, `input` and the gradient of `output`, so autograd is kept from forming it.
  struct ThinProduct {
    at::Tensor weight;
    at::Tensor input;
    at::Tensor output;
  };

  Frozen frozen = Frozen::kComputed;
  bool keeps_thin_products = false;
  std::vector<ThinProduct> thin_products;
  int64_t graph_bytes = 0;                      // Roughly what is held for the backward pass.
  std::map<const void*, int64_t> weight_bytes;  // Of the Ops, by storage.
};

}  // namespace likeness
