// Epochs in FIF, as MNE saves them: one matrix, [trial, channel, time], with events and metadata.
#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/data/table.h"
#include "common/eeg/label_rows.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "common/numerics/buffer.h"
#include "services/store/formats/eeg/readers/conventions.h"
#include "services/store/formats/eeg/readers/fif_measurement.h"
#include "services/store/formats/eeg/readers/trial_table.h"

namespace likeness::store::fif {
namespace {

constexpr size_t kEventWidth = 3;    // Its sample, the code before it, and its own.
constexpr int64_t kShapeBytes = 16;  // After the samples: three sizes, and that there are three.

// Those of one part.
struct Trials {
  int64_t first = 0, count = 0;
  Bytes bytes;
  int64_t offset = 0;
  Encoding encoding;
  std::vector<double> scales;
  std::vector<double> events;
  std::vector<double> selection;  // Empty in old files.
};

struct Samples {
  absl::Status Read(int64_t first, int64_t count, std::span<double> out) const {
    Buffer<char> stored;
    for (int64_t trial = first; trial < first + count; ++trial) {
      const Trials& part = std::ranges::upper_bound(parts, trial, {}, &Trials::first)[-1];
      const int64_t size = std::ssize(part.scales) * times, bytes = part.encoding.bytes();
      const std::span<double> epoch = out.subspan((trial - first) * size, size);
      stored.resize(size * bytes);
      RETURN_IF_ERROR(part.bytes.read(part.offset + (trial - part.first) * size * bytes, stored));
      for (size_t k = 0; k < part.scales.size(); ++k) {
        Decode(&stored[k * times * bytes], part.encoding, 1, part.scales[k],
               epoch.subspan(k * times, times));
      }
      projectors.Apply(epoch);
    }
    return absl::OkStatus();
  }

  int64_t times = 0;
  std::vector<Trials> parts;
  Projectors projectors;
};

// Takes a JSON list with an object for each trial. It builds no tree, so nesting costs nothing.
class MetadataReader : public nlohmann::json::json_sax_t {
 public:
  MetadataReader(const Trials& trials, TrialTable& table) : trials_(trials), table_(table) {}

  bool null() override { return true; }
  bool boolean(bool value) override { return Add(value ? "True" : "False"); }
  bool number_integer(int64_t value) override { return AddInteger(value); }
  bool number_unsigned(uint64_t value) override { return AddInteger(value); }
  bool number_float(double value, const std::string&) override { return Add(value); }
  bool string(std::string& value) override { return Add(std::move(value)); }
  bool binary(nlohmann::json::binary_t&) override { return false; }
  bool key(std::string& name) override {
    if (depth_ == kInRow) column_ = name;
    return true;
  }
  bool start_object(size_t) override { return ++depth_ != kInRow || ++rows <= trials_.count; }
  bool start_array(size_t) override { return ++depth_ != kInRow; }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }
  bool parse_error(size_t, const std::string&, const nlohmann::json::exception&) override {
    return false;
  }

  int64_t rows = 0;
  std::set<std::string> nested;  // Columns of lists or objects.
  absl::Status status;

 private:
  static constexpr int kInRow = 2;

  // An id may have more digits than a double.
  bool AddInteger(auto value) {
    const double number = static_cast<double>(value);
    return std::abs(number) < 0x1p53 ? Add(number) : Add(absl::StrCat(value));
  }

  bool Add(FieldValue value) {
    if (depth_ > kInRow) nested.insert(column_);
    // "index" holds the row labels of pandas.
    if (depth_ != kInRow || column_ == "index") return depth_ >= kInRow;
    status = table_.SetField(column_, trials_.first + rows - 1, std::move(value));
    return status.ok();
  }

  const Trials& trials_;
  TrialTable& table_;
  int depth_ = 0;
  std::string column_;
};

absl::Status ReadMetadata(const File& file, const Trials& trials, TrialTable& table,
                          Importing& importing) {
  const Block* block = File::Find(file.root(), kMetadataBlock);
  if (block == nullptr) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string json, file.Text(*block, kDescription));
  MetadataReader reader(trials, table);
  const bool parsed = nlohmann::json::sax_parse(json, &reader);
  RETURN_IF_ERROR(reader.status);
  if (!parsed || reader.rows != trials.count) {
    return Damaged("its metadata are not JSON with a row for each epoch");
  }
  if (!reader.nested.empty()) {
    const std::vector<std::string> names(reader.nested.begin(), reader.nested.end());
    importing.Note("Left out, the lists in its metadata's ", QuotedList(names), ".");
  }
  return absl::OkStatus();
}

// From "NAME:CODE;NAME:CODE", where a name may hold either mark. Names of one code are joined.
std::map<double, std::string> NamesOfCodes(std::string_view text) {
  std::map<double, std::string> names;
  std::string name;
  for (const std::string_view piece : absl::StrSplit(text, ';')) {
    const size_t colon = piece.rfind(':');
    int64_t code;
    if (colon == piece.npos || !absl::SimpleAtoi(piece.substr(colon + 1), &code)) {
      absl::StrAppend(&name, piece, ";");
      continue;
    }
    std::string& joined = names[static_cast<double>(code)];
    absl::StrAppend(&joined, joined.empty() ? "" : "/", std::exchange(name, ""),
                    piece.substr(0, colon));
  }
  return names;
}

