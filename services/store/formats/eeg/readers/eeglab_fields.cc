#include "services/store/formats/eeg/readers/eeglab_fields.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "services/store/formats/arrays/child_parser.h"
#include "services/store/formats/arrays/npy.h"
#include "services/store/formats/eeg/readers/conventions.h"
#include "services/store/formats/files.h"

namespace likeness::store {
namespace {

// The first row names the fields. Each later one has a cell in the first column, at least.
absl::StatusOr<StructArray> StructArrayOf(std::string_view cells, Context& context) {
  StructArray array;
  while (!cells.empty()) {
    const auto cell = Take<SheetCell>(cells);
    std::string text = AsUtf8(TakeBytes(cells, cell.text_bytes));
    if (cell.row == 0) {
      if (!array.elements.empty()) return BadInput("It is damaged. Save it again from EEGLAB.");
      array.fields.push_back(std::move(text));
      continue;
    }
    if (cell.column >= array.fields.size()) continue;
    if (cell.row > array.elements.size()) {
      RETURN_IF_ERROR(CheckEventCount(cell.row));
      RETURN_IF_ERROR(context.RequireMemory(
          1.0 * cell.row * static_cast<double>(array.fields.size()) * sizeof(FieldValue),
          "Its table of events or channels"));
      array.elements.resize(cell.row, std::vector<FieldValue>(array.fields.size()));
    }
    FieldValue& value = array.elements[cell.row - 1][cell.column];
    if (double number; cell.kind == SheetCell::kNumber && absl::SimpleAtod(text, &number)) {
      value = number;
    } else if (cell.kind == SheetCell::kUncalculated) {
      array.unreadable.insert(array.fields[cell.column]);
    } else if (!text.empty()) {
      value = std::move(text);
    }
  }
  return array;
}

// The start of a variable in a little-endian MATLAB file of version 5, in words.
struct VariableStart {
  // Its samples, at an offset from its own start, if it is `data` and they are stored as they are.
  std::optional<Tensor> PlainSamples() const {
    constexpr uint32_t kMatrix = 14, kSingleClass = 7, kDoubleClass = 6, kSingle = 7, kDouble = 9;
    constexpr uint32_t kClassAndComplex = 0x8FF, kNameOfFour = 0x40001, kData = 0x61746164;
    const uint32_t rank = words[7] / 4, kind = words[4] & kClassAndComplex;
    if (words[0] != kMatrix || (rank != 2 && rank != 3)) return std::nullopt;
    const uint32_t* name = &words[rank == 2 ? 10 : 12];  // Then the samples' type and size.
    if (name[0] != kNameOfFour || name[1] != kData ||
        !((kind == kSingleClass && name[2] == kSingle) ||
          (kind == kDoubleClass && name[2] == kDouble))) {
      return std::nullopt;
    }
    Tensor tensor = {.offset = 4 * (name + 4 - words),
                     .element_bytes = kind == kSingleClass ? 4 : 8,
                     .shape = {&words[8], &words[8 + rank]}};
    double bytes = static_cast<double>(tensor.element_bytes);
    for (const int64_t length : tensor.shape) bytes *= static_cast<double>(length);
    if (bytes == 0 || bytes != name[3] || tensor.offset + name[3] > size()) return std::nullopt;
    std::erase(tensor.shape, 1);
    return tensor;
  }

  int64_t size() const { return int64_t{8} + words[1]; }

  uint32_t words[16];
};

// Samples that stand uncompressed at the top of the file are read where they lie, and so need no
// memory. `file` is left without them.
absl::StatusOr<std::optional<Tensor>> TakePlainSamples(Bytes& file) {
  constexpr int64_t kHeaderBytes = 128;
  char version[4];
  RETURN_IF_ERROR(file.read(kHeaderBytes - sizeof(version), version));
  if (std::string_view(version, 4) != std::string_view("\0\1IM", 4)) return std::nullopt;
  VariableStart variable;
  for (int64_t at = kHeaderBytes, count = 0;
       at + sizeof(variable) <= file.size && count < kMostVariables;
       at += variable.size(), ++count) {
    RETURN_IF_ERROR(file.read(at, {reinterpret_cast<char*>(&variable), sizeof(variable)}));
    std::optional<Tensor> samples = variable.PlainSamples();
    if (!samples || at + variable.size() > file.size) continue;
    samples->bytes = file;
    samples->offset += at;
    file = {file.size - variable.size(),
            [read = file.read, at, gap = variable.size()](int64_t offset, std::span<char> out) {
              const int64_t before = std::clamp<int64_t>(at - offset, 0, std::ssize(out));
              RETURN_IF_ERROR(read(offset, out.first(before)));
              return read(offset + before + gap, out.subspan(before));
            }};
    return samples;
  }
  return std::nullopt;
}

}  // namespace

const FieldValue& StructArray::At(size_t element, std::string_view field) const {
  static const FieldValue* const missing = new FieldValue;
  const auto found = std::ranges::find(fields, field);
  if (found == fields.end() || element >= elements.size()) return *missing;
  return elements[element][found - fields.begin()];
}

double StructArray::Number(size_t element, std::string_view field) const {
  const double* number = std::get_if<double>(&At(element, field));
  return number ? *number : NAN;
}

absl::StatusOr<EeglabFields> ReadEeglabFields(const v1::File& file, Context& context) {
  const absl::StatusOr<FileFormat> format = FormatOf(file, context);
  if (format.ok() ? *format != FileFormat::kMatlab : IsBadInput(format.status())) {
    return BadInput(
        "It is cut short, or is not a MATLAB file of version 5 to 7.3, as EEGLAB saves them. Copy "
        "or save it again.");
  }
  RETURN_IF_ERROR(format.status());
  EeglabFields fields;
  Bytes rest = BytesOf(file, context);
  ASSIGN_OR_RETURN(fields.samples, TakePlainSamples(rest));
  ASSIGN_OR_RETURN(const ParsedFile parsed, ParseInChild("eeglab", rest, context));
  for (const ParsedRecord& record : parsed.records) {
    if (record.header.kind == Record::kArray) {
      ASSIGN_OR_RETURN(fields.samples, ParseNpy(BytesOf(record.content, parsed.owner)));
    } else if (record.header.kind == Record::kSheet) {
      ASSIGN_OR_RETURN(fields.by_name[record.name], StructArrayOf(record.content, context));
    } else {
      return BadInput("Its ", record.name, " cannot be read (", AsUtf8(record.content),
                      "). Save it again from EEGLAB.");
    }
  }
  return fields;
}

}  // namespace likeness::store
