#pragma once

#include <cstddef>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace likeness {

// Keeps hot values near at hand, and may forget any of them. Thread-safe.
class Cache {
 public:
  virtual ~Cache() = default;
  virtual std::optional<std::string> Get(const std::string& key) = 0;
  virtual void Put(const std::string& key, std::string value) = 0;
};

// Forgets the least recently used, to stay within `capacity` bytes.
class InProcessCache : public Cache {
 public:
  explicit InProcessCache(size_t capacity) : capacity_(capacity) {}
  std::optional<std::string> Get(const std::string& key) override;
  void Put(const std::string& key, std::string value) override;

 private:
  using Entries = std::list<std::pair<std::string, std::string>>;
  void Forget(Entries::iterator entry);

  const size_t capacity_;
  std::mutex mutex_;
  size_t bytes_ = 0;
  Entries newest_first_;
  std::unordered_map<std::string_view, Entries::iterator> by_key_;
};

}  // namespace likeness
