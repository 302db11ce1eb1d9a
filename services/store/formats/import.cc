#include "services/store/formats/import.h"

namespace likeness::store {

absl::StatusOr<v1::Result> Import(const v1::ImportRequest&, Context&) {
  return absl::UnimplementedError("Import");
}

}  // namespace likeness::store
