// The channels and samples of EDF and BDF files.
#include <algorithm>
#include <climits>
#include <cmath>
#include <memory>

#include "common/data/names.h"
#include "common/errors/wording.h"
#include "common/numerics/fourier.h"
#include "services/store/formats/eeg/channel_words.h"
#include "services/store/formats/eeg/readers/conventions.h"
#include "services/store/formats/eeg/readers/edf_header.h"

namespace likeness::store {
namespace {

// BioSemi keeps the state of its amplifier in the higher bits. MNE masks them so.
constexpr int64_t kTriggerBits = (1 << 17) - 1;

struct Track {
  EdfSignal signal;
  double scale = 1;  // From its unit to ours.
  bool holds_codes = false;
  bool masked = false;
  Buffer<double> upsampled;  // All of a signal that is slower than the fastest, at that one's rate.
};

// From stored values times their gain.
void Finish(const Track& track, std::span<double> out) {
  const double offset = track.signal.offset, scale = track.scale;
  if (track.holds_codes) {
    // Scaled to the digital range and back, 3 may be 2.99997, which would count as the code 2.
    for (double& sample : out) {
      sample += offset;
      if (const double code = std::round(sample);
          std::abs(sample - code) < std::abs(track.signal.gain))
        sample = code;
      sample *= scale;
    }
  } else {
    for (double& sample : out) sample = (sample + offset) * scale;
  }
  if (!track.masked) return;
  for (double& sample : out) {
    const double code = std::fmin(std::fmax(sample, INT_MIN), INT_MAX);
    sample = static_cast<double>(static_cast<int64_t>(code) & kTriggerBits);
  }
}

struct Samples {
  // Of one track, from the sample `first` of one record. `held` is that record, or null.
  absl::Status ReadTrack(const Track& track, int64_t record, const char* held, int64_t first,
                         std::span<double> out) const {
    const int64_t offset = track.signal.start + first * header.encoding.bytes();
    if (held != nullptr) {
      Decode(held + offset, header.encoding, 1, track.signal.gain, out);
    } else {
      const StoredSamples stored = {bytes, header.RecordStart(record) + offset, header.encoding};
      RETURN_IF_ERROR(stored.ReadRun(track.signal.gain, out));
    }
    Finish(track, out);
    return absl::OkStatus();
  }

  // Short records are read several at a time, and long ones signal by signal.
  absl::Status Read(int64_t first, int64_t count, std::span<double> out) const {
    const int64_t end = first + count, end_record = (end + per_record - 1) / per_record;
    const int64_t at_once = kReadBytes / header.record_bytes;
    Buffer<char> block;
    for (int64_t record = first / per_record, i = 0; record < end_record; ++record, ++i) {
      if (at_once > 0 && i % at_once == 0) {
        block.resize(std::min(at_once, end_record - record) * header.record_bytes);
        RETURN_IF_ERROR(bytes.read(header.RecordStart(record), block));
      }
      const char* held = at_once > 0 ? &block[i % at_once * header.record_bytes] : nullptr;
      const int64_t start = record * per_record;
      const int64_t from = std::max(first, start), to = std::min(end, start + per_record);
      for (size_t k = 0; k < tracks.size(); ++k) {
        if (!tracks[k].upsampled.empty()) continue;
        RETURN_IF_ERROR(ReadTrack(tracks[k], record, held, from - start,
                                  out.subspan(k * count + from - first, to - from)));
      }
    }
    for (size_t k = 0; k < tracks.size(); ++k) {
      const Buffer<double>& upsampled = tracks[k].upsampled;
      if (!upsampled.empty()) std::copy_n(&upsampled[first], count, &out[k * count]);
    }
    return absl::OkStatus();
  }

