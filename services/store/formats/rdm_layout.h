// Which axes of a bare array hold the stimuli or pairs of its RDMs.
#pragma once

#include "services/store/formats/arrays/tensor.h"
#include "services/store/formats/importing.h"

namespace likeness::store {

// Whether the axes after the first `fixed_axes` could hold RDMs in any layout.
bool MayHoldRdms(const Tensor& tensor, int fixed_axes);

// Moves the stimuli or pairs to the end, and names the dimensions. The first `fixed_axes` are known
// to hold neither. Refuses an array that could as well be read in two ways.
absl::StatusOr<LabelledTensor> ArrangeRdms(Tensor tensor, int fixed_axes, Importing& importing);

// The refusal of values whose name leaves open whether higher means more alike.
absl::Status MayBeSimilarities(std::string_view name);

// Reads the RDMs of a LabelledTensor as pairs of dissimilarities, in the file's order of stimuli,
// as the request's options say. Not thread-safe.
class RdmReader {
 public:
  RdmReader(const LabelledTensor& rdms, int64_t buffer_bytes, Importing& importing);
  // The pairs last until the next call.
  absl::StatusOr<std::span<const double>> Read(int64_t index);

 private:
  absl::Status Condense(int64_t index);
  absl::Status ToDissimilarities();

  const LabelledTensor& rdms_;
  Importing& importing_;
  const int64_t stimuli_;
  const std::vector<std::string> ids_;
  TensorReader<double> reader_;
  std::vector<double> square_, pairs_;
};

}  // namespace likeness::store
