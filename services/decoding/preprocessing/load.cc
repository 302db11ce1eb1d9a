#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "absl/strings/str_format.h"
#include "common/data/array.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "common/numerics/vectors.h"
#include "common/numerics/workspaces.h"
#include "services/decoding/preprocessing/plan/marks.h"
#include "services/decoding/preprocessing/signal/resampler.h"
#include "services/decoding/preprocessing/signals.h"

namespace likeness::decoding::preprocessing {
namespace {

// Beyond this, sums of samples would not fit single precision.
constexpr double kLargestSample = 1e30;
// A channel is flat if it moves less than this share of what the median one of its type does.
constexpr double kFlatShare = 1e-6;

struct Workspace {
  Buffer<double> signal, filtered;
  Fir::Scratch scratch;
};

// What reading one channel of a stretch found.
struct Reading {
  absl::Status status;
  double excursion = 0;  // The furthest that it is from its first sample.
  int64_t zeroed = 0;
};

// The filters and the resampler for stretches of one source and length.
class Chain {
 public:
  static double WorkspaceBytes(const Plan& plan, const Stretch& stretch) {
    double bytes = 2.0 * sizeof(double) * stretch.samples;
    for (const FirDesign& design : plan.filters[stretch.source]) bytes += Fir::Bytes(design);
    if (stretch.ratio == 1) return bytes;
    return bytes + 3 * sizeof(double) * Resampler::TransformSize(stretch.samples, stretch.ratio);
  }

  Chain(const Plan& plan, const Stretch& stretch, Context& context)
      : plan_(plan),
        source_(stretch.source),
        samples_(stretch.samples),
        reader_(*plan.cohort.sources[source_].array, context.chunks()) {
    for (const FirDesign& design : plan.filters[source_]) {
      filters_.emplace_back(design, samples_, plan.padding());
    }
    if (stretch.ratio != 1) resampler_.emplace(samples_, stretch.ratio, plan.padding());
  }

  bool Fits(const Stretch& stretch) const {
    return stretch.source == source_ && stretch.samples == samples_;
  }

  absl::Status Read(const Stretch& stretch, int channel, Buffer<double>& signal) const {
    const int place = plan_.cohort.sources[source_].places[channel];
    signal.resize(samples_);
    if (place < 0) std::ranges::fill(signal, 0);
    if (place < 0) return absl::OkStatus();
    return reader_.Read<double>(stretch.first_element + place * stretch.channel_stride, signal);
  }

  void Process(int channel, std::span<const ItemRange> segments, Workspace& work,
               std::span<float> out) const {
    for (size_t pass = 0; plan_.filtered[channel] && pass < filters_.size(); ++pass) {
      work.filtered = work.signal;  // What lies in a gap stays as it is.
      for (const ItemRange& segment : segments) {
        filters_[pass].Apply(std::span(work.signal).subspan(segment.begin, segment.size()),
                             std::span(work.filtered).subspan(segment.begin, segment.size()),
                             work.scratch);
      }
      work.signal.swap(work.filtered);
    }
    if (!resampler_) {
      std::ranges::copy(work.signal, out.begin());
    } else if (plan_.cohort.channels[channel].type == "stim") {
      ResampleCodes(work.signal, out);
    } else {
      resampler_->Apply(work.signal, out, work.scratch);
    }
  }

