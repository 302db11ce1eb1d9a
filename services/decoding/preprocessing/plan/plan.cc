#include "services/decoding/preprocessing/plan/plan.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "common/errors/wording.h"
#include "services/decoding/preprocessing/plan/amplitudes.h"
#include "services/decoding/preprocessing/plan/lists.h"

namespace likeness::decoding::preprocessing {
namespace {

using Channels = std::vector<eeg::Channel>;

// Moves a field's value to its place, or blames the field.
template <typename T>
absl::Status Take(std::string_view field, absl::StatusOr<T> value, T& place) {
  if (!value.ok()) return AtField(field, value.status());
  place = *std::move(value);
  return absl::OkStatus();
}

std::vector<int> OfType(const Channels& channels, std::string_view type) {
  std::vector<int> indices;
  for (int index = 0; index < std::ssize(channels); ++index) {
    if (channels[index].type == type) indices.push_back(index);
  }
  return indices;
}

absl::StatusOr<std::vector<int>> SignalsCalled(const Channels& channels,
                                               std::span<const std::string> words) {
  ASSIGN_OR_RETURN(std::vector<int> called, ChannelsCalled(channels, words));
  for (const int index : called) {
    if (channels[index].type != "stim") continue;
    return BadInput(Quoted(channels[index].name), " is a stimulus channel, which holds codes and ",
                    "no signal. Leave it out, or change its type with --retype.");
  }
  return called;
}

absl::Status ChooseReference(Plan& plan) {
  const Channels& channels = plan.cohort.channels;
  const std::vector<std::string> words = Listed(plan.request.reference());
  if (words.empty()) return absl::OkStatus();
  for (const std::string_view type : {"eeg", "ecog", "seeg", "dbs"}) {
    if (plan.referenced.empty()) plan.referenced = OfType(channels, type);
  }
  if (plan.referenced.empty()) return BadInput("There is no EEG channel to re-reference.");
  if (words.size() == 1 && absl::EqualsIgnoreCase(words[0], "average")) {
    plan.reference = plan.referenced;
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(plan.reference, SignalsCalled(channels, words));
  const eeg::Channel& usual = channels[plan.referenced[0]];
  for (const int index : plan.reference) {
    if (channels[index].unit == usual.unit) continue;
    return BadInput(Quoted(channels[index].name), " has another unit than ", Quoted(usual.name),
                    ", and so cannot be its reference.");
  }
  return absl::OkStatus();
}

absl::Status ChooseFilters(Plan& plan) {
  const v1::PreprocessRequest& request = plan.request;
  const auto given = [](bool is, double value) { return is ? std::optional(value) : std::nullopt; };
  for (const Source& source : plan.cohort.sources) {
    std::vector<FirDesign>& designs = plan.filters.emplace_back();
    if (request.has_high_pass() || request.has_low_pass()) {
      RETURN_IF_ERROR(
          Take(request.has_low_pass() ? "low_pass" : "high_pass",
               FirDesign::Band(source.rate, given(request.has_high_pass(), request.high_pass()),
                               given(request.has_low_pass(), request.low_pass())),
               designs.emplace_back()));
    }
    if (request.notch().empty()) continue;
    RETURN_IF_ERROR(Take(
        "notch", FirDesign::Notches(source.rate, {request.notch().begin(), request.notch().end()}),
        designs.emplace_back()));
  }
  for (const eeg::Channel& channel : plan.cohort.channels) {
    plan.filtered.push_back(channel.records_brain() || channel.type == "ref_meg");
  }
  std::vector<int> others;
  RETURN_IF_ERROR(Take("also_filter",
                       SignalsCalled(plan.cohort.channels, Listed(request.also_filter())), others));
  for (const int index : others) plan.filtered[index] = true;
  // A reference that was not filtered would bring back what the filter took out.
  for (const int index : plan.reference) plan.filtered[index] = true;
  if (plan.filters[0].empty() || std::ranges::count(plan.filtered, true) > 0) {
    return absl::OkStatus();
  }
  return BadInput("There is no brain channel to filter. Use --retype or --also-filter.");
}

// Channels' names may have hyphens of their own.
std::optional<EyeSignal> Difference(const Channels& channels, const std::string& word) {
  if (FindChannel(channels, word) >= 0) return std::nullopt;
  for (size_t sign = word.find('-'); sign != word.npos; sign = word.find('-', sign + 1)) {
    const EyeSignal signal = {word, FindChannel(channels, word.substr(0, sign)),
                              FindChannel(channels, word.substr(sign + 1))};
    if (signal.plus >= 0 && signal.minus >= 0 && signal.plus != signal.minus) return signal;
  }
  return std::nullopt;
}

absl::StatusOr<std::vector<EyeSignal>> ChooseEyes(const Texts& texts, const Channels& channels) {
  std::vector<EyeSignal> eyes;
  std::vector<std::string> words;
  for (const std::string& word : Listed(texts)) {
    const std::optional<EyeSignal> difference = Difference(channels, word);
    difference ? eyes.push_back(*difference) : words.push_back(word);
  }
  ASSIGN_OR_RETURN(const std::vector<int> single,
                   texts.empty() ? OfType(channels, "eog") : SignalsCalled(channels, words));
  for (const int index : single) eyes.push_back({channels[index].name, index});
  if (!eyes.empty()) return eyes;
  return BadInput("ICA finds blinks by an EOG channel, and there is none. Give one its type, as ",
                  "in --retype VEOG=eog, or let frontal channels stand in, as in --eog Fp1,Fp2.");
}

absl::StatusOr<std::vector<std::vector<int>>> Components(const Texts& texts, const Cohort& cohort) {
  ASSIGN_OR_RETURN(const auto lists, ListedForEach(texts, cohort.ids()));
  for (const std::string& text : texts) {
    if (lists.size() == 1 || text.find(':', 1) != text.npos) continue;
    return BadInput("Each participant has components of their own. Say whose these are, as in ",
                    Quoted(absl::StrCat(cohort.participants[0].id, ":", text)), ".");
  }
  std::vector<std::vector<int>> numbers(lists.size());
  for (size_t participant = 0; participant < lists.size(); ++participant) {
    for (const std::string& word : lists[participant]) {
      int& number = numbers[participant].emplace_back();
      if (absl::SimpleAtoi(word, &number) && number >= 1) continue;
      return BadInput(Quoted(word), " is no component. They are numbered from 1.");
    }
  }
  return numbers;
}

absl::Status ChooseIca(Plan& plan) {
  const v1::PreprocessRequest& request = plan.request;
  if (!request.ica()) {
    if (request.eog().empty() && request.remove_components().empty() &&
        request.keep_components().empty() && !request.has_ica_components() &&
        !request.has_ica_step() && !request.correlation_only()) {
      return absl::OkStatus();
    }
    return AtField("ica", BadInput("The options of ICA have no effect without --ica. Add it."));
  }
  RETURN_IF_ERROR(Take("eog", ChooseEyes(request.eog(), plan.cohort.channels), plan.eyes));
  for (const EyeSignal& signal : plan.eyes) {
    for (const int index : {signal.plus, signal.minus}) {
      if (index < 0 || plan.cohort.channels[index].records_brain() ||
          std::ranges::count(plan.eog, index) > 0) {
        continue;
      }
      plan.eog.push_back(index);
      plan.filtered[index] = true;  // Or ICA would bring back what the filter took out.
    }
  }
  RETURN_IF_ERROR(Take("remove_components", Components(request.remove_components(), plan.cohort),
                       plan.removed_components));
  return Take("keep_components", Components(request.keep_components(), plan.cohort),
              plan.kept_components);
}

}  // namespace

absl::StatusOr<Plan> MakePlan(const v1::PreprocessRequest& request) {
  Plan plan{request};
  ASSIGN_OR_RETURN(plan.cohort, JoinInputs(request, plan.notes));
  RETURN_IF_ERROR(AtField("reference", ChooseReference(plan)));
  RETURN_IF_ERROR(ChooseFilters(plan));
  RETURN_IF_ERROR(ChooseIca(plan));
  ASSIGN_OR_RETURN(plan.window, ChooseWindow(request, plan.cohort));
  ASSIGN_OR_RETURN(plan.conditions, Recode(request, plan.cohort, plan.notes));
  if (plan.window && plan.conditions.names.empty()) {
    return BadInput("There is no event with a condition, and so no trial. Import the recording ",
                    "with its --events or --stim-channel, or choose another --condition-column.");
  }
  if (plan.window && !plan.conditions.left_out.empty()) {
    plan.notes.push_back(plan.conditions.left_out);
  }
  const Channels& channels = plan.cohort.channels;
  RETURN_IF_ERROR(Take("reject", ChannelLimits(request.reject(), channels), plan.most));
  RETURN_IF_ERROR(Take("reject_flat", ChannelLimits(request.reject_flat(), channels), plan.least));
  return plan;
}

}  // namespace likeness::decoding::preprocessing
