// Makes a MATLAB file from MatlabEntries, through matio.
#include <matio.h>

#include <csignal>
#include <filesystem>
#include <unordered_map>
#include <vector>

#include "services/store/formats/parser/parser.h"

namespace likeness::store {
namespace {

[[noreturn]] void FailTooLarge(int = 0) {
  Fail("Its MATLAB file needs more memory", kExitTooLarge);
}

// Nothing is copied or freed: the elements are in the input, and the process soon ends.
matvar_t* Create(const char* name, matio_classes kind, matio_types type, std::vector<size_t> shape,
                 const void* elements) {
  matvar_t* variable = Mat_VarCreate(name, kind, type, std::ssize(shape), shape.data(),
                                     const_cast<void*>(elements), MAT_F_DONT_COPY_DATA);
  if (variable == nullptr) FailTooLarge();
  return variable;
}

// MATLAB's characters are UTF-16.
matvar_t* CreateText(const char* name, std::string_view text) {
  const auto* units = new std::u16string(std::filesystem::path(text).u16string());
  return Create(name, MAT_C_CHAR, MAT_T_UTF16, {text.empty() ? 0u : 1u, units->size()},
                units->data());
}

const matvar_t* const* CreateCells(std::string_view texts) {
  auto* cells = new std::vector<matvar_t*>;
  std::unordered_map<std::string_view, matvar_t*> made;  // A column's texts mostly repeat.
  while (!texts.empty()) {
    const std::string_view text = TakeBytes(texts, Take<uint32_t>(texts));
    matvar_t*& cell = made[text];
    if (cell == nullptr) cell = CreateText(nullptr, text);
    cells->push_back(cell);
  }
  return cells->data();
}

matvar_t* TakeVariable(std::string_view& rest) {
  const auto entry = Take<MatlabEntry>(rest);
  const std::string name(TakeBytes(rest, entry.name_bytes));
  std::string_view content = TakeBytes(rest, entry.content_bytes);
  const std::vector<size_t> shape(entry.shape, entry.shape + entry.rank);
  switch (entry.kind) {
    case MatlabEntry::kDoubles:
      return Create(name.c_str(), MAT_C_DOUBLE, MAT_T_DOUBLE, shape, content.data());
    case MatlabEntry::kSingles:
      return Create(name.c_str(), MAT_C_SINGLE, MAT_T_SINGLE, shape, content.data());
    case MatlabEntry::kText:
      return CreateText(name.c_str(), content);
    case MatlabEntry::kTexts:
      return Create(name.c_str(), MAT_C_CELL, MAT_T_CELL, shape, CreateCells(content));
    default:
      auto* fields = new std::vector<matvar_t*>;
      while (!content.empty()) fields->push_back(TakeVariable(content));
      fields->push_back(nullptr);
      return Create(name.c_str(), MAT_C_STRUCT, MAT_T_STRUCT, shape, fields->data());
  }
}

// The header has no date, so that the same data gives the same bytes.
void WriteMatlab(mat_ft version, const char* header) {
  std::signal(SIGXFSZ, FailTooLarge);  // matio does not check its writes.
  mat_t* file = Mat_CreateVer("/proc/self/fd/1", header, version);
  if (file == nullptr) Fail("Cannot begin a MATLAB file.", 1);
  for (std::string_view rest = MapInput(); !rest.empty();) {
    if (Mat_VarWrite(file, TakeVariable(rest), MAT_COMPRESSION_NONE) != 0) FailTooLarge();
  }
  if (Mat_Close(file) != 0) FailTooLarge();
}

}  // namespace

void WriteMatlab5() { WriteMatlab(MAT_FT_MAT5, "MATLAB 5.0 MAT-file, Created by: Likeness"); }

void WriteMatlab73() {
  WriteMatlab(MAT_FT_MAT73, "MATLAB 7.3 MAT-file, Created by: Likeness, HDF5 schema 0.5");
}

}  // namespace likeness::store
