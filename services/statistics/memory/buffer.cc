#include "services/statistics/memory/buffer.h"

#include <sys/mman.h>

#include <new>

namespace likeness::statistics {

void* AllocateAligned(size_t bytes) {
  constexpr size_t kCacheLine = 64, kHugePage = 2 << 20;
  const size_t alignment = bytes < kHugePage ? kCacheLine : kHugePage;
  const size_t rounded = (bytes + alignment - 1) / alignment * alignment;
  void* memory = std::aligned_alloc(alignment, rounded);
  if (memory == nullptr) throw std::bad_alloc();
  if (alignment == kHugePage) madvise(memory, rounded, MADV_HUGEPAGE);  // Only a hint.
  return memory;
}

}  // namespace likeness::statistics
