#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "common/data/spelling.h"

namespace likeness::statistics::behaviour {

// Finds a participant or stimulus that another table names, where a spreadsheet may have dropped
// leading zeros, or a typist changed the letter case.
class NameIndex {
 public:
  static constexpr int kNone = -1;

  explicit NameIndex(std::span<const std::string> names = {}) {
    for (size_t i = 0; i < names.size(); ++i) Add(names[i], i);
  }

  // A name that was added earlier keeps its code.
  void Add(const std::string& name, int code) {
    if (!exact_.try_emplace(name, code).second) return;
    int& loose = loose_.try_emplace(Loosely(name), code).first->second;
    if (loose != code) loose = kNone;
  }

  int Find(std::string_view name) const {
    if (const auto found = exact_.find(name); found != exact_.end()) return found->second;
    const auto found = loose_.find(Loosely(name));
    return found == loose_.end() ? kNone : found->second;
  }

  std::set<int> Codes() const {
    std::set<int> codes;
    for (const auto& [name, code] : exact_) codes.insert(code);
    return codes;
  }

 private:
  static std::string Loosely(std::string_view name) { return Folded(WithoutZeros(name)); }

  absl::flat_hash_map<std::string, int> exact_, loose_;
};

}  // namespace likeness::statistics::behaviour
