// Between the store and likeness-parse, the child process that reads binary formats.
//
//   likeness-parse FORMAT MOST_BYTES MOST_SECONDS PARENT_PID <file >records 2>message
//   likeness-parse write-OUTPUT MOST_BYTES MOST_SECONDS PARENT_PID <entries >file 2>message
//
// FORMAT is matlab, eeglab, npz, hdf5 or xlsx. OUTPUT is hdf5, matlab5 or matlab73.
#pragma once

#include <cstdint>
#include <string_view>

namespace likeness::store {

inline constexpr char kParserProgram[] = "likeness-parse";

// Besides 0. Both come with a message.
inline constexpr int kExitBadFile = 2;
inline constexpr int kExitTooLarge = 3;

inline constexpr int kMostVariables = 20000;

// Starts each variable's record. Its name follows, then its content.
struct Record {
  enum Kind : int32_t {
    kArray,        // The content is an npy file.
    kUnsupported,  // The content says what it is instead of an array, such as "a function".
    kDamaged,      // The content says why it could not be read.
    kSheet,        // The content is SheetCells, in any order.
    kHiddenSheet,
  };
  Kind kind;
  // So many of the array's last axes, reversed, index the cells or structs that it was joined from.
  int32_t container_axes;
  uint64_t name_bytes;
  uint64_t content_bytes;
};

inline constexpr int kMostSheetRows = 1 << 20, kMostSheetColumns = 1 << 14;
inline constexpr size_t kLongestCell = (1 << 24) - 1;

// A cell that is not empty. Its text follows, in UTF-8.
struct SheetCell {
  enum Kind : uint16_t { kText, kNumber, kUncalculated };
  uint32_t row;  // These count from 0.
  uint16_t column;
  Kind kind;
  uint32_t text_bytes;
};

// Something to write into an HDF5 file. Its name follows, then its content.
struct Hdf5Entry {
  enum Kind : int32_t {
    kGroup,     // It lies at the top, and holds the entries up to the next group.
    kDoubles,   // In row-major order.
    kIntegers,  // Of 64 bits.
    kTexts,     // Each ends in a zero.
  };
  Kind kind;
  int32_t rank;
  uint64_t shape[2];
  uint64_t name_bytes;
  uint64_t content_bytes;
};

// A variable or field to write into a MATLAB file. Its name follows, then its content.
struct MatlabEntry {
  enum Kind : int32_t {
    kDoubles,  // In column-major order.
    kSingles,
    kText,    // In UTF-8.
    kTexts,   // For a cell array. Each follows its length in bytes, a uint32_t.
    kStruct,  // The entries of its fields.
  };
  Kind kind;
  int32_t rank;
  uint64_t shape[17];  // An Array's pairs take two.
  uint64_t name_bytes;
  uint64_t content_bytes;
};

template <typename Values>
std::string_view BytesIn(const Values& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(values[0])};
}

// These take from the start of `rest`, and never read past its end.
inline std::string_view TakeBytes(std::string_view& rest, uint64_t count) {
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(taken.size());
  return taken;
}

template <typename Header>
Header Take(std::string_view& rest) {
  Header header = {};
  TakeBytes(rest, sizeof(header)).copy(reinterpret_cast<char*>(&header), sizeof(header));
  return header;
}

}  // namespace likeness::store