absl::Status DescribeTrials(const File& file, const Trials& trials, TrialTable& table,
                            Importing& importing) {
  ASSIGN_OR_RETURN(const std::string ids,
                   file.Text(*File::Find(file.root(), kEventsBlock), kDescription));
  std::map<double, std::string> names = NamesOfCodes(ids);
  double name_bytes = 0;
  for (int64_t i = 0; i < trials.count; ++i) {
    const double sample = trials.events[i * kEventWidth], code = trials.events[i * kEventWidth + 2];
    const std::string& name = names[code];
    name_bytes += static_cast<double>(name.size());
    RETURN_IF_ERROR(importing.context.RequireMemory(2 * name_bytes, "Naming its epochs"));
    table.Set(eeg::kConditionAttribute, trials.first + i, name.empty() ? FormatNumber(code) : name);
    table.Set("event_code", trials.first + i, code);
    table.Set("event_sample", trials.first + i, sample);
    if (!trials.selection.empty())
      table.Set(eeg::kEventIndex, trials.first + i, trials.selection[i]);
  }
  return ReadMetadata(file, trials, table, importing);
}

absl::Status AddPart(const Part& part, Samples& samples, EegFile& eeg) {
  const File& file = part.file;
  const Block* events = File::Find(file.root(), kEventsBlock);
  const Tag* matrix = part.data->Find(kEpochData);
  if (file.cut_short() || events == nullptr || matrix == nullptr) {
    return Damaged("its epochs or their events are not all there");
  }
  Trials trials = {.first = eeg.trials, .bytes = file.bytes(), .offset = matrix->offset};
  trials.scales = part.calibrations;  // Unlike raw data, epochs have no range.
  ASSIGN_OR_RETURN(trials.encoding, matrix->encoding());
  ASSIGN_OR_RETURN(trials.events, file.Numbers(*events, kEventList));
  trials.count = static_cast<int64_t>(trials.events.size() / kEventWidth);
  if (trials.count == 0) return BadInput("It holds no epochs: all were dropped before saving.");
  if (events->Find(kEventList)->encoding()->type != Encoding::kInt32) {
    return Damaged("its events are not whole numbers");
  }
  ASSIGN_OR_RETURN(trials.selection, file.Numbers(*part.data, kSelection));
  if (!trials.selection.empty() && std::ssize(trials.selection) != trials.count) {
    return Damaged("its selection does not suit its events");
  }
  ASSIGN_OR_RETURN(const int64_t first, file.Integer(*part.data, kFirstSample));
  ASSIGN_OR_RETURN(const int64_t last, file.Integer(*part.data, kLastSample));
  const int64_t times = last - first + 1;
  const int64_t bytes_per_time = trials.count * std::ssize(trials.scales) * trials.encoding.bytes();
  if (times < 1 || times > matrix->size / bytes_per_time ||
      times * bytes_per_time + kShapeBytes != matrix->size) {
    return Damaged("its samples do not suit its events, channels and times");
  }
  const double start = static_cast<double>(first) / eeg.rate;
  if (trials.first > 0 && (times != eeg.samples || start != eeg.start)) {
    return BadInput("Its epochs have other times than those of the part before it.");
  }
  eeg.samples = samples.times = times;
  eeg.start = start;
  eeg.trials += trials.count;
  eeg.needs_doubles |= trials.encoding.needs_doubles();
  samples.parts.push_back(std::move(trials));
  return CheckEventCount(eeg.trials);
}

}  // namespace

absl::Status ReadEpochs(std::vector<Part> parts, EegFile& eeg, Importing& importing) {
  const auto samples = std::make_shared<Samples>();
  for (const Part& part : parts) {
    const absl::Status added = AddPart(part, *samples, eeg);
    RETURN_IF_ERROR(&part == &parts[0] ? added : Within(part.file.source().path(), added));
  }
  TrialTable table(eeg.trials, "metadata_");
  for (size_t i = 0; i < parts.size(); ++i) {
    RETURN_IF_ERROR(DescribeTrials(parts[i].file, samples->parts[i], table, importing));
  }
  eeg.trial_attributes = table.Finish(importing);
  ASSIGN_OR_RETURN(samples->projectors, ReadProjectors(parts[0], eeg));
  if (samples->projectors.unapplied > 0 && samples->projectors.basis.rows() > 0) {
    importing.Note("Applied, as MNE does on reading: its ",
                   Counted(samples->projectors.unapplied, "projector"),
                   " (SSP or an average reference).");
  }
  eeg.read = std::bind_front(&Samples::Read, samples);
  return absl::OkStatus();
}

}  // namespace likeness::store::fif
