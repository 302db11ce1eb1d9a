#include "services/store/formats/parser/matlab_variable.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include "services/store/formats/arrays/npy_header.h"
#include "services/store/formats/parser/parser.h"

namespace likeness::store {
namespace {

constexpr int kDeepest = 16;

using Shape = std::vector<int64_t>;

// Variables that may be alike, in row-major order of the containers they came from.
struct Group {
  std::string name;
  std::vector<const matvar_t*> items;
  Shape containers;
  int depth = 0;
};

void Write(const Group& group);

Shape ShapeOf(const matvar_t* variable) {
  if (variable == nullptr || variable->rank < 1 || variable->dims == nullptr) return {0};
  Shape shape(variable->dims, variable->dims + variable->rank);
  std::erase(shape, 1);
  return shape;
}

int64_t Count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count)) Fail("A size in it is damaged.");
  }
  return count;
}

bool IsEmpty(const matvar_t* variable) { return Count(ShapeOf(variable)) == 0; }

bool IsNumeric(const matvar_t* variable) {
  return variable->class_type >= MAT_C_DOUBLE && variable->class_type <= MAT_C_UINT64;
}

bool HasAllNumbers(const matvar_t* variable) {
  return variable->data != nullptr &&
         variable->nbytes / Mat_SizeOfClass(variable->class_type) >= Count(ShapeOf(variable));
}

// Calls visit(elements) with the numbers as their own type.
template <typename Visit>
void VisitNumbers(const matvar_t* variable, Visit visit) {
  const auto as = [&]<typename T>(T) {
    visit(std::span(static_cast<const T*>(variable->data), Count(ShapeOf(variable))));
  };
  switch (variable->class_type) {
    case MAT_C_DOUBLE:
      return as(double());
    case MAT_C_SINGLE:
      return as(float());
    case MAT_C_INT8:
      return as(int8_t());
    case MAT_C_UINT8:
      return as(uint8_t());
    case MAT_C_INT16:
      return as(int16_t());
    case MAT_C_UINT16:
      return as(uint16_t());
    case MAT_C_INT32:
      return as(int32_t());
    case MAT_C_UINT32:
      return as(uint32_t());
    case MAT_C_INT64:
      return as(int64_t());
    default:
      return as(uint64_t());
  }
}

void BeginArray(const Group& group, std::string_view type, size_t element_bytes, Shape shape) {
  shape.insert(shape.end(), group.containers.rbegin(), group.containers.rend());
  const std::string header = NpyHeader(type, shape, /*column_major=*/true);
  BeginRecord(Record::kArray, group.name, header.size() + Count(shape) * element_bytes,
              static_cast<int>(group.containers.size()));
  WriteAll(STDOUT_FILENO, header);
}

template <typename T>
void WriteNumbersAs(const Group& group) {
  BeginArray(group, absl::StrCat("<f", sizeof(T)), sizeof(T), ShapeOf(group.items[0]));
  const auto write = [](std::span<const T> numbers) {
    WriteAll(STDOUT_FILENO, {reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()});
  };
  for (const matvar_t* item : group.items) {
    VisitNumbers(item, [&]<typename Stored>(std::span<const Stored> numbers) {
      if constexpr (std::is_same_v<Stored, T>) {
        write(numbers);
      } else {
        write(std::vector<T>(numbers.begin(), numbers.end()));
      }
    });
  }
}

void WriteNumbers(const Group& group) {
  for (const matvar_t* item : group.items) {
    if (item->isComplex) return WriteRemark(Record::kUnsupported, group.name, "complex numbers");
    if (!HasAllNumbers(item)) {
      return WriteRemark(Record::kDamaged, group.name, "its numbers are not all there");
    }
  }
  const bool single = std::ranges::all_of(
      group.items, [](const matvar_t* item) { return item->class_type == MAT_C_SINGLE; });
  single ? WriteNumbersAs<float>(group) : WriteNumbersAs<double>(group);
}

// A char array holds its rows interleaved. std::filesystem::path converts between encodings.
template <typename Text>
void AppendRows(const Text& units, size_t rows, std::vector<std::string>& texts) {
  for (size_t row = 0; row < rows; ++row) {
    Text text;
    for (size_t at = row; at < units.size(); at += rows) text += units[at];
    texts.push_back(std::filesystem::path(text).string());
  }
}

size_t RowsOfText(const matvar_t* item) { return IsEmpty(item) ? 1 : item->dims[0]; }

// Each row takes memory, even one that the file only claims. A lone one may be stored as nothing.
bool HasAllRows(const matvar_t* item) {
  return RowsOfText(item) == 1 || (item->data != nullptr && RowsOfText(item) <= item->nbytes);
}

// Throws if it is not Unicode.
void AppendTexts(const matvar_t* item, size_t rows, std::vector<std::string>& texts) {
  const auto units = [&]<typename Unit>(Unit) {
    const size_t count = IsEmpty(item) || !item->data ? 0 : item->nbytes / sizeof(Unit);
    return std::span(count ? static_cast<const Unit*>(item->data) : nullptr, count);
  };
  if (IsEmpty(item) || item->data_type == MAT_T_UTF8) {
    const std::span utf8 = units(char8_t());
    AppendRows(std::filesystem::path(utf8.begin(), utf8.end()).u32string(), rows, texts);
  } else if (item->data_size == 1) {
    const std::span bytes = units(uint8_t());
    AppendRows(std::u16string(bytes.begin(), bytes.end()), rows, texts);
  } else if (item->data_size == 2) {
    const std::span utf16 = units(char16_t());
    AppendRows(std::u16string(utf16.begin(), utf16.end()), rows, texts);
  } else {
    const std::span utf32 = units(char32_t());
    AppendRows(std::u32string(utf32.begin(), utf32.end()), rows, texts);
  }
}

