#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/jobs/analysis.h"
#include "common/jobs/cache.h"
#include "services/store/catalog/catalog.h"
#include "services/store/disk/chunk_files.h"

namespace likeness::store {

// Finds results by their provenance, so that nothing is computed twice. Thread-safe after Register.
class ResultKeys {
 public:
  explicit ResultKeys(Cache& cache);

  void Register(const Analysis& analysis) { precisions_[analysis.method] = analysis.precision; }

  // What this build would record for the request, whose inputs are digests.
  absl::StatusOr<v1::Provenance> ProvenanceOf(const Message& request) const;

  // The stored result for the request, if its outputs are all still there.
  absl::StatusOr<std::optional<v1::Result>> Recall(Catalog& catalog, const Message& request,
                                                   ChunkLease& lease) const;

 private:
  Cache& cache_;
  const std::string device_;
  std::map<const MethodDescriptor*, std::string> precisions_;
};

}  // namespace likeness::store
