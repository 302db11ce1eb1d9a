// BrainVision: a header (.vhdr), which names a file of samples and one of markers.
#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "common/data/names.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "services/store/formats/eeg/channel_words.h"
#include "services/store/formats/eeg/readers/brainvision_segments.h"
#include "services/store/formats/eeg/readers/brainvision_text.h"
#include "services/store/formats/eeg/readers/companions.h"
#include "services/store/formats/eeg/readers/conventions.h"
#include "services/store/formats/eeg/readers/sample_grid.h"

namespace likeness::store {
namespace {

constexpr std::string_view kCommon = "Common Infos", kBinary = "Binary Infos";

constexpr std::pair<std::string_view, Encoding::Type> kBinaryFormats[] = {
    {"INT_16", Encoding::kInt16},
    {"UINT_16", Encoding::kUint16},
    {"INT_32", Encoding::kInt32},
    {"IEEE_FLOAT_32", Encoding::kFloat32}};

absl::Status NotRead(const BrainVisionText& header, std::string_view section, std::string_view key,
                     std::string_view wanted) {
  return BadInput(key, " is ", Quoted(header.Text(section, key)), ". Only ", wanted,
                  " is read: export it so.");
}

// Settles a decimal comma, which is a separator only in lists.
std::optional<double> NumberIn(std::string text) {
  std::ranges::replace(text, ',', '.');
  double number;
  if (absl::SimpleAtod(text, &number) && std::isfinite(number)) return number;
  return std::nullopt;
}

// The index that a key such as "Ch3" stands for, if there is such a channel.
std::optional<size_t> ChannelIndex(std::string_view key, size_t channels) {
  size_t number;
  if (!absl::StartsWithIgnoreCase(key, "Ch") || !absl::SimpleAtoi(key.substr(2), &number) ||
      number < 1 || number > channels) {
    return std::nullopt;
  }
  return number - 1;
}

// Returns the factor from the stated unit to the channel's.
double SetTypeAndUnit(std::string unit, eeg::Channel& channel, Importing& importing) {
  if (unit.empty()) unit = "uV";
  const std::optional<double> volts = VoltsIn(unit);
  if (volts && !IsOneOf(unit, "v mv uv \u00B5v \u00C2\u00B5v nv")) {
    importing.Note("Channels in ", Quoted(unit), " are read as EEG in volts, unlike in MNE.");
  }
  const bool microsiemens = unit == "uS" || unit == "\u00B5S";
  channel.unit = volts ? "V" : microsiemens ? "S" : unit == "n/a" ? "" : unit;
  channel.type = volts ? "eeg" : "misc";
  for (const std::string_view name : {"HEOGL", "HEOGR", "VEOGb"}) {
    if (channel.name == name) channel.type = "eog";
  }
  if (channel.name == "STI 014" && volts) {
    channel.type = "stim";
    channel.unit.clear();
  }
  return volts.value_or(microsiemens ? 1e-6 : 1);
}

// A radius of 0 marks a channel that is not on the head, unless none has a position.
void TypeByPosition(const BrainVisionText& header, EegFile& eeg, Importing& importing) {
  std::vector<eeg::Channel*> off_head;
  for (const BrainVisionText::Entry& entry : header.Entries("Coordinates")) {
    const std::optional<size_t> index = ChannelIndex(entry.key, eeg.channels.size());
    if (index && NumberIn(entry.Fields(1)[0]) == 0.0 && eeg.channels[*index].type == "eeg") {
      off_head.push_back(&eeg.channels[*index]);
    }
  }
  if (off_head.empty()) return;
  if (std::ssize(off_head) >= std::ranges::count(eeg.channels, "eeg", &eeg::Channel::type)) {
    return importing.Note("No channel has a position. They stay EEG, where MNE makes them misc.");
  }
  std::vector<std::string> names;
  for (eeg::Channel* channel : off_head) {
    channel->type = "misc";
    names.push_back(channel->name);
  }
  importing.Note("Typed misc, for having no position on the head: ", QuotedList(names), ".");
}

absl::Status DescribeChannels(const BrainVisionText& header, SampleGrid& grid, EegFile& eeg,
                              Importing& importing) {
  grid.scales.assign(eeg.channels.size(), NAN);
  for (const BrainVisionText::Entry& entry : header.Entries("Channel Infos")) {
    const std::optional<size_t> index = ChannelIndex(entry.key, eeg.channels.size());
    if (!index || !std::isnan(grid.scales[*index])) {
      return BadInput("Line ", entry.line, ": ", Quoted(entry.key), " is given twice, or is none ",
                      "of the ", eeg.channels.size(), " that NumberOfChannels states. Correct it.");
    }
    const std::vector<std::string> fields = entry.Fields(4);  // The second is the reference.
    const std::optional<double> resolution = fields[2].empty() ? 1 : NumberIn(fields[2]);
    if (!resolution || IsDigits(fields[3])) {
      return BadInput("Line ", entry.line, ": ", Quoted(entry.value), " is not NAME,REFERENCE,",
                      "RESOLUTION,UNIT with a decimal point. Correct it.");
    }
    eeg::Channel& channel = eeg.channels[*index];
    channel.name = fields[0];
    grid.scales[*index] = *resolution * SetTypeAndUnit(fields[3], channel, importing);
  }
  for (size_t i = 0; i < grid.scales.size(); ++i) {
    if (std::isnan(grid.scales[i])) {
      return BadInput("[Channel Infos] lacks Ch", i + 1, ". Add it, or export the file again.");
    }
  }
  MakeNamesDistinct(eeg, importing);
  TypeByPosition(header, eeg, importing);
  return absl::OkStatus();
}

// These two return how many bytes the samples take.
absl::StatusOr<int64_t> OpenBinary(const v1::File& data, const BrainVisionText& header,
                                   SampleGrid& grid, Importing& importing) {
  const auto* format = std::ranges::find(kBinaryFormats, header.Text(kBinary, "BinaryFormat"),
                                         [](const auto& each) { return each.first; });
  if (format == std::end(kBinaryFormats)) {
    return NotRead(header, kBinary, "BinaryFormat", "INT_16, UINT_16, INT_32 or IEEE_FLOAT_32");
  }
  for (const std::string_view key : {"ChannelOffset", "SegmentHeaderSize"}) {
    ASSIGN_OR_RETURN(const int64_t size, header.Count(kBinary, key));
    if (size > 0) return NotRead(header, kBinary, key, "0");
  }
  grid.bytes = BytesOf(data, importing.context);
  grid.encoding = {format->second, IsOneOf(header.Text(kBinary, "UseBigEndianOrder"), "yes")};
  if (grid.encoding.big_endian && grid.encoding.type == Encoding::kFloat32) {
    return NotRead(header, kBinary, "UseBigEndianOrder", "NO, for floating-point samples,");
  }
  ASSIGN_OR_RETURN(grid.offset, header.Count(kBinary, "DataOffset"));
  ASSIGN_OR_RETURN(const int64_t trailer, header.Count(kBinary, "TrailerSize"));
  if (grid.encoding.big_endian || grid.offset > 0 || trailer > 0) {
    importing.Note("Its UseBigEndianOrder, DataOffset and TrailerSize were heeded, unlike in MNE.");
  }
  return grid.bytes.size - grid.offset - trailer;
}

absl::StatusOr<int64_t> OpenAscii(const v1::File& data, const BrainVisionText& header,
                                  bool vectorised, SampleGrid& grid, Importing& importing) {
  absl::StatusOr<AsciiData> read = ReadAsciiData(data, header, importing.context);
  RETURN_IF_ERROR(Within(data.path(), read.status()));
  const auto ascii = std::make_shared<const AsciiData>(*std::move(read));
  if (ascii->values.empty()) return 0;
  const int64_t channels = vectorised ? ascii->rows : std::ssize(ascii->values) / ascii->rows;
  if (channels != grid.width) {
    return BadInput(Quoted(data.path()), " has ", Counted(channels, vectorised ? "row" : "column"),
                    " for ", Counted(grid.width, "channel"),
                    ". Check DataOrientation, SkipLines, SkipColumns and DecimalSymbol.");
  }
  grid.encoding.type = Encoding::kFloat64;
  grid.bytes = BytesOfDoubles(ascii->values, ascii);
  return grid.bytes.size;
}

absl::Status OpenSamples(const v1::File& data, const BrainVisionText& header, SampleGrid& grid,
                         EegFile& eeg, Importing& importing) {
  const std::string orientation = header.Text(kCommon, "DataOrientation");
  if (!IsOneOf(orientation, "multiplexed vectorized")) {
    return NotRead(header, kCommon, "DataOrientation", "MULTIPLEXED or VECTORIZED");
  }
  const std::string format = header.Text(kCommon, "DataFormat");
  if (!IsOneOf(format, "binary ascii")) {
    return NotRead(header, kCommon, "DataFormat", "BINARY or ASCII");
  }
  const bool vectorised = IsOneOf(orientation, "vectorized");
  ASSIGN_OR_RETURN(const int64_t bytes, IsOneOf(format, "binary")
                                            ? OpenBinary(data, header, grid, importing)
                                            : OpenAscii(data, header, vectorised, grid, importing));
  const int64_t row_bytes = grid.width * grid.encoding.bytes();
  eeg.samples = bytes / row_bytes;
  eeg.needs_doubles = grid.encoding.needs_doubles();
  if (eeg.samples < 1) return BadInput(Quoted(data.path()), " holds no samples. Copy it again.");
  if (vectorised) grid.channel_stride = eeg.samples;
  ASSIGN_OR_RETURN(const int64_t stated, header.Count(kCommon, "DataPoints"));
  if (bytes % row_bytes == 0 && (stated == 0 || stated == eeg.samples)) return absl::OkStatus();
  const std::string mismatch = absl::StrCat(
      "The size of ", Quoted(data.path()), " does not suit ", Counted(grid.width, "channel"),
      stated > 0 ? absl::StrCat(" of ", Counted(stated, "sample")) : "");
  if (vectorised) return BadInput(mismatch, ", so they cannot be told apart. Copy it again.");
  ASSIGN_OR_RETURN(const int64_t trailer, header.Count(kBinary, "TrailerSize"));
  if (grid.offset > 0 || trailer > 0) {
    return BadInput(mismatch, ". Check DataOffset and TrailerSize, which are in bytes.");
  }
  importing.Note(mismatch, ": it may be cut short. Read: the ",
                 Counted(eeg.samples, "whole sample"), " that it holds.");
  return absl::OkStatus();
}

// "$b" stands for the header's own name.
absl::StatusOr<const v1::File*> Companion(const v1::File& file, std::string_view stated,
                                          std::string_view what, Importing& importing) {
  const std::string named =
      absl::StrReplaceAll(stated, {{"$b", WithoutExtension(BaseName(file.path()))}});
  return FindCompanion(file, what, named, NameWithExtension(file, Extension(named)), importing);
}

}  // namespace

absl::StatusOr<EegFile> OpenBrainVision(const v1::File& file, Importing& importing) {
  ASSIGN_OR_RETURN(const BrainVisionText header, BrainVisionText::Read(file, importing.context));
  const std::string data_name = header.Text(kCommon, "DataFile");
  if (data_name.empty()) {
    return BadInput("It names no DataFile under [Common Infos], as a BrainVision header does. It ",
                    "must be text in UTF-8 or ANSI.");
  }
  if (const std::string type = header.Text(kCommon, "DataType");
      !type.empty() && !IsOneOf(type, "timedomain")) {
    return NotRead(header, kCommon, "DataType", "TIMEDOMAIN");
  }
  const std::string interval = header.Text(kCommon, "SamplingInterval");
  if (!(NumberIn(interval) > 0.0)) {
    return BadInput("SamplingInterval is ", Quoted(interval), ". Give it in microseconds.");
  }
  EegFile eeg;
  eeg.rate = 1e6 / *NumberIn(interval);
  ASSIGN_OR_RETURN(const int64_t channels, header.Count(kCommon, "NumberOfChannels"));
  RETURN_IF_ERROR(CheckSampling(eeg.rate, static_cast<double>(channels)));
  eeg.channels.resize(channels);
  // A V-Amp stores one channel more than its header lists.
  SampleGrid grid = {.width = channels + (Extension(file.path()) == "ahdr")};
  RETURN_IF_ERROR(DescribeChannels(header, grid, eeg, importing));
  ASSIGN_OR_RETURN(const v1::File* data, Companion(file, data_name, "data file", importing));
  eeg.companions.push_back(data);
  RETURN_IF_ERROR(OpenSamples(*data, header, grid, eeg, importing));

  std::vector<Marker> markers;
  if (const std::string name = header.Text(kCommon, "MarkerFile"); !name.empty()) {
    ASSIGN_OR_RETURN(const v1::File* marked, Companion(file, name, "marker file", importing));
    eeg.companions.push_back(marked);
    absl::StatusOr<std::vector<Marker>> read = ReadMarkers(*marked, importing.context);
    RETURN_IF_ERROR(Within(marked->path(), read.status()));
    markers = *std::move(read);
  }
  const bool segmented = IsOneOf(header.Text(kCommon, "SegmentationType"), "markerbased fixtime");
  if (segmented && importing.request.content() == v1::CONTENT_EPOCHS) {
    ASSIGN_OR_RETURN(const int64_t length, header.Count(kCommon, "SegmentDataPoints"));
    RETURN_IF_ERROR(CutIntoSegments(markers, length, eeg, importing));
  } else {
    if (segmented) importing.Note("Its segments are joined. Import it as epochs to part them.");
    // The first New Segment says only when the recording began.
    if (!markers.empty() && markers[0].type == kNewSegment) markers.erase(markers.begin());
    for (const Marker& marker : markers) {
      eeg.events.push_back({static_cast<double>(marker.sample) / eeg.rate,
                            static_cast<double>(marker.samples) / eeg.rate, marker.name()});
    }
    FitEvents(eeg, importing);
  }
  ReadFrom(std::move(grid), eeg);
  return eeg;
}

}  // namespace likeness::store
