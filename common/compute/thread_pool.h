#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace likeness {

// The threads that a process computes on. Thread-safe: loops may run side by side, or nested.
class ThreadPool {
 public:
  // A loop's caller works too, so this starts `threads` - 1.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return static_cast<int>(helpers_.size()) + 1; }

  // Calls body(index, slot) once for each index below `count`, handing out indices in rising
  // order. No two running calls of one loop share a slot, which is below threads().
  // `body` must not throw.
  void Run(int64_t count, absl::FunctionRef<void(int64_t index, int slot)> body);

 private:
  struct Loop;
  void Help(int slot);

  std::mutex mutex_;
  std::condition_variable loop_added_;
  std::condition_variable helper_left_;
  std::list<Loop*> loops_;
  bool stopping_ = false;
  std::vector<std::jthread> helpers_;
};

}  // namespace likeness
