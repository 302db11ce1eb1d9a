#include "services/store/hub/snapshot.h"

#include "common/errors/wording.h"
#include "common/system/small_file.h"

namespace likeness::store {

absl::StatusOr<bool> CachedSnapshot::Has(const std::string& path) {
  if (!commit_.empty() && cache_.Has(commit_, path)) return true;
  if (commit_.empty() || (listing_ ? Lists(path) : !cache_.KnowsAbsent(commit_, path))) {
    unknown_.push_back(path);
  }
  return false;
}

absl::StatusOr<std::string> CachedSnapshot::Read(const std::string& path) {
  return ReadSmallFile(cache_.PathOf(commit_, path));
}

HubSnapshot::HubSnapshot(const std::string& model_id, Afford afford, Context& context)
    : CachedSnapshot(model_id), model_id_(model_id), afford_(afford), context_(context) {
  commit_.clear();
}

absl::StatusOr<bool> HubSnapshot::Has(const std::string& path) {
  const bool pinned = !commit_.empty();
  if (found_.contains(path) || (pinned && cache_.Has(commit_, path))) return true;
  if (pinned && cache_.KnowsAbsent(commit_, path)) return false;
  ASSIGN_OR_RETURN(const auto answer,
                   FindHubFile(model_id_, pinned ? commit_ : "main", path, context_));
  if (const auto* absence = std::get_if<NoHubFile>(&answer)) {
    // A mark is for ever, and other programs trust it too. The cache may be read-only.
    if (pinned && absence->certain) cache_.MarkAbsent(commit_, path).IgnoreError();
    return false;
  }
  found_[path] = std::get<HubFile>(answer);
  commit_ = found_[path].commit;
  return true;
}

absl::StatusOr<std::string> HubSnapshot::Read(const std::string& path) {
  if (found_.contains(path) && found_[path].size > kMostDescriptionBytes) {
    return BadInput(path, " is larger than ", HumanBytes(kMostDescriptionBytes), ".");
  }
  RETURN_IF_ERROR(Fetch(path));
  return CachedSnapshot::Read(path);
}

absl::Status HubSnapshot::Fetch(const std::string& path) {
  if (!found_.contains(path) || cache_.Has(commit_, path)) return absl::OkStatus();
  RETURN_IF_ERROR(afford_(found_[path].size));
  return cache_.Add(found_[path], context_);
}

}  // namespace likeness::store
