#include "services/store/formats/export.h"

namespace likeness::store {

absl::Status Export(const v1::ExportRequest&, ExportSink, Context&) {
  return absl::UnimplementedError("Export");
}

}  // namespace likeness::store
