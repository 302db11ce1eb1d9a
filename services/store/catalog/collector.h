// Gives disk space back. Named data, jobs' tables, provenance, and whatever an unfinished job, a
// call in progress or a recent upload needs are never touched.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "services/store/disk/storage.h"

namespace likeness::store {

struct Retention {
  // Unnamed data beyond this many bytes is evicted, the least recently used first.
  int64_t disk_budget;
  // But not while a client may be about to pass it to its next job.
  std::chrono::microseconds unnamed_data = std::chrono::hours(1);
  std::chrono::microseconds uploads = std::chrono::days(1);
  std::chrono::microseconds finished_jobs = std::chrono::days(30);
};

absl::Status CollectGarbage(Storage& storage, const Retention& retention);

// Removes a name or one version, and its data at once if nothing else needs that.
absl::Status RemoveItem(Storage& storage, const std::string& project, std::string_view name);

}  // namespace likeness::store
