#include "clients/cli/results/preview.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "clients/cli/terminal/text.h"
#include "common/data/array.h"
#include "common/data/label_at.h"
#include "common/data/natural_order.h"
#include "common/data/summary_columns.h"
#include "common/data/table.h"
#include "common/eeg/layout.h"
#include "common/eeg/parts.h"
#include "common/errors/wording.h"
#include "common/models/origin.h"

namespace likeness::cli {
namespace {

constexpr int64_t kPreviewRows = 8;
constexpr int64_t kPreviewColumns = 6;
constexpr size_t kPreviewLabels = 5;

// Four decimals, which line up, except where they would hide or overstate the digits.
std::string Rounded(double value) {
  if (std::isnan(value)) return "-";
  const double size = std::abs(value);
  if (size != 0 && (size < 0.95e-4 || size >= 1e9)) return absl::StrFormat("%.1e", value);
  return absl::StrFormat("%.*f", size < 1e3 ? 4 : 1, value);
}

TextColumn ColumnText(const v1::Column& column, int rows) {
  TextColumn text = {{column.name()}, column.texts().empty()};
  const bool counts = std::ranges::all_of(
      column.numbers(), [](double value) { return std::isnan(value) || IsWhole(value); });
  for (int row = 0; row < std::min(rows, RowCount(column)); ++row) {
    const bool as_is = !column.texts().empty() || (counts && IsWhole(column.numbers(row)));
    text.cells.push_back(as_is ? CellText(column, row) : Rounded(column.numbers(row)));
  }
  text.cells.resize(rows + 1);
  return text;
}

std::string FirstRows(const Columns& columns) {
  if (columns.empty()) return "";
  const int rows = RowCount(columns[0]);
  const int shown = std::min<int>(rows, kPreviewRows);
  std::vector<TextColumn> texts;
  for (const v1::Column& column : columns) texts.push_back(ColumnText(column, shown));
  return Aligned(std::move(texts)) +
         (shown < rows ? absl::StrCat("(the first ", shown, " of ", rows, " rows)\n") : "");
}

// Such as "face (20), house (18)".
std::string Tally(const v1::Column& column) {
  constexpr size_t kMostShown = 12;
  std::map<std::string, int, decltype(&NaturalLess)> counts(NaturalLess);
  for (int row = 0; row < RowCount(column); ++row) ++counts[CellText(column, row)];
  std::vector<std::string> each;
  for (const auto& [text, count] : counts) {
    if (each.size() == kMostShown) break;
    each.push_back(absl::StrCat(text.empty() ? "none" : text, " (", count, ")"));
  }
  if (counts.size() > kMostShown) each.push_back(absl::StrCat(counts.size() - kMostShown, " more"));
  return Printable(absl::StrJoin(each, ", "));
}

std::string HeadingAt(const v1::Dimension& dimension, int64_t index) {
  return dimension.has_timing() ? absl::StrFormat("%g", eeg::TimeAt(dimension, index))
                                : LabelAt(dimension, index);
}

std::string StimuliText(const v1::StimulusSet& stimuli) {
  Columns columns;
  columns.Add()->set_name("id");
  *columns[0].mutable_texts() = stimuli.ids();
  columns.MergeFrom(stimuli.attributes());
  return FirstRows(columns);
}

std::string ModelText(const v1::Model& model) {
  std::string text =
      model.revision().empty() ? "" : "revision " + Printable(model.revision()) + "\n";
  if (!model.architecture().empty())
    text += "architecture " + Printable(model.architecture()) + "\n";
  if (!model.licence().empty()) text += "licence " + Printable(model.licence()) + "\n";
  for (const v1::File& file : model.files()) {
    absl::StrAppend(&text, Printable(file.path()), " (", HumanBytes(TotalBytes(file.chunks())),
                    ")\n");
  }
  return text;
}

// The first rows and columns of an array's first matrix. An RDM is shown square.
class Corner {
 public:
  explicit Corner(const v1::Array& array)
      : array_(array),
        last_(*array.dimensions().rbegin()),
        stimuli_(HoldsRdms(array) ? StimuliForPairs(last_.size()) : 0),
        leading_(std::max(0, array.dimensions_size() - (stimuli_ > 0 ? 1 : 2))),
        has_rows_(stimuli_ > 0 || array.dimensions_size() > 1),
        columns_(std::min(kPreviewColumns, stimuli_ > 0 ? stimuli_ : last_.size())),
        rows_(stimuli_ > 0 ? columns_
              : has_rows_  ? std::min(kPreviewRows, array.dimensions(leading_).size())
                           : 1) {}