  Bytes bytes;
  EdfHeader header;
  int64_t per_record = 0;  // Of the fastest signal.
  std::vector<Track> tracks;
};

void DescribeChannels(Samples& samples, EegFile& eeg, Importing& importing) {
  const std::vector<EdfSignal>& signals = samples.header.signals;
  const bool states_volts = std::ranges::any_of(
      signals, [](const EdfSignal& signal) { return VoltsIn(AsUtf8(signal.unit)).has_value(); });
  std::vector<std::string> retyped, unitless, rescaled;
  for (const EdfSignal& signal : signals) {
    Track& track = samples.tracks.emplace_back(signal);
    eeg::Channel& channel = eeg.channels.emplace_back(signal.label);
    track.holds_codes = TypeInName(signal.label) == "stim" ||
                        std::ranges::count(importing.request.stim_channels(), signal.label) > 0;
    if (IsOneOf(signal.label, "status trigger")) {
      channel.type = "stim";
      track.masked = signal.samples == samples.per_record;
      if (samples.header.encoding.type == Encoding::kInt24) {
        track.signal.gain = 1;
        track.signal.offset = 0;
      }
      continue;
    }
    const std::string unit = AsUtf8(signal.unit);
    const std::optional<double> volts = VoltsIn(unit);
    track.scale = volts.value_or(1);
    channel.unit = volts ? "V" : unit;
    // EDF+ labels a signal with its type, a space and its place.
    const size_t space = signal.label.find(' ');
    channel.type = space == std::string::npos ? "" : TypeCalled(signal.label.substr(0, space));
    if (channel.type.empty()) {
      channel.type = volts || signal.unit.empty() || !states_volts ? "eeg" : "misc";
    }
    if (channel.type != "eeg") retyped.push_back(absl::StrCat(signal.label, ": ", channel.type));
    if (channel.records_brain() && signal.unit.empty()) unitless.push_back(signal.label);
    constexpr std::string_view kScaledByMne[] = {"uV", "\xB5V", "\x83\xCAV", "mV"};
    if (track.scale != 1 && std::ranges::count(kScaledByMne, signal.unit) == 0) {
      rescaled.push_back(signal.label);
    }
  }
  const auto note = [&](const std::vector<std::string>& names, std::string_view what) {
    if (!names.empty()) importing.Note(what, ": ", QuotedList(names), ".");
  };
  note(retyped, "Typed by their labels or units, where MNE takes them for EEG");
  note(unitless,
       "These channels state no unit, and are scaled only if --unit or a table names one");
  note(rescaled, "Converted to volts from a unit that MNE leaves as it is");
  MakeNamesDistinct(eeg, importing);
}

// Pads the whole signal's spectrum with zeros, as MNE does.
void Interpolate(const Buffer<double>& signal, Buffer<double>& out) {
  const int size = static_cast<int>(signal.size());
  const Fourier slow({size}), fast({static_cast<int>(out.size())});
  Fourier::Spectrum spectrum(fast.spectrum_size(), 0);
  slow.Forward(signal, spectrum);
  if (size % 2 == 0) spectrum[size / 2] *= 0.5;  // It now has a mirror image.
  fast.Backward(spectrum, out);
  for (double& sample : out) sample /= size;
}

absl::Status UpsampleSlowSignals(Samples& samples, const EegFile& eeg, Importing& importing) {
  const EdfHeader& header = samples.header;
  std::vector<size_t> slow;
  std::vector<std::string> names;
  for (size_t k = 0; k < samples.tracks.size(); ++k) {
    if (samples.tracks[k].signal.samples == samples.per_record) continue;
    slow.push_back(k);
    names.push_back(eeg.channels[k].name);
  }
  if (slow.empty()) return absl::OkStatus();
  if (eeg.samples > INT_MAX) {
    return BadInput("It is too long for its signals to be brought to one rate. Divide it.");
  }
  constexpr double kWorkingCopies = 3;
  RETURN_IF_ERROR(importing.context.RequireMemory(
      (kWorkingCopies + static_cast<double>(slow.size())) * sizeof(double) * eeg.samples,
      "Bringing its signals to one rate"));
  for (const size_t k : slow) {
    Track& track = samples.tracks[k];
    Buffer<double>& upsampled = track.upsampled;
    upsampled.resize(eeg.samples);
    const int64_t per_record = track.signal.samples;
    Buffer<double> signal(header.records * per_record);
    for (int64_t record = 0; record < header.records; ++record) {
      RETURN_IF_ERROR(importing.context.KeepGoing());
      RETURN_IF_ERROR(samples.ReadTrack(
          track, record, nullptr, 0, std::span(signal).subspan(record * per_record, per_record)));
    }
    if (track.holds_codes) {
      for (int64_t t = 0; t < eeg.samples; ++t) {
        upsampled[t] = signal[t * per_record / samples.per_record];
      }
    } else {
      Interpolate(signal, upsampled);
    }
  }
  importing.Note("Upsampled to the ", eeg.rate, " Hz of its fastest signal: ", QuotedList(names),
                 ".");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<EegFile> OpenEdf(const v1::File& file, Importing& importing) {
  const auto samples = std::make_shared<Samples>(BytesOf(file, importing.context));
  ASSIGN_OR_RETURN(samples->header, ReadEdfHeader(samples->bytes, importing));
  const EdfHeader& header = samples->header;
  samples->per_record = std::ranges::max(header.signals, {}, &EdfSignal::samples).samples;
  EegFile eeg;
  eeg.rate = static_cast<double>(samples->per_record) / header.record_seconds;
  RETURN_IF_ERROR(CheckSampling(eeg.rate, static_cast<double>(header.signals.size())));
  eeg.samples = header.records * samples->per_record;
  eeg.needs_doubles = header.encoding.needs_doubles();
  DescribeChannels(*samples, eeg, importing);
  RETURN_IF_ERROR(UpsampleSlowSignals(*samples, eeg, importing));
  RETURN_IF_ERROR(ReadEdfAnnotations(samples->bytes, header, eeg, importing));
  eeg.read = std::bind_front(&Samples::Read, samples);
  return eeg;
}

}  // namespace likeness::store
