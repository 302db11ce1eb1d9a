#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <map>
#include <string>

#include "common/ops/tape.h"
#include "services/embedding/networks/network.h"

namespace likeness::embedding {

// The [image, unit] of some frozen layers, by name, from which a pass goes on.
using Given = std::map<std::string, at::Tensor, std::less<>>;
// Gives an [image, unit] to multiply by, for each place in turn at which a network has dropout.
using Masks = std::function<at::Tensor(int64_t place, int64_t units)>;

// The head's [image, class], with its graph. Where layers are given, the images' pixels and the
// frozen Ops do not matter, and the tape may have those skipped. Without masks, nothing is dropped.
at::Tensor Logits(const Network& network, Batch batch, Given given, const Masks& masks, Tape& tape);

}  // namespace likeness::embedding
