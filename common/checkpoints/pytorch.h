// The files of torch.save, after torch/serialization.py. Each has a pickle, whose tensors are views
// of storages that lie elsewhere in the file. There have been three forms:
//
//   zip     since PyTorch 1.6: an archive of NAME/data.pkl and NAME/data/KEY for each storage
//   legacy  five pickles in a row, and then each storage after its count of values
//   tar     the first, in which torchvision's early ResNets were published
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "common/checkpoints/tensor_index.h"

namespace likeness {

using PyTorchReader = absl::StatusOr<TensorIndex>(const ByteSource& file);

// The reader for the form that has these first 512 bytes, or null.
PyTorchReader* PyTorchReaderFor(std::string_view start);

// The texts and whole numbers (booleans as 0 and 1) in the dict "opts", in which some training
// scripts keep their options. None, if the file has no such dict or is not a checkpoint.
absl::StatusOr<std::map<std::string, std::string>> ReadTrainingOptions(const ByteSource& file);

}  // namespace likeness
