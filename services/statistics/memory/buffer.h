#pragma once

#include <cstddef>
#include <cstdlib>
#include <vector>

namespace likeness::statistics {

// Aligned for SIMD, and on huge pages if large: page faults would otherwise cost more than the
// arithmetic. Throws std::bad_alloc, and is released with std::free.
void* AllocateAligned(size_t bytes);

template <typename T>
struct BufferAllocator {
  using value_type = T;
  T* allocate(size_t count) { return static_cast<T*>(AllocateAligned(count * sizeof(T))); }
  void deallocate(T* memory, size_t) { std::free(memory); }
  void construct(T*) {}
  bool operator==(const BufferAllocator&) const = default;
};

// A vector of numbers whose new elements are not initialised, unless a value is given.
template <typename T>
using Buffer = std::vector<T, BufferAllocator<T>>;

}  // namespace likeness::statistics
