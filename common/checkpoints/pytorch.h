// The files of torch.save, after torch/serialization.py. Each has a pickle, whose tensors are views
// of storages that lie elsewhere in the file. There have been three forms:
//
//   zip     since PyTorch 1.6: an archive of NAME/data.pkl and NAME/data/KEY for each storage
//   legacy  five pickles in a row, and then each storage after its count of values
//   tar     the first, in which torchvision's early ResNets were published
#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"
#include "common/checkpoints/state_dict.h"
#include "common/checkpoints/tensor_index.h"

namespace likeness {

// Names the tensors to index, among all that was pickled. FindStateDict is one such.
using ChooseTensors = absl::FunctionRef<absl::StatusOr<PickledTensors>(const Pickled& root)>;
using PyTorchReader = absl::StatusOr<TensorIndex>(const ByteSource& file, ChooseTensors choose,
                                                  int64_t memory_budget);

// The reader for the form that has these first 512 bytes, or null.
PyTorchReader* PyTorchReaderFor(std::string_view start);

}  // namespace likeness
