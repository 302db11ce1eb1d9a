// NumPy's npy format, versions 1 to 3, and the sidecar that keeps an array's labels beside it.
#pragma once

#include <vector>

#include "services/store/formats/arrays/tensor.h"
#include "services/store/formats/export.h"
#include "services/store/formats/files.h"

namespace likeness::store {

// Reads the header, and checks that the elements it promises are all there.
// NOT_FOUND if it has none.
absl::StatusOr<Tensor> ParseNpy(Bytes bytes);

// An npy file of numbers. It has dimensions only if a sidecar was written for these very bytes.
absl::StatusOr<LabelledTensor> ReadNpy(const DataFile& file, Importing& importing);

// Writes the npy file, with RDMs as square matrices, and then its sidecar.
absl::Status WriteNpy(const v1::Array& array, ExportSink sink, Context& context);

}  // namespace likeness::store
