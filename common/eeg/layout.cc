#include "common/eeg/layout.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/data/array.h"
#include "common/data/label_at.h"
#include "common/data/names.h"
#include "common/data/table.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"

namespace likeness::eeg {
namespace {

constexpr std::string_view kType = "type", kUnit = "unit", kBadIn = "bad_in";

std::string ShapeOf(const v1::Array& array) {
  return absl::StrJoin(array.dimensions(), ", ", [](std::string* out, const v1::Dimension& axis) {
    absl::StrAppend(out, axis.name());
  });
}

bool IsRecording(const v1::Array& array) { return ShapeOf(array) == "channel, time"; }
bool AreEpochs(const v1::Array& array) { return ShapeOf(array) == "trial, channel, time"; }

// Channels and trials are described one by one, before any sample is read.
absl::Status CheckCounts(const v1::Array& array) {
  for (const v1::Dimension& dimension : array.dimensions()) {
    const int64_t most = dimension.name() == kChannelDimension ? 100'000 : 2'000'000;
    if (dimension.name() == kTimeDimension || dimension.size() <= most) continue;
    return BadInput("It has ", Counted(dimension.size(), dimension.name()), ", and may have ",
                    Counted(most, dimension.name()), ". Check the order of its axes.");
  }
  return absl::OkStatus();
}

absl::Status CheckEvents(const v1::Table& events, int64_t samples) {
  if (RowCount(events) == 0) return absl::OkStatus();
  for (const std::string_view name : {kEventSample, kEventOnset, kEventDuration, kEventName}) {
    const v1::Column* column = FindColumn(events.columns(), name);
    if (column == nullptr || column->texts().empty() == (name == kEventName)) {
      return BadInput("The recording's events need a column ", Quoted(name), " of ",
                      name == kEventName ? "texts." : "numbers.");
    }
  }
  double before = 0;
  for (const double sample : FindColumn(events.columns(), kEventSample)->numbers()) {
    if (!(sample >= before && sample < samples) || sample != std::floor(sample)) {
      return BadInput("The recording has an event at sample ", FormatNumber(sample),
                      ". Events must be in order, at whole samples from 0 to ", samples - 1, ".");
    }
    before = sample;
  }
  return absl::OkStatus();
}

}  // namespace

bool Channel::records_brain() const { return IsOneOf(type, kBrainChannelTypes); }

bool Channel::IsBadIn(std::string_view participant) const {
  return std::ranges::find(bad_in, participant) != bad_in.end();
}

v1::Dimension MakeChannelDimension(std::span<const Channel> channels) {
  v1::Dimension dimension = MakeDimension(kChannelDimension, std::ssize(channels));
  for (const std::string_view name : {kType, kUnit, kBadIn}) {
    dimension.add_attributes()->set_name(name);
  }
  for (const Channel& channel : channels) {
    dimension.add_labels(channel.name);
    dimension.mutable_attributes(0)->add_texts(channel.type);
    dimension.mutable_attributes(1)->add_texts(channel.unit);
    dimension.mutable_attributes(2)->add_texts(absl::StrJoin(channel.bad_in, "\n"));
  }
  return dimension;
}

std::vector<Channel> ChannelsOf(const v1::Dimension& dimension) {
  const auto text = [&](std::string_view attribute, int index, std::string_view otherwise = "") {
    const v1::Column* column = FindColumn(dimension.attributes(), attribute);
    return column != nullptr ? CellText(*column, index) : std::string(otherwise);
  };
  std::vector<Channel> channels;
  channels.reserve(dimension.size());
  for (int index = 0; index < dimension.size(); ++index) {
    channels.push_back({LabelAt(dimension, index), absl::AsciiStrToLower(text(kType, index, "eeg")),
                        text(kUnit, index),
                        absl::StrSplit(text(kBadIn, index), '\n', absl::SkipEmpty())});
  }
  return channels;
}

absl::StatusOr<std::string> ChannelType(std::string_view typed) {
  const std::vector<std::string> types =
      absl::StrSplit(absl::StrCat(kBrainChannelTypes, " ", kOtherChannelTypes), ' ');
  const std::string type = absl::AsciiStrToLower(typed);
  if (std::ranges::find(types, type) != types.end()) return type;
  return BadInput(Quoted(typed), " is no type of channel. The types are ",
                  QuotedList(types, types.size()), ".");
}

v1::Dimension MakeTimeDimension(std::string_view name, int64_t size, double rate, double start) {
  v1::Dimension dimension = MakeDimension(name, size);
  dimension.mutable_timing()->set_rate(rate);
  dimension.mutable_timing()->set_start(start);
  return dimension;
}

bool HasSeconds(const v1::Dimension& time) { return time.timing().rate() > 0; }

double TimeAt(const v1::Dimension& time, int64_t index) {
  if (!HasSeconds(time)) return static_cast<double>(index);
  // Summed in samples, so that the sample at the event is at exactly zero.
  const double rate = time.timing().rate();
  const double first = std::round(time.timing().start() * rate * 1e6) / 1e6;
  return (first + static_cast<double>(index)) / rate;
}

bool SameTimes(const v1::Dimension& a, const v1::Dimension& b) {
  if (a.size() != b.size() || HasSeconds(a) != HasSeconds(b)) return false;
  const auto agree = [&](int64_t index) {
    return std::abs(TimeAt(a, index) - TimeAt(b, index)) * a.timing().rate() <= 0.01;
  };
  return agree(0) && agree(a.size() - 1);
}

std::string DescribeTimes(const v1::Dimension& time) {
  if (!HasSeconds(time)) return Counted(time.size(), "sample") + " at an unknown rate";
  return absl::StrFormat("%s at %g Hz from %g s", Counted(time.size(), "sample"),
                         time.timing().rate(), TimeAt(time, 0));
}

absl::Status CheckRecording(const v1::Array& array) {
  if (!IsRecording(array)) {
    return BadInput("A recording is [channel, time], and this is [", ShapeOf(array), "]. ",
                    AreEpochs(array) ? "It has been cut into epochs already."
                                     : "Import it with `likeness import recording`.");
  }
  RETURN_IF_ERROR(CheckCounts(array));
  const v1::Dimension& time = array.dimensions(1);
  if (!HasSeconds(time)) return BadInput("The recording has no sampling rate. Give its --rate.");
  double samples = 0;
  for (const v1::RecordingRun& run : time.timing().runs()) {
    if (run.samples() < 1) return BadInput("The run ", Quoted(run.name()), " has no samples.");
    samples += static_cast<double>(run.samples());
  }
  if (samples != static_cast<double>(time.size())) {
    return BadInput("The recording has ", time.size(), " samples, and its runs have ",
                    FormatNumber(samples), ".");
  }
  return CheckEvents(time.timing().events(), time.size());
}

absl::Status CheckEpochs(const v1::Array& array) {
  if (AreEpochs(array)) return CheckCounts(array);
  return BadInput("Epochs are [trial, channel, time], and this is [", ShapeOf(array), "]. ",
                  IsRecording(array) ? "Cut it into epochs with `likeness preprocess`."
                                     : "Import it with `likeness import epochs`.");
}

}  // namespace likeness::eeg
