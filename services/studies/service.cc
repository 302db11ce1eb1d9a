#include "services/studies/service.h"

namespace likeness::studies {

std::vector<Analysis> Analyses() { return {}; }

absl::StatusOr<v1::CheckStudyResponse> CheckStudy(const v1::CheckStudyRequest&) {
  return absl::UnimplementedError("CheckStudy");
}

}  // namespace likeness::studies
