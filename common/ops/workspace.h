#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace likeness {

struct Tape;

// Aligned for any vector, and on huge pages if it is large.
std::shared_ptr<void> AllocateBuffer(size_t bytes);

// Memory for one thread's activations. Buffers are used again and again, since fresh pages cost
// more than the arithmetic of many a layer. Not thread-safe.
class Workspace {
 public:
  Workspace() = default;
  explicit Workspace(Tape& tape) : tape_(&tape) {}

  // Null, except in training.
  Tape* tape() const { return tape_; }
  // Nobody else gets the buffer while a copy of the pointer lives.
  std::shared_ptr<void> Borrow(size_t bytes);

 private:
  struct Buffer {
    size_t bytes;
    std::shared_ptr<void> memory;
  };
  std::vector<Buffer> buffers_;  // Smallest first.
  Tape* tape_ = nullptr;
};

}  // namespace likeness