  v1::ReadArrayRequest Request(std::string_view digest) const {
    v1::ReadArrayRequest request;
    request.mutable_array()->set_digest(digest);
    for (int i = 0; i < array_.dimensions_size(); ++i) {
      v1::Slice& slice = *request.add_slices();
      slice.set_dimension(array_.dimensions(i).name());
      const bool last = i + 1 == array_.dimensions_size();
      slice.set_stop(i < leading_   ? 1
                     : !last        ? rows_
                     : stimuli_ > 0 ? PairIndex(rows_ - 2, rows_ - 1, stimuli_) + 1
                                    : columns_);
    }
    return request;
  }

  // `elements` are those that Request() asks for.
  std::string Text(const std::vector<double>& elements) const {
    std::vector<TextColumn> table = {{{""}}};
    for (int64_t row = 0; row < rows_; ++row) {
      table[0].cells.push_back(has_rows_ ? HeadingAt(array_.dimensions(leading_), row) : "");
    }
    for (int64_t column = 0; column < columns_; ++column) {
      table.push_back({{HeadingAt(last_, column)}, true});
      for (int64_t row = 0; row < rows_; ++row) {
        table.back().cells.push_back(Rounded(At(elements, row, column)));
      }
    }
    return Aligned(std::move(table)) + Caption();
  }

 private:
  double At(const std::vector<double>& elements, int64_t row, int64_t column) const {
    if (stimuli_ == 0) return elements.at(row * columns_ + column);
    if (row == column) return 0;
    return elements.at(PairIndex(std::min(row, column), std::max(row, column), stimuli_));
  }

  std::string Caption() const {
    const int64_t shown = stimuli_ > 0 ? PairCount(rows_) : rows_ * columns_;
    if (shown == ElementCount(array_)) return "";
    std::string caption = "(only a corner";
    for (int i = 0; i < leading_; ++i) {
      const v1::Dimension& dimension = array_.dimensions(i);
      absl::StrAppend(&caption, i == 0 ? " for " : ", ", dimension.name(), " ",
                      HeadingAt(dimension, 0));
    }
    return Printable(caption) + ")\n";
  }

