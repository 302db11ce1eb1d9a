#include "services/store/formats/text/csv_export.h"

#include <algorithm>

#include "common/data/array.h"
#include "common/data/kinds.h"
#include "common/data/square_rdm.h"
#include "services/store/formats/labels.h"
#include "services/store/formats/text/rdm_tables.h"

namespace likeness::store {
namespace {

constexpr size_t kFlushBytes = 1 << 20;

class CsvWriter {
 public:
  CsvWriter(char separator, ExportSink sink, Context& context)
      : separator_(separator), sink_(sink), context_(context) {}

  // A dimension's labels as cells, or else `prefix` with numbers from 1.
  std::vector<std::string> Cells(const v1::Dimension& dimension,
                                 std::string_view prefix = "") const {
    std::vector<std::string> cells;
    for (int64_t i = 0; i < LabelCount(dimension); ++i) {
      cells.push_back(dimension.labels().empty() ? absl::StrCat(prefix, i + 1)
                                                 : CsvCell(dimension.labels(i), separator_));
    }
    return cells;
  }

  void AddCell(std::string_view cell) { (pending_ += cell) += separator_; }
  void AddText(std::string_view text) { AddCell(CsvCell(text, separator_)); }

  absl::Status EndRow(std::span<const double> numbers = {}) {
    for (const double number : numbers) AddCell(FormatNumber(number));
    pending_.back() = '\n';
    return pending_.size() < kFlushBytes ? absl::OkStatus() : Flush();
  }

  absl::Status Flush() {
    RETURN_IF_ERROR(context_.KeepGoing());
    return sink_("", std::exchange(pending_, {}));
  }

 private:
  const char separator_;
  const ExportSink sink_;
  Context& context_;
  std::string pending_;
};

// `read_row` fills a row of the matrix.
absl::Status WriteMatrix(const v1::Dimension& rows, const std::vector<std::string>& header,
                         int64_t columns,
                         absl::FunctionRef<absl::Status(int64_t, std::span<double>)> read_row,
                         CsvWriter& csv) {
  const bool labelled = !rows.labels().empty();
  if (!header.empty()) {
    if (labelled) csv.AddText(kStimulusDimension);
    for (const std::string& cell : header) csv.AddCell(cell);
    RETURN_IF_ERROR(csv.EndRow());
  }
  std::vector<double> values(columns);
  for (int64_t row = 0; row < LabelCount(rows); ++row) {
    RETURN_IF_ERROR(read_row(row, values));
    if (labelled) csv.AddText(rows.labels(row));
    RETURN_IF_ERROR(csv.EndRow(values));
  }
  return csv.Flush();
}

absl::Status WriteLong(const v1::Array& array, CsvWriter& csv, Context& context) {
  std::vector<std::vector<std::string>> cells;
  for (const v1::Dimension& dimension : array.dimensions()) {
    cells.push_back(csv.Cells(dimension));
    if (dimension.name() != kPairDimension) csv.AddText(dimension.name());
  }
  const bool labelled = !array.dimensions().rbegin()->labels().empty();
  for (const std::string_view name : labelled ? kLongColumns : kUnlabelledLongColumns)
    csv.AddText(name);
  RETURN_IF_ERROR(csv.EndRow());
  const std::vector<std::string>& ids = cells.back();
  const ArrayReader reader(array, context.chunks());
  std::vector<double> pairs(PairCount(std::ssize(ids)));
  std::vector<std::string_view> place(cells.size() - 1);
  for (int64_t rdm = 0; rdm * std::ssize(pairs) < ElementCount(array); ++rdm) {
    RETURN_IF_ERROR(reader.Read<double>(rdm * pairs.size(), pairs));
    for (int64_t axis = std::ssize(place) - 1, rest = rdm; axis >= 0;
         rest /= std::ssize(cells[axis--])) {
      place[axis] = cells[axis][rest % cells[axis].size()];
    }
    const double* next = pairs.data();
    for (size_t a = 0; a < ids.size(); ++a) {
      for (size_t b = a + 1; b < ids.size(); ++b) {
        for (const std::string_view cell : place) csv.AddCell(cell);
        csv.AddCell(ids[a]);
        csv.AddCell(ids[b]);
        RETURN_IF_ERROR(csv.EndRow({next++, 1}));
      }
    }
  }
  return csv.Flush();
}

absl::Status WriteArrayAsCsv(const v1::Data& data, CsvWriter& csv, Context& context) {
  const v1::Array& array = data.array();
  const v1::Dimension& last = *array.dimensions().rbegin();
  RETURN_IF_ERROR(context.RequireMemory(last.size() * (HoldsRdms(array) ? 8.0 : 64.0),
                                        HoldsRdms(array) ? "One RDM" : "One row"));
  if (HoldsRdms(array)) {
    if (ElementCount(array) > last.size()) return WriteLong(array, csv, context);
    ASSIGN_OR_RETURN(const std::vector<double> pairs, ReadArray<double>(array, context));
    const auto read_row = [&](int64_t row, std::span<double> out) {
      ExpandRdm(pairs, std::ssize(out), row, out);
      return absl::OkStatus();
    };
    return WriteMatrix(last, last.labels().empty() ? std::vector<std::string>() : csv.Cells(last),
                       LabelCount(last), read_row, csv);
  }
  const bool vector = array.dimensions_size() == 1;
  const v1::Dimension& rows = vector ? last : array.dimensions(array.dimensions_size() - 2);
  const int64_t columns = vector ? 1 : last.size();
  if (rows.size() * columns < ElementCount(array)) {
    return AtField("format", BadInput("It (", Summarise(data),
                                      ") has more dimensions than a table. Write it as .npy."));
  }
  const ArrayReader reader(array, context.chunks());
  const auto read_row = [&](int64_t row, std::span<double> out) {
    return reader.Read(row * columns, out);
  };
  return WriteMatrix(rows,
                     vector ? std::vector<std::string>{"value"} : csv.Cells(last, kUnitDimension),
                     columns, read_row, csv);
}

}  // namespace

absl::Status WriteCsv(const v1::Data& data, char separator, ExportSink sink, Context& context) {
  if (data.has_table()) return sink("", ToCsv(data.table(), separator));
  if (data.has_array()) {
    CsvWriter csv(separator, sink, context);
    return WriteArrayAsCsv(data, csv, context);
  }
  const v1::StimulusSet& set = data.stimulus_set();
  v1::Table table;
  v1::Column& ids = *table.add_columns();
  ids.set_name(FindColumn(set.attributes(), "id") ? kStimulusDimension : "id");
  *ids.mutable_texts() = set.ids();
  table.mutable_columns()->MergeFrom(set.attributes());
  return sink("", ToCsv(table, separator));
}

}  // namespace likeness::store