void WriteTexts(const Group& group) {
  if (!std::ranges::all_of(group.items, HasAllRows)) {
    return WriteRemark(Record::kDamaged, group.name, "its text is not all there");
  }
  const size_t rows = RowsOfText(group.items[0]);
  std::vector<std::string> texts;
  try {
    for (const matvar_t* item : group.items) AppendTexts(item, rows, texts);
  } catch (const std::filesystem::filesystem_error&) {
    return WriteRemark(Record::kUnsupported, group.name, "text that is not Unicode");
  }
  size_t width = 1;
  for (const std::string& text : texts) width = std::max(width, text.size());
  BeginArray(group, absl::StrCat("|S", width), width,
             rows == 1 ? Shape() : Shape{static_cast<int64_t>(rows)});
  for (std::string& text : texts) {
    WriteAll(STDOUT_FILENO, std::exchange(text, {}).append(width, '\0').substr(0, width));
  }
}

// The cells of all the items, or one field of all their structs.
Group Inside(const Group& group, const char* field) {
  const Shape shape = ShapeOf(group.items[0]);
  Group inner = {field ? absl::StrCat(group.name, ".", field) : group.name,
                 {},
                 group.containers,
                 group.depth + 1};
  inner.containers.insert(inner.containers.end(), shape.begin(), shape.end());
  for (const matvar_t* item : group.items) {
    for (int64_t row_major = 0; row_major < Count(shape); ++row_major) {
      int64_t index = 0, rest = row_major;
      for (auto size = shape.rbegin(); size != shape.rend(); rest /= *size++) {
        index = index * *size + rest % *size;
      }
      inner.items.push_back(field ? Mat_VarGetStructFieldByName(item, field, index)
                                  : Mat_VarGetCell(item, static_cast<int>(index)));
    }
  }
  return inner;
}

bool AreAlike(const matvar_t* a, const matvar_t* b) {
  const auto is_text = [](const matvar_t* v) { return IsEmpty(v) || v->class_type == MAT_C_CHAR; };
  if (is_text(a) || is_text(b)) return is_text(a) && is_text(b) && RowsOfText(a) == RowsOfText(b);
  return ShapeOf(a) == ShapeOf(b) && (IsNumeric(a) ? IsNumeric(b) : a->class_type == b->class_type);
}

void Write(const Group& group) {
  const matvar_t* first = group.items[0];
  const auto unsupported = [&](std::string_view what) {
    WriteRemark(Record::kUnsupported, group.name, what);
  };
  if (first && (first->class_type == MAT_C_OPAQUE || first->class_type == MAT_C_OBJECT)) {
    return unsupported("an object, such as a table or string array; use a matrix or cellstr");
  }
  if (std::ranges::all_of(group.items, IsEmpty)) return;
  if (group.depth > kDeepest || group.containers.size() > kDeepest / 2) {
    return unsupported("cells or structs that are nested too deeply");
  }
  if (!std::ranges::all_of(group.items, [&](auto* item) { return AreAlike(first, item); })) {
    for (size_t i = 0; i < group.items.size(); ++i) {
      Write({absl::StrCat(group.name, "(", i + 1, ")"), {group.items[i]}, {}, group.depth + 1});
    }
  } else if (IsEmpty(first) || first->class_type == MAT_C_CHAR) {
    WriteTexts(group);
  } else if (IsNumeric(first)) {
    WriteNumbers(group);
  } else if (first->class_type == MAT_C_CELL) {
    Write(Inside(group, nullptr));
  } else if (first->class_type == MAT_C_STRUCT) {
    for (unsigned field = 0; field < Mat_VarGetNumberOfFields(first); ++field) {
      Write(Inside(group, Mat_VarGetStructFieldnames(first)[field]));
    }
  } else {
    unsupported(first->class_type == MAT_C_SPARSE ? "a sparse matrix; use full()" : "no array");
  }
}

}  // namespace

void WriteMatlabVariable(const std::string& name, const matvar_t* variable) {
  Write({name, {variable}});
}

int64_t ElementCount(const matvar_t* variable) { return Count(ShapeOf(variable)); }

std::optional<std::string> TextOf(const matvar_t* variable) {
  if (variable && variable->class_type >= MAT_C_FUNCTION) return std::nullopt;
  if (IsEmpty(variable)) return "";
  if (variable->class_type != MAT_C_CHAR || !HasAllRows(variable)) return std::nullopt;
  std::vector<std::string> rows;
  try {
    AppendTexts(variable, RowsOfText(variable), rows);
  } catch (const std::filesystem::filesystem_error&) {
    return std::nullopt;
  }
  return rows[0];
}

std::vector<double> NumbersOf(const matvar_t* variable) {
  std::vector<double> numbers;
  if (variable && IsNumeric(variable) && !variable->isComplex && HasAllNumbers(variable)) {
    VisitNumbers(variable, [&](auto stored) { numbers.assign(stored.begin(), stored.end()); });
  }
  return numbers;
}

}  // namespace likeness::store
