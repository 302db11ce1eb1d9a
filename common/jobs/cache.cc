#include "common/jobs/cache.h"

namespace likeness {

std::optional<std::string> InProcessCache::Get(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return std::nullopt;
  newest_first_.splice(newest_first_.begin(), newest_first_, found->second);
  return found->second->second;
}

void InProcessCache::Put(const std::string& key, std::string value) {
  const std::lock_guard lock(mutex_);
  if (const auto found = by_key_.find(key); found != by_key_.end()) Forget(found->second);
  if (key.size() + value.size() > capacity_) return;
  bytes_ += key.size() + value.size();
  newest_first_.emplace_front(key, std::move(value));
  by_key_[newest_first_.front().first] = newest_first_.begin();
  while (bytes_ > capacity_) Forget(std::prev(newest_first_.end()));
}

void InProcessCache::Forget(Entries::iterator entry) {
  bytes_ -= entry->first.size() + entry->second.size();
  by_key_.erase(entry->first);
  newest_first_.erase(entry);
}

}  // namespace likeness
