#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/checkpoints/model_files.h"

namespace likeness {

// The options in one of a model's JSON files; "size.height" is one within an object. A getter
// returns its fallback if the option is absent or null. If the option is unfit, it does so too,
// and Finish() reports it. Not thread-safe.
class Config {
 public:
  static absl::StatusOr<Config> Read(const ModelFiles& files, const std::string& name);
  static absl::StatusOr<Config> Parse(std::string_view file_name, std::string_view json);

  bool Has(std::string_view key) const { return options_.contains(key); }
  bool Flag(std::string_view key, bool fallback);
  std::string Text(std::string_view key, std::string_view fallback);
  // Positive.
  double Number(std::string_view key, double fallback);
  // From 1 to `most`.
  int64_t Count(std::string_view key, int64_t fallback, int64_t most);
  std::vector<int64_t> Counts(std::string_view key, std::vector<int64_t> fallback, int64_t most);
  // A lone number is a list of one.
  std::vector<double> Numbers(std::string_view key, std::vector<double> fallback);
  // A lone text is a list of one.
  std::vector<std::string> Texts(std::string_view key, std::vector<std::string> fallback);
  // The first choice is the fallback.
  std::string OneOf(std::string_view key, const std::vector<std::string>& choices);

  // Makes Finish() fail, unless `holds`. `rule` continues "The option X ".
  void Require(bool holds, std::string_view key, std::string_view rule);
  // Declares options, with all that is within them, to have no effect on features.
  void Ignore(std::initializer_list<std::string_view> keys);
  // If there is an object called `by`, it takes the place of `object`.
  void Supersede(const std::string& object, const std::string& by);
  // The options within an object, as if they were a file of their own. Fails if there are none.
  absl::StatusOr<Config> Inner(const std::string& object) const;

  // The first fault so far.
  const absl::Status& status() const { return status_; }
  // Also refuses any option that was neither read nor ignored: it may ask for another network.
  absl::Status Finish();

 private:
  // The monostate stands for anything else.
  using Value = std::variant<std::monostate, bool, std::string, std::vector<double>,
                             std::vector<std::string>>;

  template <typename T>
  T Get(std::string_view key, T fallback, std::string_view rule);

  std::string file_name_;
  std::map<std::string, Value, std::less<>> options_;
  std::set<std::string, std::less<>> read_;
  std::set<std::string, std::less<>> ignored_;
  absl::Status status_;
};

}  // namespace likeness
