#include "services/store/formats/arrays/matlab_export.h"

#include <google/protobuf/json/json.h>

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/str_join.h"
#include "common/data/array.h"
#include "common/data/square_rdm.h"
#include "services/store/formats/arrays/child_parser.h"
#include "services/store/formats/arrays/matlab_layout.h"
#include "services/store/formats/labels.h"

namespace likeness::store {
namespace {

// MATLAB loads no larger variable from a file of version 5.
constexpr int64_t kMostVersion5Bytes = (int64_t{1} << 31) - (1 << 20);
// What version 5 spends on a cell or a field, besides two bytes for each character.
constexpr int64_t kCellBytes = 64;
constexpr int64_t kBlockBytes = 1 << 20;

using Shape = std::vector<int64_t>;

// `content_bytes` are to follow it.
std::string EntryHeader(MatlabEntry::Kind kind, std::string_view name, Shape shape,
                        uint64_t content_bytes) {
  if (shape.size() == 1) shape.push_back(1);
  MatlabEntry entry = {kind, static_cast<int32_t>(shape.size()), {}, name.size(), content_bytes};
  std::ranges::copy(shape, entry.shape);
  return absl::StrCat(BytesIn(std::span(&entry, 1)), name);
}

// Variables, or the fields of a struct, for likeness-parse to write. Vectors are columns.
class Entries {
 public:
  void AddText(std::string_view name, std::string_view text) {
    Add(MatlabEntry::kText, name, 1, text);
    version5_bytes_ += 2 * text.size();
  }

  void AddNumbers(std::string_view name, std::span<const double> numbers) {
    Add(MatlabEntry::kDoubles, name, std::ssize(numbers), BytesIn(numbers));
    version5_bytes_ += numbers.size_bytes();
  }

  void AddTexts(std::string_view name,
                const google::protobuf::RepeatedPtrField<std::string>& texts) {
    std::string content;
    for (const std::string& text : texts) {
      const uint32_t size = text.size();
      absl::StrAppend(&content, BytesIn(std::span(&size, 1)), text);
    }
    Add(MatlabEntry::kTexts, name, texts.size(), content);
    version5_bytes_ += kCellBytes * texts.size() + 2 * content.size();
  }

  // Leaves in `columns` what the record keeps of them.
  void MoveColumns(std::string_view name, Columns& columns) {
    Entries fields;
    const std::vector<std::string> names = FieldsOfColumns(columns);
    for (int i = 0; i < columns.size(); ++i) {
      v1::Column& column = columns[i];
      column.texts().empty() ? fields.AddNumbers(names[i], column.numbers())
                             : fields.AddTexts(names[i], column.texts());
      column.clear_numbers();
      // Import does not see a field without a character in it.
      if (!std::ranges::all_of(column.texts(), &std::string::empty)) column.clear_texts();
    }
    Add(MatlabEntry::kStruct, name, 1, fields.bytes_);
    version5_bytes_ += fields.version5_bytes_;
  }

  const std::string& bytes() const { return bytes_; }
  int64_t version5_bytes() const { return version5_bytes_; }

 private:
  void Add(MatlabEntry::Kind kind, std::string_view name, int64_t rows, std::string_view content) {
    absl::StrAppend(&bytes_, EntryHeader(kind, name, {rows}, content.size()), content);
    version5_bytes_ += 2 * kCellBytes;
  }

