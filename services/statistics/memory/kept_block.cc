#include "services/statistics/memory/kept_block.h"

#include <mutex>

namespace likeness::statistics {
namespace {

void SwapWithKept(Buffer<std::byte>& bytes) {
  static std::mutex mutex;
  static auto* const kept = new Buffer<std::byte>;
  const std::lock_guard lock(mutex);
  kept->swap(bytes);
}

}  // namespace

KeptBlock::KeptBlock(size_t bytes) {
  SwapWithKept(bytes_);
  if (bytes_.size() < bytes) bytes_ = Buffer<std::byte>(bytes);
}

KeptBlock::~KeptBlock() {
  if (bytes_.size() <= kMostBytes) SwapWithKept(bytes_);
}

}  // namespace likeness::statistics
