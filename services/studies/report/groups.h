#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace likeness::studies {

// Values by key. Keys, and each key's distinct values, stay in the order of their first mention.
template <typename Value>
class Groups {
 public:
  void Add(std::string_view key, const Value& value) {
    const auto [place, is_new] = places_.try_emplace(std::string(key), groups_.size());
    if (is_new) groups_.emplace_back(key, std::vector<Value>());
    std::vector<Value>& values = groups_[place->second].second;
    if (std::ranges::find(values, value) == values.end()) values.push_back(value);
  }
  auto begin() const { return groups_.begin(); }
  auto end() const { return groups_.end(); }

 private:
  std::map<std::string, size_t> places_;
  std::vector<std::pair<std::string, std::vector<Value>>> groups_;
};

}  // namespace likeness::studies