  std::string bytes_;
  int64_t version5_bytes_ = 0;  // At most.
};

// Leaves in `array` what the record keeps of its dimensions.
void MoveDimensions(v1::Array& array, Entries& entries) {
  const std::vector<DimensionVariables> variables = VariablesOfDimensions(array);
  std::vector<std::string> axes;
  for (int axis = 0; axis < array.dimensions_size(); ++axis) {
    v1::Dimension& dimension = *array.mutable_dimensions(axis);
    const DimensionVariables& names = variables[axis];
    if (HoldsRdms(array) && axis + 1 == array.dimensions_size()) {
      axes.insert(axes.begin(), 2, names.labels);
    } else {
      axes.push_back(dimension.name() == kPairDimension ? dimension.name() : names.labels);
    }
    if (!dimension.labels().empty()) {
      entries.AddTexts(names.labels, dimension.labels());
    } else if (dimension.has_timing()) {
      entries.AddNumbers(names.labels, TimesOf(dimension));
    }
    dimension.clear_labels();
    if (!dimension.attributes().empty()) {
      entries.MoveColumns(names.attributes, *dimension.mutable_attributes());
    }
    if (dimension.timing().has_events()) {
      v1::Table& events = *dimension.mutable_timing()->mutable_events();
      entries.MoveColumns(names.events, *events.mutable_columns());
      events.clear_sources();
    }
  }
  entries.AddText(kDimensionsVariable, absl::StrJoin(axes, ", "));
}

// Column-major order is the row-major order of the reversed axes.
template <typename T>
absl::Status EmitColumnMajor(const v1::Array& array, ChildInput emit, Context& context) {
  Tensor tensor = TensorOf({array.values().begin(), array.values().end()}, MatlabShape(array));
  v1::File stored;
  if (array.values().empty()) {
    *stored.mutable_chunks() = array.chunks();
    tensor.bytes = BytesOf(stored, context);
    tensor.element_bytes = sizeof(T);
  }
  std::ranges::reverse(tensor.shape);
  std::ranges::reverse(tensor.strides);
  TensorReader<T> reader(tensor, context.memory_budget() / 4);
  std::vector<T> block;
  for (int64_t first = 0; first < tensor.elements(); first += std::ssize(block)) {
    block.resize(std::min<int64_t>(kBlockBytes / sizeof(T), tensor.elements() - first));
    RETURN_IF_ERROR(reader.Read(first, block));
    RETURN_IF_ERROR(emit(BytesIn(block)));
  }
  return absl::OkStatus();
}

// A square for each RDM, with the first of the other dimensions changing fastest.
absl::Status EmitSquares(const v1::Array& array, ChildInput emit, Context& context) {
  const ArrayReader reader(array, context.chunks());
  const int64_t stimuli = LabelCount(*array.dimensions().rbegin()), cells = stimuli * stimuli;
  RETURN_IF_ERROR(context.RequireMemory(1.5 * sizeof(double) * cells, "One of its RDMs"));
  std::vector<double> pairs(PairCount(stimuli)), squares;
  const int64_t pages = ElementCount(array) / std::ssize(pairs);
  for (int64_t page = 0; page < pages; ++page) {
    int64_t rdm = 0, rest = page;
    for (int axis = 0; axis + 1 < array.dimensions_size(); ++axis) {
      const int64_t size = array.dimensions(axis).size();
      rdm = rdm * size + std::exchange(rest, rest / size) % size;
    }
    RETURN_IF_ERROR(reader.Read<double>(rdm * std::ssize(pairs), pairs));
    squares.resize(squares.size() + cells);
    ExpandRdm(pairs, stimuli, 0, std::span(squares).last(cells));
    if (page + 1 < pages && BytesIn(squares).size() < kBlockBytes) continue;
    RETURN_IF_ERROR(emit(BytesIn(squares)));
    squares.clear();
  }
  return absl::OkStatus();
}

// An array's values, as the variable that holds them.
class MainArray {
 public:
  MainArray(const v1::Data& data, Context& context)
      : array_(data.array()),
        context_(context),
        name_(MainVariable(data)),
        shape_(MatlabShape(array_)),
        single_(!HoldsRdms(array_) && ElementBytes(array_) == sizeof(float)),
        bytes_(single_ ? sizeof(float) : sizeof(double)) {
    if (shape_.size() == 1) shape_.push_back(1);
    for (const int64_t size : shape_) bytes_ *= size;
  }

