#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/jobs/analysis.h"
#include "common/jobs/cache.h"
#include "services/store/catalog/catalog.h"

namespace likeness::store {

// A field that every job's request has: "name" or "request_id".
std::string CommonField(const Message& request, std::string_view field);

// Finds results by their provenance, so that nothing is computed twice. Thread-safe after Register.
class ResultKeys {
 public:
  explicit ResultKeys(Cache& cache);

  void Register(const Analysis& analysis) { precisions_[analysis.method] = analysis.precision; }

  // What this build would record for the request, whose inputs are digests.
  absl::StatusOr<v1::Provenance> ProvenanceOf(const Message& request) const;

  // The stored result for the request, if its outputs are all still there.
  absl::StatusOr<std::optional<v1::Result>> Recall(Catalog& catalog, const Message& request) const;

 private:
  Cache& cache_;
  const std::string device_;
  std::map<const MethodDescriptor*, std::string> precisions_;
};

}  // namespace likeness::store
