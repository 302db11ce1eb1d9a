// The arrays in a file of torch.save's. Its pickle is read as plain data, as that of weights is.
#pragma once

#include <vector>

#include "services/store/formats/arrays/child_parser.h"

namespace likeness::store {

// Each tensor, list of tensors and list of texts, named by the keys of the dicts around it, as in
// "a.latent". `file` must outlive them.
absl::StatusOr<std::vector<Variable>> ReadTorchVariables(const v1::File& file, Context& context);

}  // namespace likeness::store
