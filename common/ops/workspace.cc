#include "common/ops/workspace.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <new>

namespace likeness {

std::shared_ptr<void> AllocateBuffer(size_t bytes) {
  constexpr size_t kHugePage = 2 << 20;
  const size_t alignment = bytes >= kHugePage ? kHugePage : 64;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes) != 0) throw std::bad_alloc();
  if (alignment == kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);
  return {memory, std::free};
}

std::shared_ptr<void> Workspace::Borrow(size_t bytes) {
  const auto first_fit = std::ranges::lower_bound(buffers_, bytes, {}, &Buffer::bytes);
  const auto idle = std::find_if(first_fit, buffers_.end(),
                                 [](const Buffer& each) { return each.memory.use_count() == 1; });
  if (idle != buffers_.end()) return idle->memory;
  return buffers_.insert(first_fit, {bytes, AllocateBuffer(bytes)})->memory;
}

}  // namespace likeness