 private:
  const Plan& plan_;
  int source_;
  int64_t samples_;
  ArrayReader reader_;
  std::vector<Fir> filters_;
  std::optional<Resampler> resampler_;
};

absl::Status BadSample(const Cohort& cohort, const Stretch& stretch, int channel, int64_t sample,
                       double value) {
  const Source& source = cohort.sources[stretch.source];
  const double time =
      cohort.epochs ? eeg::TimeAt(source.array->dimensions(2), sample) : sample / source.rate;
  return BadInput("The channel ", Quoted(cohort.channels[channel].name), " is ",
                  std::isnan(value) ? "NaN" : absl::StrCat(value), " at ",
                  absl::StrFormat("%.9g", time), source.rate > 0 ? " s" : "", " (sample ", sample,
                  ") of ", cohort.epochs ? "trial " + stretch.name : "run " + Quoted(stretch.name),
                  ". Mark it with --bad",
                  cohort.epochs ? ""
                                : ", cover the time with an event "
                                  "named BAD_ACQ_SKIP",
                  ", or mend the file.");
}

// Sets to zero what is no number in a bad channel or in a gap, and refuses it elsewhere.
Reading Check(const Cohort& cohort, const Stretch& stretch, int channel, bool bad,
              std::span<const ItemRange> segments, std::span<double> signal) {
  Reading reading;
  if (FirstNotFinite(signal) < signal.size() || LargestMagnitude(signal) > kLargestSample) {
    auto segment = segments.begin();
    for (int64_t sample = 0; sample < std::ssize(signal); ++sample) {
      if (std::abs(signal[sample]) <= kLargestSample) continue;
      while (segment != segments.end() && segment->end <= sample) ++segment;
      if (!bad && segment != segments.end() && segment->begin <= sample) {
        return {BadSample(cohort, stretch, channel, sample, signal[sample])};
      }
      signal[sample] = 0;
      ++reading.zeroed;
    }
  }
  constexpr int64_t kBlock = 512;
  double moved[kBlock];
  for (const ItemRange& segment : segments) {
    for (int64_t first = segment.begin; first < segment.end; first += kBlock) {
      const std::span block(moved, std::min(kBlock, segment.end - first));
      ShiftAndScale(signal.subspan(first, block.size()), signal[segment.begin], 1, block);
      reading.excursion = std::max(reading.excursion, LargestMagnitude(block));
    }
  }
  return reading;
}

void AppendFlatness(const Cohort& cohort, std::span<const Reading> readings, bool telling,
                    std::vector<bool>& flat) {
  std::map<std::string_view, std::vector<double>> excursions;
  for (size_t channel = 0; channel < readings.size(); ++channel) {
    excursions[cohort.channels[channel].type].push_back(readings[channel].excursion);
  }
  for (auto& [type, of_type] : excursions) std::ranges::sort(of_type);
  for (int channel = 0; channel < std::ssize(readings); ++channel) {
    const eeg::Channel& details = cohort.channels[channel];
    const std::vector<double>& peers = excursions[details.type];
    flat.push_back(telling && (details.records_brain() || details.type == "eog") &&
                   channel != cohort.online_reference &&
                   readings[channel].excursion <= kFlatShare * peers[peers.size() / 2]);
  }
}

void JudgeFlat(const Cohort& cohort, const Subject& subject, Signals& signals, v1::Result& report) {
  std::vector<std::string> dead, at_times;
  for (int channel = 0; channel < std::ssize(cohort.channels); ++channel) {
    size_t count = 0;
    for (size_t stretch = 0; stretch < subject.stretches.size(); ++stretch) {
      count += signals.flat(stretch, channel);
    }
    if (count == 0 || signals.bad[channel]) continue;
    signals.bad[channel] = !cohort.epochs || count == subject.stretches.size();
    (signals.bad[channel] ? dead : at_times).push_back(cohort.channels[channel].name);
  }
  if (!dead.empty()) {
    report.add_notes(absl::StrCat("Flat in ", cohort.epochs ? "every trial" : "a whole run",
                                  ", and so marked bad: ", QuotedList(dead), "."));
  }
  if (!at_times.empty()) {
    report.add_notes(absl::StrCat(
        "Flat in some trials, and there left out of any reference: ", QuotedList(at_times), "."));
  }
}

int64_t CountShorterThanFilter(const Plan& plan, const Stretch& stretch,
                               std::span<const ItemRange> segments) {
  int64_t longest = 0;
  for (const FirDesign& design : plan.filters[stretch.source]) {
    longest = std::max(longest, design.length());
  }
  return std::ranges::count_if(segments, [&](ItemRange each) { return each.size() < longest; });
}

}  // namespace

absl::Status RequireRoomForSamples(const Plan& plan, const Subject& subject, Context& context) {
  return context.RequireMemory(1.0 * sizeof(float) * plan.cohort.channels.size() * subject.length(),
                               "Holding the samples");
}

absl::StatusOr<Signals> LoadSignals(const Plan& plan, const Subject& subject, v1::Result& report,
                                    Context& context) {
  const Cohort& cohort = plan.cohort;
  const int channels = std::ssize(cohort.channels);
  Signals signals{subject.length()};
  RETURN_IF_ERROR(RequireRoomForSamples(plan, subject, context));
  signals.samples.resize(channels * signals.length);
  for (const eeg::Channel& channel : cohort.channels) {
    signals.bad.push_back(channel.IsBadIn(subject.id));
  }
  std::optional<Chain> chain;
  int64_t zeroed = 0, short_segments = 0;
  for (const Stretch& stretch : subject.stretches) {
    const double workspace = Chain::WorkspaceBytes(plan, stretch);
    const MemoryNeed need = {"Filtering and resampling", signals.bytes() + workspace, workspace};
    RETURN_IF_ERROR(context.RequireMemory(need.shared_bytes + workspace, need.what));
    if (!chain || !chain->Fits(stretch)) chain.emplace(plan, stretch, context);
    const std::vector<ItemRange> segments =
        Between(MarksIn(cohort, stretch, plan.conditions.of_row, 1), stretch.samples);
    short_segments += CountShorterThanFilter(plan, stretch, segments);
    std::vector<Reading> readings(channels);
    const auto load = [&](int64_t channel, Workspace& work) {
      Reading& reading = readings[channel];
      reading.status = chain->Read(stretch, channel, work.signal);
      if (!reading.status.ok()) return;
      reading = Check(cohort, stretch, channel, signals.bad[channel], segments, work.signal);
      if (!reading.status.ok()) return;
      chain->Process(channel, segments, work,
                     signals.row(channel).subspan(stretch.start, stretch.length));
    };
    RETURN_IF_ERROR(
        ForEachWithWorkspace(channels, need, context, [] { return Workspace(); }, load));
    for (const Reading& reading : readings) {
      RETURN_IF_ERROR(reading.status);
      zeroed += reading.zeroed;
    }
    const bool telling = std::ranges::any_of(segments, [](ItemRange s) { return s.size() > 1; });
    AppendFlatness(cohort, readings, telling, signals.flat_in);
  }
  JudgeFlat(cohort, subject, signals, report);
  if (zeroed > 0) {
    report.add_notes(absl::StrCat("Set to zero, in bad channels or gaps: ",
                                  Counted(zeroed, "sample"), " that were NaN or infinite."));
  }
  if (short_segments > 0) {
    report.add_notes(absl::StrCat(
        "The filter is longer than ",
        cohort.epochs ? "the epochs"
                      : Counted(short_segments, "unbroken stretch", "unbroken stretches"),
        ", where distortion is likely."));
  }
  return signals;
}

}  // namespace likeness::decoding::preprocessing
