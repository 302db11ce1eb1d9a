#include "common/compute/thread_pool.h"

#include <atomic>

namespace likeness {

struct ThreadPool::Loop {
  void Work(int slot) {
    for (int64_t index = next++; index < count; index = next++) body(index, slot);
  }

  const int64_t count;
  const absl::FunctionRef<void(int64_t, int)> body;
  std::atomic<int64_t> next = 0;
  int helpers = 0;  // Guarded by the pool's mutex.
};

ThreadPool::ThreadPool(int threads) {
  for (int slot = 1; slot < threads; ++slot) helpers_.emplace_back([this, slot] { Help(slot); });
}

ThreadPool::~ThreadPool() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  loop_added_.notify_all();
}

void ThreadPool::Run(int64_t count, absl::FunctionRef<void(int64_t, int)> body) {
  Loop loop{count, body};
  if (count <= 1) return loop.Work(0);
  std::unique_lock lock(mutex_);
  loops_.push_back(&loop);
  lock.unlock();
  loop_added_.notify_all();
  loop.Work(0);
  lock.lock();
  loops_.remove(&loop);
  helper_left_.wait(lock, [&] { return loop.helpers == 0; });
}

void ThreadPool::Help(int slot) {
  std::unique_lock lock(mutex_);
  while (true) {
    loop_added_.wait(lock, [&] { return stopping_ || !loops_.empty(); });
    if (stopping_) return;
    Loop* loop = loops_.front();
    loops_.splice(loops_.end(), loops_, loops_.begin());  // The next helper takes another loop.
    ++loop->helpers;
    lock.unlock();
    loop->Work(slot);
    lock.lock();
    loops_.remove(loop);
    --loop->helpers;
    helper_left_.notify_all();
  }
}

}  // namespace likeness
