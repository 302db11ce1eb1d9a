#pragma once

#include "services/store/formats/export.h"

namespace likeness::store {

// Writes an Array or a Table as a MATLAB file: of version 7.3 if that is asked for or the data is
// too large for version 5.
absl::Status WriteMatlab(const v1::Data& data, bool version_73, ExportSink sink, Context& context);

}  // namespace likeness::store