  int64_t bytes() const { return bytes_; }

  absl::Status EmitEntry(ChildInput emit) const {
    const auto kind = single_ ? MatlabEntry::kSingles : MatlabEntry::kDoubles;
    RETURN_IF_ERROR(emit(EntryHeader(kind, name_, shape_, bytes_)));
    return EmitValues(emit);
  }

  // A data element, after MathWorks' "MAT-File Format". matio would need all the values in memory,
  // and handing them to it and back takes as long as the rest of the export.
  absl::Status EmitVersion5(ChildInput emit) const {
    enum : uint32_t { kInt8 = 1, kInt32 = 5, kUint32 = 6, kSingle = 7, kDouble = 9, kMatrix = 14 };
    constexpr uint32_t kDoubleClass = 6, kSingleClass = 7;
    const auto tag = [](uint32_t type, uint32_t bytes) {
      return std::string(BytesIn(std::array{type, bytes}));
    };
    const auto padding = [](uint64_t bytes) { return std::string(-bytes % 8, '\0'); };
    const auto element = [&](uint32_t type, std::string_view content) {
      return absl::StrCat(tag(type, content.size()), content, padding(content.size()));
    };
    const std::string start = absl::StrCat(
        element(kUint32, BytesIn(std::array{single_ ? kSingleClass : kDoubleClass, 0u})),
        element(kInt32, BytesIn(std::vector<int32_t>(shape_.begin(), shape_.end()))),
        element(kInt8, name_), tag(single_ ? kSingle : kDouble, bytes_));
    const std::string end = padding(bytes_);
    RETURN_IF_ERROR(emit(tag(kMatrix, start.size() + bytes_ + end.size()) + start));
    RETURN_IF_ERROR(EmitValues(emit));
    return emit(end);
  }

 private:
  absl::Status EmitValues(ChildInput emit) const {
    if (HoldsRdms(array_)) return EmitSquares(array_, emit, context_);
    return (single_ ? EmitColumnMajor<float> : EmitColumnMajor<double>)(array_, emit, context_);
  }

  const v1::Array& array_;
  Context& context_;
  const std::string_view name_;
  Shape shape_;
  const bool single_;
  int64_t bytes_;
};

}  // namespace

absl::Status WriteMatlab(const v1::Data& data, bool version_73, ExportSink sink, Context& context) {
  v1::Data record = data;
  Entries entries;
  std::optional<MainArray> main;
  if (data.has_table()) {
    entries.MoveColumns(MainVariable(data), *record.mutable_table()->mutable_columns());
    record.mutable_table()->clear_sources();
  } else {
    main.emplace(data, context);
    record.mutable_array()->clear_values();
    record.mutable_array()->clear_chunks();
    MoveDimensions(*record.mutable_array(), entries);
  }
  std::string json;
  RETURN_IF_ERROR(google::protobuf::json::MessageToJsonString(record, &json));
  entries.AddText(kRecordVariable, json);

  const int64_t main_bytes = main ? main->bytes() : 0;
  version_73 |= std::max(main_bytes, entries.version5_bytes()) > kMostVersion5Bytes;
  const auto write = [&](ChildInput emit) -> absl::Status {
    if (main && version_73) RETURN_IF_ERROR(main->EmitEntry(emit));
    return emit(entries.bytes());
  };
  const int64_t input_bytes = (version_73 ? main_bytes : 0) + std::ssize(entries.bytes());
  {
    ASSIGN_OR_RETURN(
        const ChildOutput file,
        RunChild(version_73 ? "write-matlab73" : "write-matlab5", input_bytes, write, context));
    RETURN_IF_ERROR(sink("", file.bytes));
  }
  if (!main || version_73) return absl::OkStatus();
  // A file of version 5 is only its variables in a row, so one more may follow.
  return main->EmitVersion5([&](std::string_view bytes) { return sink("", bytes); });
}

}  // namespace likeness::store
