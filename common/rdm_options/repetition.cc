#include "common/rdm_options/repetition.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "common/api/commands.h"
#include "common/data/names.h"
#include "common/errors/option.h"
#include "common/errors/wording.h"
#include "common/rdm_options/checks.h"

namespace likeness {
namespace {

using Request = v1::ComputeSuppressionRdmsRequest;
using Setting = RepetitionOptions::Setting;

constexpr v1::RepetitionEffect kFatigue = v1::REPETITION_EFFECT_FATIGUE,
                               kSharpening = v1::REPETITION_EFFECT_SHARPENING,
                               kNone = v1::REPETITION_EFFECT_NONE;
constexpr size_t kMostSettings = 1000;
constexpr double kUsualShare = 0.95;

struct Rule {
  std::string_view name;
  v1::RepetitionEffect mechanism;
  double usual;
  const google::protobuf::RepeatedField<double>& (Request::*given)() const;
  std::string_view description;
};

// In the order of RepetitionOptions' parameters.
constexpr Rule kRules[RepetitionOptions::kParameterCount] = {
    {"beta", kFatigue, 0.9, &Request::beta, "The share of the units that tire"},
    {"alpha", kFatigue, 0.5, &Request::alpha, "The strongest unit's loss in an immediate repeat"},
    {"delayed_alpha", kFatigue, 0.05, &Request::delayed_alpha, "The same in a delayed repeat"},
    {"theta", kSharpening, 0.5, &Request::theta,
     "The share that falls silent in an immediate repeat"},
    {"delayed_theta", kSharpening, 0.05, &Request::delayed_theta, "The same in a delayed repeat"},
};

absl::StatusOr<std::vector<v1::RepetitionEffect>> MechanismsOf(const Request& request) {
  if (request.mechanisms().empty()) return std::vector{kFatigue, kSharpening, kNone};
  std::vector<v1::RepetitionEffect> mechanisms;
  for (const int given : request.mechanisms()) {
    if (given == 0 || !v1::RepetitionEffect_IsValid(given) ||
        std::ranges::count(mechanisms, given) > 0) {
      return AtField("mechanisms",
                     BadInput("mechanisms must be among fatigue, sharpening and none, each once."));
    }
    mechanisms.push_back(static_cast<v1::RepetitionEffect>(given));
  }
  return mechanisms;
}

absl::StatusOr<std::vector<double>> ValuesOf(const Rule& parameter, const Request& request,
                                             bool used) {
  const auto& given = (request.*parameter.given)();
  if (given.empty()) return std::vector{parameter.usual};
  if (!used) {
    return AtField(parameter.name,
                   BadInput("The option ", Option(parameter.name), " goes with the mechanism ",
                            Spelling(parameter.mechanism), ". Remove it, or add that."));
  }
  std::vector<double> values;
  for (const double value : given) {
    RETURN_IF_ERROR(CheckShare(value, parameter.name, parameter.name));
    if (std::ranges::count(values, value) > 0) {
      return AtField(parameter.name, BadInput(parameter.name, " has ", FormatNumber(value),
                                              " twice. Give each value once."));
    }
    values.push_back(value);
    if (values.size() > kMostSettings) break;  // Enough to be refused.
  }
  return values;
}

absl::Status AddSettings(v1::RepetitionEffect mechanism, RepetitionOptions& options) {
  std::vector<Setting>& all = options.settings;
  std::vector<Setting> settings = {{mechanism, Spelling(mechanism)}};
  for (int p = 0; p < RepetitionOptions::kParameterCount; ++p) {
    const bool applies = kRules[p].mechanism == mechanism;
    const std::vector<double>& values = options.parameters[p].values;
    if (all.size() + settings.size() * (applies ? values.size() : 1) > kMostSettings) {
      return BadInput("The values of alpha, beta and theta make over ", kMostSettings,
                      " settings. Give fewer, or split the request.");
    }
    if (!applies) continue;
    for (const Setting& partial : std::exchange(settings, {})) {
      for (const double value : values) {
        Setting& setting = settings.emplace_back(partial);
        setting.values[p] = value;
        if (values.size() == 1) continue;
        absl::StrAppend(&setting.label, " ", kRules[p].name, "=", FormatNumber(value));
      }
    }
  }
  all.insert(all.end(), settings.begin(), settings.end());
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> PresentationsOf(const Request& request) {
  const auto& given = request.presentations();
  if (given.empty()) return std::vector<std::string>{"new", "immediate", "delayed"};
  std::vector<std::string> names;
  for (const std::string& word : given) {
    for (const std::string_view name : absl::StrSplit(word, ',')) {
      names.push_back(StimulusId(absl::StripAsciiWhitespace(name)));
    }
  }
  if (names.size() == RepetitionOptions::kPresentations && AreDistinct(names) &&
      std::ranges::count(names, "") == 0) {
    return names;
  }
  return AtField("presentations",
                 BadInput("presentations must be 3 distinct names: of the first presentation, the ",
                          "immediate repeat and the delayed repeat."));
}

}  // namespace

absl::StatusOr<RepetitionOptions> RepetitionOptions::Of(const Request& request, int64_t stimuli) {
  RepetitionOptions options;
  ASSIGN_OR_RETURN(options.mechanisms, MechanismsOf(request));
  for (int p = 0; p < kParameterCount; ++p) {
    const bool used = std::ranges::count(options.mechanisms, kRules[p].mechanism) > 0;
    options.parameters[p] = {kRules[p].name, kRules[p].description};
    ASSIGN_OR_RETURN(options.parameters[p].values, ValuesOf(kRules[p], request, used));
  }
  for (const v1::RepetitionEffect mechanism : options.mechanisms) {
    RETURN_IF_ERROR(AddSettings(mechanism, options));
  }
  ASSIGN_OR_RETURN(options.presentations, PresentationsOf(request));
  if (request.without_pca() && (request.has_pca() || request.has_components())) {
    return AtField("without_pca", BadInput("without_pca rules out ", Option("pca"), " and ",
                                           Option("components"), ". Remove one."));
  }
  if (!request.without_pca() && !request.has_components()) options.pca = kUsualShare;
  if (request.has_pca()) options.pca = request.pca();
  RETURN_IF_ERROR(CheckPca(options.pca, request.components(), kPresentations * stimuli));
  return options;
}

}  // namespace likeness
