#include "services/store/formats/text/sheet_export.h"

#include <algorithm>

#include "common/data/array.h"
#include "common/data/kinds.h"
#include "common/data/square_rdm.h"
#include "common/eeg/layout.h"
#include "services/store/formats/labels.h"
#include "services/store/formats/text/rdm_tables.h"
#include "services/store/formats/text/row_writer.h"

namespace likeness::store {
namespace {

constexpr size_t kFlushBytes = 1 << 20;

class CsvWriter final : public RowWriter {
 public:
  CsvWriter(char separator, ExportSink sink, Context& context)
      : separator_(separator), sink_(sink), context_(context) {}

  std::string Text(std::string_view text) override { return CsvCell(text, separator_); }
  std::string Number(double number) override { return FormatNumber(number); }
  void Add(std::string_view cell) override { (pending_ += cell) += separator_; }

  absl::Status EndRow() override {
    pending_.back() = '\n';
    return pending_.size() < kFlushBytes ? absl::OkStatus() : Finish();
  }

  absl::Status Finish() override {
    RETURN_IF_ERROR(context_.KeepGoing());
    return sink_("", std::exchange(pending_, {}));
  }

 private:
  const char separator_;
  const ExportSink sink_;
  Context& context_;
  std::string pending_;
};

// A dimension's labels or times as cells, or else `prefix` with numbers from 1.
std::vector<std::string> LabelCells(const v1::Dimension& dimension, RowWriter& out,
                                    std::string_view prefix = "") {
  std::vector<std::string> cells;
  for (int64_t i = 0; i < LabelCount(dimension); ++i) {
    cells.push_back(!dimension.labels().empty() ? out.Text(dimension.labels(i))
                    : dimension.has_timing()    ? out.Number(eeg::TimeAt(dimension, i))
                    : prefix.empty()            ? out.Number(i + 1)
                                                : out.Text(absl::StrCat(prefix, i + 1)));
  }
  return cells;
}

// `read_row` fills a row of the matrix.
absl::Status WriteMatrix(const v1::Dimension& rows, const std::vector<std::string>& header,
                         int64_t columns,
                         absl::FunctionRef<absl::Status(int64_t, std::span<double>)> read_row,
                         RowWriter& out) {
  const bool labelled = !rows.labels().empty();
  if (!header.empty()) {
    if (labelled) out.Add(out.Text(kStimulusDimension));
    for (const std::string& cell : header) out.Add(cell);
    RETURN_IF_ERROR(out.EndRow());
  }
  std::vector<double> values(columns);
  for (int64_t row = 0; row < LabelCount(rows); ++row) {
    RETURN_IF_ERROR(read_row(row, values));
    if (labelled) out.Add(out.Text(rows.labels(row)));
    for (const double value : values) out.Add(out.Number(value));
    RETURN_IF_ERROR(out.EndRow());
  }
  return out.Finish();
}

// Starts a row with its labels along all dimensions but the last. `cells` has those of each.
void AddPlace(const std::vector<std::vector<std::string>>& cells, int64_t row, RowWriter& out) {
  int64_t stride = 1;
  for (size_t axis = 0; axis + 1 < cells.size(); ++axis) stride *= std::ssize(cells[axis]);
  for (size_t axis = 0; axis + 1 < cells.size(); ++axis) {
    stride /= std::ssize(cells[axis]);
    out.Add(cells[axis][row / stride % cells[axis].size()]);
  }
}

// A column for each dimension but the last, and then one for each of its times or labels.
absl::Status WriteOverTime(const v1::Array& array, RowWriter& out, Context& context) {
  std::vector<std::vector<std::string>> cells;
  for (const v1::Dimension& dimension : array.dimensions()) {
    RETURN_IF_ERROR(context.RequireMemory(64.0 * dimension.size(), "One dimension's labels"));
    cells.push_back(LabelCells(dimension, out));
    if (std::ssize(cells) < std::max(2, array.dimensions_size()))
      out.Add(out.Text(dimension.name()));
  }
  if (cells.size() == 1) cells.push_back({out.Text("value")});
  for (const std::string& cell : cells.back()) out.Add(cell);
  RETURN_IF_ERROR(out.EndRow());
  const ArrayReader reader(array, context.chunks());
  std::vector<double> values(cells.back().size());
  for (int64_t row = 0; row * std::ssize(values) < ElementCount(array); ++row) {
    RETURN_IF_ERROR(reader.Read<double>(row * std::ssize(values), values));
    AddPlace(cells, row, out);
    for (const double value : values) out.Add(out.Number(value));
    RETURN_IF_ERROR(out.EndRow());
  }
  return out.Finish();
}

absl::Status WriteLong(const v1::Array& array, RowWriter& out, Context& context) {
  std::vector<std::vector<std::string>> cells;
  for (const v1::Dimension& dimension : array.dimensions()) {
    cells.push_back(LabelCells(dimension, out));
    if (dimension.name() != kPairDimension) out.Add(out.Text(dimension.name()));
  }
  const bool labelled = !array.dimensions().rbegin()->labels().empty();
  for (const std::string_view name : labelled ? kLongColumns : kUnlabelledLongColumns)
    out.Add(out.Text(name));
  RETURN_IF_ERROR(out.EndRow());
  const std::vector<std::string>& ids = cells.back();
  const ArrayReader reader(array, context.chunks());
  std::vector<double> pairs(PairCount(std::ssize(ids)));
  for (int64_t rdm = 0; rdm * std::ssize(pairs) < ElementCount(array); ++rdm) {
    RETURN_IF_ERROR(reader.Read<double>(rdm * pairs.size(), pairs));
    const double* next = pairs.data();
    for (size_t a = 0; a < ids.size(); ++a) {
      for (size_t b = a + 1; b < ids.size(); ++b) {
        AddPlace(cells, rdm, out);
        out.Add(ids[a]);
        out.Add(ids[b]);
        out.Add(out.Number(*next++));
        RETURN_IF_ERROR(out.EndRow());
      }
    }
  }
  return out.Finish();
}

absl::Status WriteArrayRows(const v1::Data& data, RowWriter& out, Context& context) {
  const v1::Array& array = data.array();
  const v1::Dimension& last = *array.dimensions().rbegin();
  RETURN_IF_ERROR(context.RequireMemory(last.size() * (HoldsRdms(array) ? 8.0 : 64.0),
                                        HoldsRdms(array) ? "One RDM" : "One row"));
  if (HoldsRdms(array)) {
    if (ElementCount(array) > last.size()) return WriteLong(array, out, context);
    ASSIGN_OR_RETURN(const std::vector<double> pairs, ReadArray<double>(array, context));
    const auto read_row = [&](int64_t row, std::span<double> values) {
      ExpandRdm(pairs, std::ssize(values), row, values);
      return absl::OkStatus();
    };
    return WriteMatrix(last,
                       last.labels().empty() ? std::vector<std::string>() : LabelCells(last, out),
                       LabelCount(last), read_row, out);
  }
  if (std::ranges::any_of(array.dimensions(), &v1::Dimension::has_timing)) {
    return WriteOverTime(array, out, context);
  }
  const bool vector = array.dimensions_size() == 1;
  const v1::Dimension& rows = vector ? last : array.dimensions(array.dimensions_size() - 2);
  const int64_t columns = vector ? 1 : last.size();
  if (rows.size() * columns < ElementCount(array)) {
    return AtField("format", BadInput("It (", Summarise(data),
                                      ") has more dimensions than a table. Write it as .npy."));
  }
  const ArrayReader reader(array, context.chunks());
  const auto read_row = [&](int64_t row, std::span<double> values) {
    return reader.Read(row * columns, values);
  };
  return WriteMatrix(
      rows, vector ? std::vector{out.Text("value")} : LabelCells(last, out, kUnitDimension),
      columns, read_row, out);
}

absl::Status WriteTable(const v1::Table& table, RowWriter& out) {
  for (int row = -1; row < RowCount(table); ++row) {
    for (const v1::Column& column : table.columns()) {
      out.Add(row < 0                  ? out.Text(column.name())
              : column.texts().empty() ? out.Number(column.numbers(row))
                                       : out.Text(column.texts(row)));
    }
    RETURN_IF_ERROR(out.EndRow());
  }
  return out.Finish();
}

}  // namespace

absl::Status WriteSheet(const v1::Data& data, std::string_view format, ExportSink sink,
                        Context& context) {
  const char separator = format == "csv" ? ',' : '\t';
  const std::unique_ptr<RowWriter> out =
      format == "xlsx" ? XlsxWriter(sink, context)
                       : std::make_unique<CsvWriter>(separator, sink, context);
  if (data.has_array()) return WriteArrayRows(data, *out, context);
  const v1::Table& table = data.table();
  return format == "xlsx" ? WriteTable(table, *out) : sink("", ToCsv(table, separator));
}

}  // namespace likeness::store
