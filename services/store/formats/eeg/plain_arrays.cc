#include "services/store/formats/eeg/plain_arrays.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/data/array.h"
#include "common/data/names.h"
#include "common/eeg/layout.h"
#include "common/errors/wording.h"
#include "services/store/formats/arrays/matlab_import.h"
#include "services/store/formats/arrays/npy.h"
#include "services/store/formats/arrays/variables.h"
#include "services/store/formats/labels.h"

namespace likeness::store {
namespace {

constexpr std::pair<std::string_view, std::string_view> kAxisSpellings[] = {
    {kParticipantDimension, "participants subject subjects"},
    {eeg::kTrialDimension, "trials epoch epochs"},
    {eeg::kChannelDimension, "channels chan sensor sensors electrode electrodes"},
    {eeg::kTimeDimension, "times sample samples"}};

// Empty if there is no such variable.
absl::StatusOr<std::vector<double>> NumbersOf(const Variable* variable) {
  if (variable == nullptr || variable->tensor->holds_texts()) return std::vector<double>();
  std::vector<double> numbers(variable->tensor->elements());
  RETURN_IF_ERROR(TensorReader<double>(*variable->tensor, kChunkBytes).Read(0, numbers));
  return numbers;
}

absl::Status ReadTimes(v1::Dimension& time, const PlainArray& array, Importing& importing) {
  ASSIGN_OR_RETURN(const auto times, NumbersOf(array.Beside("times time", time.size())));
  ASSIGN_OR_RETURN(const auto rate,
                   NumbersOf(array.Beside("sfreq fs srate rate fsample sampling_rate", 1)));
  ASSIGN_OR_RETURN(const auto start, NumbersOf(array.Beside("tmin", 1)));
  v1::Timing& timing = *time.mutable_timing();
  if (!times.empty()) timing = TimingOf(times).value_or(timing);
  if (!rate.empty() && rate[0] > 0 && std::isfinite(rate[0])) {
    // The rate settles the unit of the times: seconds, milliseconds or samples.
    const auto is_rate = [&](double hertz) { return std::abs(timing.rate() / hertz - 1) <= 0.01; };
    if (timing.rate() > 0 && !is_rate(rate[0])) {
      if (is_rate(rate[0] * 1000) || is_rate(rate[0] / 1000) || is_rate(1) || is_rate(1000)) {
        timing.set_start(timing.start() * timing.rate() / rate[0]);
      } else if (!importing.request.has_rate()) {
        return AtField("rate", BadInput("Its times are those of ", timing.rate(),
                                        " Hz, but it states a rate of ", rate[0],
                                        " Hz. Say which is right with --rate."));
      }
    }
    timing.set_rate(rate[0]);
  }
  if (!start.empty() && eeg::HasSeconds(time)) timing.set_start(start[0]);
  const v1::ImportRequest& request = importing.request;
  if (eeg::HasSeconds(time) && !request.has_rate() && !request.has_tmin()) {
    importing.Note("Its other variables say that it has ", eeg::DescribeTimes(time), ".");
  }
  return absl::OkStatus();
}

}  // namespace

const Variable* PlainArray::Beside(std::string_view names, int64_t elements) const {
  const auto found = std::ranges::find_if(variables, [&](const Variable& variable) {
    return variable.tensor.ok() && variable.tensor->elements() == elements &&
           variable.name != name && IsOneOf(FieldOf(variable), names);
  });
  return found == variables.end() ? nullptr : &*found;
}

absl::StatusOr<PlainArray> ReadPlainArray(const DataFile& file, FileFormat format, int least_rank,
                                          Importing& importing) {
  PlainArray array;
  if (format == FileFormat::kNpy) {
    ASSIGN_OR_RETURN(static_cast<LabelledTensor&>(array), ReadNpy(file, importing));
    if (array.dimensions.empty()) return array;
    if (array.dimensions.back().name() == kPairDimension) {
      return BadInput("It holds RDMs, as ", file.sidecar->path(), " says. Import it as rdms.");
    }
    if (importing.request.axes().empty()) return array;
    return AtField("axes", BadInput(file.sidecar->path(), " names its axes. Leave out --axes."));
  }
  ASSIGN_OR_RETURN(array.variables, ReadVariables(*file.file, format, importing.context));
  ASSIGN_OR_RETURN(auto exported, ReadExportedArray(array.variables, importing));
  if (exported) {
    if (importing.request.axes().empty()) return PlainArray{*std::move(exported)};
    return AtField("axes", BadInput("Likeness wrote it, with its axes' names. Leave out --axes."));
  }
  const auto fits = [&](const Variable& variable) {
    return variable.tensor->rank() >= least_rank && !IsOneOf(FieldOf(variable), "times time");
  };
  ASSIGN_OR_RETURN(const auto chosen, ChooseVariables(array.variables, fits, false, importing));
  array.tensor = *chosen[0].variable->tensor;
  array.name = chosen[0].variable->name;
  if (array.tensor.rank() == 0) return BadInput("It holds one number, not an array.");
  return array;
}

absl::StatusOr<std::vector<std::string>> AxesOf(const Tensor& tensor,
                                                const v1::ImportRequest& request) {
  std::vector<std::string> names = absl::StrSplit(absl::AsciiStrToLower(request.axes()),
                                                  absl::ByAnyChar(", []"), absl::SkipEmpty());
  for (std::string& name : names) {
    for (const auto& [dimension, spellings] : kAxisSpellings) {
      if (IsOneOf(name, spellings)) name = dimension;
    }
  }
  if (names.empty() || (std::ssize(names) == tensor.rank() && AreDistinct(names))) return names;
  return AtField(
      "axes", BadInput("It has ", tensor.ShapeText(), " elements, so --axes needs ", tensor.rank(),
                       " different names, and has ", QuotedList(names), "."));
}

Tensor Arranged(const Tensor& tensor, std::span<const std::string> names,
                std::span<const std::string> wanted) {
  Tensor arranged = tensor;
  arranged.shape.clear();
  arranged.strides.clear();
  for (const int axis : IndicesOf(wanted, names)) {
    arranged.shape.push_back(axis < 0 ? 1 : tensor.shape[axis]);
    arranged.strides.push_back(axis < 0 ? 1 : tensor.strides[axis]);
  }
  return arranged;
}

std::optional<v1::Timing> TimingOf(std::span<const double> times) {
  if (times.size() < 2) return std::nullopt;
  const double first = times.front(), step = (times.back() - first) / (times.size() - 1);
  for (size_t i = 0; i < times.size(); ++i) {
    // Times are often written with few digits.
    if (!(std::abs(times[i] - first - i * step) < 0.3 * step)) return std::nullopt;
  }
  v1::Timing timing;
  if (step == 1 && (first == 0 || first == 1)) return timing;
  const bool milliseconds = step >= 0.1 && std::max(-first, times.back()) >= 30;
  const double per_second = milliseconds ? 1000 : 1;
  double rate = 0;
  if (!absl::SimpleAtod(absl::StrFormat("%.7g", per_second / step), &rate)) return std::nullopt;
  timing.set_rate(rate);
  timing.set_start(first / per_second);
  return timing;
}

absl::Status SettleTimes(v1::Dimension& time, const PlainArray& array, Importing& importing) {
  if (!array.variables.empty()) RETURN_IF_ERROR(ReadTimes(time, array, importing));
  const v1::ImportRequest& request = importing.request;
  v1::Timing& timing = *time.mutable_timing();
  if (request.has_rate()) timing.set_rate(request.rate());
  if (!request.has_tmin()) return absl::OkStatus();
  timing.set_start(request.tmin());
  if (eeg::HasSeconds(time)) return absl::OkStatus();
  return AtField("rate", BadInput("--tmin is in seconds, so give the --rate too."));
}

}  // namespace likeness::store
