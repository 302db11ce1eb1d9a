#pragma once

#include "services/store/formats/export.h"

namespace likeness::store {

// Writes a Table or an Array as "csv", "tsv" or "xlsx", so that importing it gives
// the same values. One RDM is a square matrix, and several are a long table. Values over time
// have a column for each time.
absl::Status WriteSheet(const v1::Data& data, std::string_view format, ExportSink sink,
                        Context& context);

}  // namespace likeness::store
