#include "services/store/hub/hub.h"

namespace likeness::store {

absl::StatusOr<std::string> PublishedModelId(std::string_view) {
  return absl::UnimplementedError("PublishedModelId");
}

absl::StatusOr<v1::Model> PullModel(const std::string&, Context&) {
  return absl::UnimplementedError("PullModel");
}

}  // namespace likeness::store
