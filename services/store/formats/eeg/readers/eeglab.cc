// EEGLAB: a MATLAB file (.set), whose samples are in it or in a file of floats beside it (.fdt).
#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/data/names.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "services/store/formats/eeg/channel_words.h"
#include "services/store/formats/eeg/readers/companions.h"
#include "services/store/formats/eeg/readers/conventions.h"
#include "services/store/formats/eeg/readers/eeglab_fields.h"
#include "services/store/formats/eeg/readers/sample_grid.h"

namespace likeness::store {
namespace {

constexpr double kMicrovolt = 1e-6;
constexpr std::string_view kRemedy = "Save it again from EEGLAB.";
// Fields of an event that say nothing of the experiment.
constexpr std::string_view kEventFields = "type latency epoch duration urevent";
// Those that a recording's table of events has of its own.
constexpr std::string_view kEventColumns = "sample onset name trigger";

absl::StatusOr<int64_t> CountIn(EeglabFields& fields, const std::string& name) {
  const double count = fields[name].elements.empty() ? 1 : fields[name].Number(0, "");
  if (count >= 1 && count < 1e12 && count == std::floor(count)) return static_cast<int64_t>(count);
  return BadInput("EEG.", name, " is ", count, ", and must be a count. ", kRemedy);
}

absl::Status DescribeChannels(const StructArray& places, EegFile& eeg, Importing& importing) {
  if (!places.elements.empty() && places.elements.size() != eeg.channels.size()) {
    return BadInput("EEG.chanlocs describes ", Counted(std::ssize(places.elements), "channel"),
                    ", and EEG.nbchan is ", eeg.channels.size(), ". ", kRemedy);
  }
  std::vector<std::string> unknown;
  for (size_t i = 0; i < eeg.channels.size(); ++i) {
    eeg::Channel& channel = eeg.channels[i];
    channel.name =
        places.elements.empty() ? absl::StrFormat("EEG %03d", i) : TextOf(places.At(i, "labels"));
    const std::string stated(absl::StripAsciiWhitespace(TextOf(places.At(i, "type"))));
    const std::string type = TypeCalled(stated);
    if (!type.empty()) {
      channel.type = type;
    } else if (!stated.empty()) {
      unknown.push_back(absl::StrCat(channel.name, ": ", stated));
    }
    channel.unit = "V";
  }
  if (!unknown.empty()) {
    importing.Note("Channels of an unknown type are taken for EEG: ", QuotedList(unknown), ".");
  }
  MakeNamesDistinct(eeg, importing);
  return absl::OkStatus();
}

// `shape` is channels, samples and trials.
absl::Status OpenSamples(const v1::File& file, EeglabFields& fields, std::vector<int64_t> shape,
                         SampleGrid& grid, EegFile& eeg, Importing& importing) {
  const std::string stated =
      absl::StrCat(Counted(shape[0], "channel"), " of ", Counted(shape[1], "sample"), " in ",
                   Counted(shape[2], "trial"));
  if (fields.samples) {
    const Tensor& tensor = *fields.samples;
    std::erase(shape, 1);
    if (tensor.shape != shape) {
      return BadInput("EEG.data is ", tensor.ShapeText(), ", but it states ", stated, ". ",
                      kRemedy);
    }
    grid.offset = tensor.offset;
    if (tensor.element_bytes == sizeof(double)) grid.encoding.type = Encoding::kFloat64;
    grid.bytes = tensor.bytes;
    return absl::OkStatus();
  }
  const std::string name = TextOf(fields["data"].At(0, ""));
  if (name.empty()) return BadInput("EEG.data holds no samples, and names no file. ", kRemedy);
  if (Extension(name) == "dat") {
    return BadInput("Its samples are in ", Quoted(name), ", of an old format. ", kRemedy);
  }
  ASSIGN_OR_RETURN(const v1::File* data, FindCompanion(file, "data file", name,
                                                       NameWithExtension(file, "fdt"), importing));
  eeg.companions.push_back(data);
  grid.bytes = BytesOf(*data, importing.context);
  const double needed = 1.0 * sizeof(float) * shape[0] * shape[1] * shape[2];
  if (static_cast<double>(grid.bytes.size) == needed) return absl::OkStatus();
  const std::string mismatch =
      absl::StrCat(Quoted(data->path()), " has ", grid.bytes.size, " bytes, and ", stated, " take ",
                   absl::StrFormat("%.0f", needed), ". ");
  if (static_cast<double>(grid.bytes.size) < needed || shape[2] > 1 ||
      grid.bytes.size % (sizeof(float) * shape[0]) != 0) {
    return BadInput(mismatch, "It is cut short, or belongs to another dataset. Copy it again.");
  }
  importing.Note(mismatch, "The rest was left out. Check that the two files belong together.");
  return absl::OkStatus();
}

absl::Status CheckEvents(const StructArray& events, Importing& importing) {
  if (events.unreadable.contains("type")) {
    return BadInput("The types of its events are objects, such as MATLAB strings. Make them char.");
  }
  if (!events.unreadable.empty()) {
    const std::vector<std::string> names(events.unreadable.begin(), events.unreadable.end());
    importing.Note("Left out, values of its events that are neither numbers nor text: ",
                   QuotedList(names), ".");
  }
  for (size_t i = 0; i < events.elements.size(); ++i) {
    if (std::holds_alternative<std::string>(events.At(i, "latency"))) {
      return BadInput("The latency of event ", i + 1, " is not one number. ", kRemedy);
    }
    if (std::holds_alternative<double>(events.At(i, "type"))) {
      importing.Note(
          "Events with numbers for types are named as \"1\" is, where MNE may say \"1.0\".");
    }
  }
  return absl::OkStatus();
}

// Where types are numbers, ERPLAB and EEGLAB mark a break in the recording with -99.
void NameBreaks(StructArray& events, Importing& importing) {
  const size_t type = std::ranges::find(events.fields, "type") - events.fields.begin();
  for (size_t i = 0; i < events.elements.size(); ++i) {
    if (TextOf(events.At(i, "type")) != "-99") continue;
    events.elements[i][type] = "boundary";
    importing.Note("Events of type -99, which are ERPLAB's breaks, are named \"boundary\".");
  }
}

absl::Status CopyFields(const StructArray& events, size_t event, TrialTable& table, int64_t row) {
  for (size_t k = 0; k < events.fields.size(); ++k) {
    if (IsOneOf(events.fields[k], kEventFields)) continue;
    RETURN_IF_ERROR(table.SetField(events.fields[k], row, events.elements[event][k]));
  }
  return absl::OkStatus();
}

// Latencies count samples from 1.
absl::Status AddEvents(const StructArray& events, EegFile& eeg, Importing& importing) {
  for (size_t i = 0; i < events.elements.size(); ++i) {
    eeg.events.push_back({(events.Number(i, "latency") - 1) / eeg.rate,
                          events.Number(i, "duration") / eeg.rate, TextOf(events.At(i, "type"))});
  }
  const std::vector<size_t> kept = FitEvents(eeg, importing);
  TrialTable table(std::ssize(kept), "event_", kEventColumns);
  for (int64_t row = 0; row < std::ssize(kept); ++row) {
    RETURN_IF_ERROR(CopyFields(events, kept[row], table, row));
  }
  eeg.event_attributes = table.Finish(importing);
  return absl::OkStatus();
}

// Those of an epoch's events that it is locked to: the nearest to `zero`, if within a sample of it.
std::vector<size_t> LockingEvents(const StructArray& events, std::vector<size_t> own, double zero) {
  if (own.size() < 2) return own;
  std::erase_if(own, [&](size_t i) { return TextOf(events.At(i, "type")) == "boundary"; });
  const auto distance = [&](size_t i) { return std::abs(events.Number(i, "latency") - zero); };
  double nearest = 1;
  for (const size_t i : own) nearest = std::fmin(nearest, distance(i));
  std::erase_if(own, [&](size_t i) { return !(distance(i) <= nearest + 1e-6); });
  return own;
}

absl::Status DescribeTrials(const StructArray& events, double first_time, EegFile& eeg,
                            Importing& importing) {
  RETURN_IF_ERROR(CheckEventCount(eeg.trials));
  const double length = static_cast<double>(eeg.samples);
  std::vector<std::vector<size_t>> of_trial(eeg.trials);
  for (size_t i = 0; i < events.elements.size(); ++i) {
    double trial = events.Number(i, "epoch") - 1;
    if (std::isnan(trial)) trial = std::floor((events.Number(i, "latency") - 0.5) / length);
    if (!(trial >= 0 && trial < static_cast<double>(eeg.trials))) {
      return BadInput("Event ", i + 1, " is in none of its ", eeg.trials, " epochs. ", kRemedy);
    }
    of_trial[static_cast<size_t>(trial)].push_back(i);
  }
  const auto types = [&](const std::vector<size_t>& chosen, bool distinct) {
    std::vector<std::string> names;
    for (const size_t i : chosen) names.push_back(TextOf(events.At(i, "type")));
    if (distinct) names.erase(std::ranges::unique(names).begin(), names.end());
    return absl::StrJoin(names, "/");
  };
  TrialTable table(eeg.trials, "event_");
  int64_t unlocked = 0;
  for (int64_t trial = 0; trial < eeg.trials; ++trial) {
    const double zero = static_cast<double>(trial) * length + 1 - first_time * eeg.rate;
    const std::vector<size_t> locking = LockingEvents(events, of_trial[trial], zero);
    const std::string all = types(of_trial[trial], false);
    const std::string condition = locking.empty() ? all : types(locking, true);
    unlocked += locking.empty();
    table.Set(eeg::kConditionAttribute, trial,
              condition.empty() ? std::string(kUnknownCondition) : condition);
    table.Set(kEventsAttribute, trial, all);
    for (const size_t i : locking) RETURN_IF_ERROR(CopyFields(events, i, table, trial));
  }
  if (unlocked > 0) {
    importing.Note("No event is at time 0 in ", Counted(unlocked, "epoch"),
                   ". The condition there ", "is the epoch's events, joined, or \"",
                   kUnknownCondition, "\" without any.");
  }
  eeg.trial_attributes = table.Finish(importing);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<EegFile> OpenEeglab(const v1::File& file, Importing& importing) {
  ASSIGN_OR_RETURN(EeglabFields fields, ReadEeglabFields(file, importing.context));
  if (fields["srate"].elements.empty()) {
    return BadInput("This MATLAB file is no EEGLAB dataset: it has no srate or EEG.srate.");
  }
  EegFile eeg;
  eeg.rate = fields["srate"].Number(0, "");
  ASSIGN_OR_RETURN(const int64_t channels, CountIn(fields, "nbchan"));
  ASSIGN_OR_RETURN(eeg.samples, CountIn(fields, "pnts"));
  ASSIGN_OR_RETURN(const int64_t trials, CountIn(fields, "trials"));
  RETURN_IF_ERROR(CheckSampling(eeg.rate, static_cast<double>(channels)));
  eeg.channels.resize(channels);
  RETURN_IF_ERROR(DescribeChannels(fields["chanlocs"], eeg, importing));
  SampleGrid grid = {.width = channels, .scales = std::vector(channels, kMicrovolt)};
  RETURN_IF_ERROR(OpenSamples(file, fields, {channels, eeg.samples, trials}, grid, eeg, importing));
  eeg.needs_doubles = grid.encoding.needs_doubles();
  NameBreaks(fields.by_name["event"], importing);
  RETURN_IF_ERROR(CheckEvents(fields["event"], importing));
  if (trials == 1) {
    RETURN_IF_ERROR(AddEvents(fields["event"], eeg, importing));
  } else {
    const double first_time = fields["xmin"].Number(0, "");
    eeg.trials = trials;
    eeg.start = std::nearbyint(first_time * eeg.rate) / eeg.rate;
    if (!std::isfinite(eeg.start)) return BadInput("EEG.xmin is no time. ", kRemedy);
    RETURN_IF_ERROR(DescribeTrials(fields["event"], first_time, eeg, importing));
  }
  ReadFrom(std::move(grid), eeg);
  return eeg;
}

}  // namespace likeness::store
