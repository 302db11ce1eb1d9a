// Python's pickles, of protocols 2 to 5, as plain data. A pickle is a program for a stack machine,
// which may call any function that it names. Here a call is only written down, and a name that is
// not known to stand for data stops the reading.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "common/checkpoints/cursor.h"

namespace likeness {

// Values may be shared, and may hold themselves.
struct Pickled {
  enum Kind {
    kOther,      // None, a float or bytes.
    kInteger,    // Or a boolean. Only its low 64 bits.
    kText,       // Cut short after kLongestText bytes.
    kList,       // Or a tuple or set.
    kDict,       // Its items are keys and values in turn.
    kGlobal,     // Its text is a dotted name.
    kCall,       // Of the global in its text, with its items as arguments.
    kReference,  // To data outside the pickle, which its one item identifies.
  };
  static constexpr size_t kLongestText = 1024;

  // Something of kOther, if there is no such item.
  const Pickled& operator[](size_t index) const;
  // The value under this key of a dict, or null.
  const Pickled* Find(std::string_view key) const;

  Kind kind = kOther;
  int64_t integer = 0;
  std::string text;
  std::vector<Pickled*> items;
  const Pickled* state = nullptr;  // What Python would pass to __setstate__.
};

// Owns the values that it reads, and bounds the time and memory that they all take.
class Unpickler {
 public:
  // Its own bounds keep it to about this many bytes.
  static constexpr int64_t kMostBytes = 200'000'000;

  explicit Unpickler(int64_t memory_budget) : memory_budget_(memory_budget) {}

  // Leaves the cursor at the pickle's end.
  absl::StatusOr<const Pickled*> Read(Cursor& cursor);
  // Those in all that it has read.
  const std::vector<const Pickled*>& references() const { return references_; }

 private:
  class Machine;

  const int64_t memory_budget_;
  std::deque<Pickled> values_;
  std::vector<const Pickled*> references_;
  uint64_t steps_ = 0;
};

}  // namespace likeness