  const v1::Array& array_;
  const v1::Dimension& last_;
  const int64_t stimuli_;  // 0 unless the array holds RDMs.
  const int leading_;
  const bool has_rows_;
  const int64_t columns_;
  const int64_t rows_;
};

template <typename T>
void TakeWholeElements(std::string& bytes, absl::FunctionRef<void(double)> take) {
  size_t offset = 0;
  for (T element; offset + sizeof element <= bytes.size(); offset += sizeof element) {
    std::memcpy(&element, bytes.data() + offset, sizeof element);
    take(element);
  }
  bytes.erase(0, offset);
}

}  // namespace

bool IsWhole(double value) { return std::abs(value) < 1e15 && value == std::trunc(value); }

std::string TableText(const v1::Table& table, const v1::Figure& figure) {
  std::vector<TextColumn> columns;
  for (const std::string& name : SummaryColumnNames(figure)) {
    if (const v1::Column* column = FindColumn(table.columns(), name)) {
      columns.push_back(ColumnText(*column, RowCount(table)));
    }
  }
  if (columns.empty()) {
    for (const v1::Column& column : table.columns()) {
      if (RowCount(table) > 0 && std::ranges::count(column.texts(), "") == RowCount(table))
        continue;
      columns.push_back(ColumnText(column, RowCount(table)));
    }
  }
  std::string text = Aligned(std::move(columns));
  if (const v1::Bars& bars = figure.bars(); bars.has_band_lower() && bars.has_band_upper()) {
    absl::StrAppend(&text, "Noise ceiling: ", Rounded(bars.band_lower()), " to ",
                    Rounded(bars.band_upper()), "\n");
  }
  return text;
}

absl::StatusOr<std::string> Preview(Connection& connection, const v1::Data& data,
                                    std::string_view digest) {
  if (data.has_table()) return FirstRows(data.table().columns());
  if (data.has_stimulus_set()) return StimuliText(data.stimulus_set());
  if (data.has_model()) return ModelText(data.model());
  if (data.array().dimensions().empty()) return "";
  const Corner corner(data.array());
  std::vector<double> elements;
  RETURN_IF_ERROR(ReadElements(connection, corner.Request(digest),
                               [&](double element) { elements.push_back(element); }));
  return corner.Text(elements);
}

std::string DimensionsText(const v1::Data& data) {
  if (!data.has_array()) return "";
  std::vector<TextColumn> table = {
      {{"dimension"}}, {{"size"}, true}, {{"labels"}}, {{"attributes"}}};
  bool has_attributes = false;
  for (const v1::Dimension& dimension : data.array().dimensions()) {
    table[0].cells.push_back(dimension.name());
    table[1].cells.push_back(absl::StrCat(dimension.size()));
    table[2].cells.push_back(dimension.has_timing() ? eeg::DescribeTimes(dimension)
                             : dimension.labels().empty()
                                 ? "none"
                                 : QuotedList(ToVector(dimension.labels()), kPreviewLabels));
    std::vector<std::string> names;
    for (const v1::Column& attribute : dimension.attributes()) names.push_back(attribute.name());
    table[3].cells.push_back(absl::StrJoin(names, ", "));
    has_attributes |= !names.empty();
  }
  if (!has_attributes) table.pop_back();
  const v1::Origin& origin = OriginOf(data.array());
  return absl::StrCat(Aligned(std::move(table)), "\n",
                      IsKnown(origin) ? "From " + Printable(DescribeOrigin(origin)) + "\n\n" : "");
}

std::string EegText(const v1::Array& array) {
  if (!eeg::CheckRecording(array).ok() && !eeg::CheckEpochs(array).ok()) return "";
  const std::map<std::string_view, std::string_view> tallied = {
      {"trials", eeg::kConditionAttribute}, {"channels", "type"}, {"events", eeg::kEventName}};
  std::string text;
  for (const std::string& name : eeg::PartNames(array)) {
    if (name == "times") continue;
    const v1::Table part = eeg::PartOf(array, name).value_or(v1::Table());
    absl::StrAppend(&text, "\n", name, ": ", RowCount(part));
    if (RowCount(part) == 0) {
      text += "\n";
      continue;
    }
    const v1::Column* kinds =
        tallied.contains(name) ? FindColumn(part.columns(), tallied.at(name)) : nullptr;
    absl::StrAppend(&text, kinds != nullptr ? ", of which " + Tally(*kinds) : "", "\n",
                    FirstRows(part.columns()));
    std::vector<std::string> bad;
    const v1::Column* column = FindColumn(part.columns(), "bad_in");
    for (int row = 0; column != nullptr && row < RowCount(part); ++row) {
      if (!CellText(*column, row).empty()) bad.push_back(CellText(part.columns(0), row));
    }
    if (!bad.empty()) absl::StrAppend(&text, "marked bad: ", QuotedList(bad, 20), "\n");
  }
  return text;
}

absl::Status ReadElements(Connection& connection, const v1::ReadArrayRequest& request,
                          absl::FunctionRef<void(double)> take) {
  v1::ReadArrayResponse response;
  bool single = false;
  std::string bytes;
  // The array does not change, so a stream that begins again repeats what has been taken.
  size_t received = 0, repeated = 0;
  const auto take_new = [&] {
    if (response.has_header()) single = ElementBytes(response.header()) == sizeof(float);
    const size_t skipped = std::min(repeated, response.content().size());
    repeated -= skipped;
    received += response.content().size() - skipped;
    bytes.append(response.content(), skipped);
    (single ? TakeWholeElements<float> : TakeWholeElements<double>)(bytes, take);
    return absl::OkStatus();
  };
  return connection.Receive(request, response, take_new, [&] { repeated = received; });
}

std::string_view ShortName(std::string_view resource) {
  const std::vector<std::string_view> parts = absl::StrSplit(resource, absl::MaxSplits('/', 3));
  return parts.back();
}

std::string LocalTime(const google::protobuf::Timestamp& time) {
  return absl::FormatTime("%Y-%m-%d %H:%M", absl::FromUnixSeconds(time.seconds()),
                          absl::LocalTimeZone());
}

}  // namespace likeness::cli
