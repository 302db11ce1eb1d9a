#pragma once

#include <sys/mman.h>

#include <cstdint>

#include "common/numerics/buffer.h"

namespace likeness {

// For fresh memory that is about to be filled: faulting small pages in takes longer than that.
inline void AskForHugePages(void* memory, size_t bytes) {
  constexpr uintptr_t kHugePage = 2 << 20;
  const size_t skipped = -reinterpret_cast<uintptr_t>(memory) % kHugePage;
  if (bytes < skipped + kHugePage) return;
  madvise(static_cast<char*>(memory) + skipped, bytes - skipped, MADV_HUGEPAGE);
}

// Resizes a buffer that is about to be overwritten.
inline void ResizeOnHugePages(Buffer<double>& buffer, size_t size) {
  const bool fresh = size > buffer.capacity();
  buffer.resize(size);
  if (fresh) AskForHugePages(buffer.data(), size * sizeof(double));
}

}  // namespace likeness
