// Between the store and likeness-parse, the child process that reads MATLAB and npz files.
//
//   likeness-parse matlab|npz MOST_BYTES MOST_SECONDS PARENT_PID <file >records 2>message
#pragma once

#include <cstdint>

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
  };
  Kind kind;
  // So many of the array's last axes, reversed, index the cells or structs that it was joined from.
  int32_t container_axes;
  uint64_t name_bytes;
  uint64_t content_bytes;
};

}  // namespace likeness::store
