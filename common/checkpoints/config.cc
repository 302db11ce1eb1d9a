#include "common/checkpoints/config.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "common/data/json.h"
#include "common/errors/wording.h"

namespace likeness {

absl::StatusOr<Config> Config::Read(const ModelFiles& files, const std::string& name) {
  constexpr int64_t kMostBytes = 16 << 20;
  ASSIGN_OR_RETURN(const std::string json, ReadWhole(files, name, kMostBytes));
  return Parse(name, json);
}

absl::StatusOr<Config> Config::Parse(std::string_view file_name, std::string_view json) {
  const auto root = ParseJson(json);
  if (!root.is_object()) return BadInput(file_name, " is not a JSON object. Is it truncated?");
  Config config;
  config.file_name_ = file_name;
  const auto add = [&](const std::string& key, const nlohmann::json& value) {
    if (value.is_null()) return;
    Value& option = config.options_[key];
    if (value.is_boolean()) {
      option = value.get<bool>();
    } else if (value.is_string()) {
      option = value.get<std::string>();
    } else if (value.is_number()) {
      option = std::vector{value.get<double>()};
    } else if (value.is_array() && std::ranges::all_of(value, &nlohmann::json::is_number)) {
      option = value.get<std::vector<double>>();
    } else if (value.is_array() && std::ranges::all_of(value, &nlohmann::json::is_string)) {
      option = value.get<std::vector<std::string>>();
    }
  };
  const auto add_members = [&](const auto& self, const std::string& prefix,
                               const nlohmann::json& object, int depth) -> void {
    constexpr int kDeepest = 3;
    for (const auto& [key, value] : object.items()) {
      if (!value.is_object() || depth == kDeepest) {
        add(prefix + key, value);
        continue;
      }
      // A long name is cut, or each of its members would hold a copy. No known option is so long.
      self(self, (prefix + key).substr(0, 100) + ".", value, depth + 1);
    }
  };
  add_members(add_members, "", root, 1);
  return config;
}

template <typename T>
T Config::Get(std::string_view key, T fallback, std::string_view rule) {
  read_.emplace(key);
  const auto option = options_.find(key);
  if (option == options_.end()) return fallback;
  const T* value = std::get_if<T>(&option->second);
  Require(value != nullptr, key, rule);
  return value != nullptr ? *value : fallback;
}

bool Config::Flag(std::string_view key, bool fallback) {
  return Get(key, fallback, "must be true or false");
}

std::string Config::Text(std::string_view key, std::string_view fallback) {
  return Get(key, std::string(fallback), "must be a text");
}

std::vector<std::string> Config::Texts(std::string_view key, std::vector<std::string> fallback) {
  const auto option = options_.find(key);
  if (option != options_.end() && std::holds_alternative<std::string>(option->second)) {
    return {Text(key, "")};
  }
  return Get(key, std::move(fallback), "must be a list of texts");
}

std::vector<double> Config::Numbers(std::string_view key, std::vector<double> fallback) {
  return Get(key, std::move(fallback), "must be numeric");
}

double Config::Number(std::string_view key, double fallback) {
  const std::vector<double> numbers = Numbers(key, {fallback});
  const bool fit = numbers.size() == 1 && numbers[0] > 0;
  Require(fit, key, "must be a positive number");
  return fit ? numbers[0] : fallback;
}

std::vector<int64_t> Config::Counts(std::string_view key, std::vector<int64_t> fallback,
                                    int64_t most) {
  if (!Has(key)) return fallback;
  const std::vector<double> numbers = Numbers(key, {});
  const bool fit = !numbers.empty() && std::ranges::all_of(numbers, [&](double number) {
    return number >= 1 && number <= most && number == std::floor(number);
  });
  Require(fit, key, absl::StrCat("must be whole and from 1 to ", most));
  return fit ? std::vector<int64_t>(numbers.begin(), numbers.end()) : fallback;
}

int64_t Config::Count(std::string_view key, int64_t fallback, int64_t most) {
  const std::vector<int64_t> counts = Counts(key, {fallback}, most);
  Require(counts.size() == 1, key, "must be one number");
  return counts[0];
}

std::string Config::OneOf(std::string_view key, const std::vector<std::string>& choices) {
  const std::string text = Text(key, choices[0]);
  const bool fit = std::ranges::count(choices, text) > 0;
  Require(fit, key,
          absl::StrCat("is ", Quoted(text), ", and Likeness implements only ",
                       QuotedList(choices, choices.size())));
  return fit ? text : choices[0];
}

void Config::Require(bool holds, std::string_view key, std::string_view rule) {
  if (!holds) status_.Update(BadInput(file_name_, ": The option ", Quoted(key), " ", rule, "."));
}

void Config::Ignore(std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) ignored_.emplace(key);
}

void Config::Supersede(const std::string& object, const std::string& by) {
  decltype(options_) members;
  for (const auto& [key, value] : options_) {
    if (key.starts_with(by + ".")) members[object + key.substr(by.size())] = value;
  }
  if (members.empty()) return;
  std::erase_if(options_, [&](const auto& option) {
    return option.first.starts_with(object + ".") || option.first.starts_with(by + ".");
  });
  options_.merge(members);
}

absl::StatusOr<Config> Config::Inner(const std::string& object) const {
  Config inner;
  inner.file_name_ = file_name_;
  for (const auto& [key, value] : options_) {
    if (key.starts_with(object + ".")) inner.options_[key.substr(object.size() + 1)] = value;
  }
  if (inner.options_.empty()) return BadInput(file_name_, " has no ", Quoted(object), ".");
  return inner;
}

absl::Status Config::Finish() {
  for (const auto& [key, value] : options_) {
    const std::string outer = key.substr(0, key.find('.'));
    const std::string inner = key.substr(0, key.find('.', outer.size() + 1));
    // transformers keeps its own records under names that start with an underscore.
    if (key.starts_with('_') || read_.contains(key)) continue;
    if (ignored_.contains(key) || ignored_.contains(outer) || ignored_.contains(inner)) continue;
    Require(false, key,
            "is not one that Likeness implements. If it has no effect on the features, take it "
            "out of a copy of the model's folder");
    break;
  }
  return status_;
}

}  // namespace likeness
