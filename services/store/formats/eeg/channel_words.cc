#include "services/store/formats/eeg/channel_words.h"

#include <utility>

#include "absl/strings/match.h"
#include "common/data/names.h"
#include "common/eeg/layout.h"

namespace likeness::store {
namespace {

constexpr std::pair<std::string_view, ChannelUnit> kUnits[] = {
    {"v volt volts", {"V", 1}},
    {"mv millivolt millivolts", {"V", 1e-3}},
    // The micro sign, the Greek letter, the first as UTF-8 taken for Latin-1, and Shift JIS's.
    {"uv \u00B5v \u03BCv \u00C2\u00B5v \u0083\u00CAv microv microvolt microvolts", {"V", 1e-6}},
    {"nv", {"V", 1e-9}},
    {"t tesla", {"T", 1}},
    {"pt", {"T", 1e-12}},
    {"ft", {"T", 1e-15}},
    {"t/m", {"T/m", 1}},
    {"ft/cm", {"T/m", 1e-13}}};

// Those of BIDS, EDF+ and EEGLAB, where they are not MNE's.
constexpr std::pair<std::string_view, std::string_view> kTypes[] = {
    {"mag", "megmag meggradaxial"},
    {"grad", "meggradplanar meggrad"},
    {"ref_meg", "megrefmag megrefgradaxial megrefgradplanar"},
    {"eog", "heog veog"},
    {"ecg", "ekg"},
    {"stim", "trig trigger status"},
    {"misc",
     "adc audio bio chpi dac erg event exci eyegaze eyetrack fiterr gsr hlu ias light mcg megother "
     "pd ppg pupil sao2 sound spo2 sysclock syst temp temperature"}};

}  // namespace

std::optional<ChannelUnit> UnitCalled(std::string_view word) {
  for (const auto& [spellings, unit] : kUnits) {
    if (IsOneOf(word, spellings)) return unit;
  }
  return std::nullopt;
}

std::optional<double> VoltsIn(std::string_view word) {
  const std::optional<ChannelUnit> unit = UnitCalled(word);
  return unit && unit->si == "V" ? std::optional(unit->scale) : std::nullopt;
}

std::string TypeCalled(std::string_view word) {
  for (const auto& [type, spellings] : kTypes) {
    if (IsOneOf(word, spellings)) return std::string(type);
  }
  return eeg::ChannelType(word).value_or("");
}

std::string_view TypeInName(std::string_view name) {
  for (const std::string_view type : {"eog", "ecg", "emg"}) {
    if (absl::StrContainsIgnoreCase(name, type)) return type;
  }
  if (absl::StrContainsIgnoreCase(name, "ekg")) return "ecg";
  return HasWord(name, "trigger triggers trig trg status sti stim marker markers event events")
             ? "stim"
             : "";
}

}  // namespace likeness::store
