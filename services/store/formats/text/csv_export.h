#pragma once

#include "services/store/formats/export.h"

namespace likeness::store {

// Writes a Table, a StimulusSet or an Array so that importing it gives the same values. One RDM is
// a square matrix, and several are a long table.
absl::Status WriteCsv(const v1::Data& data, char separator, ExportSink sink, Context& context);

}  // namespace likeness::store
