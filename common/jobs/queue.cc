#include "common/jobs/queue.h"

namespace likeness {

void InProcessQueue::Publish(const std::string& stream, const std::string& task) {
  const std::lock_guard lock(mutex_);
  Stream& target = streams_[stream];
  target.tasks.push_back(task);
  target.published.notify_all();
}

std::optional<std::string> InProcessQueue::Take(const std::string& stream, std::stop_token stop) {
  std::unique_lock lock(mutex_);
  Stream& source = streams_[stream];
  source.published.wait(lock, stop, [&] { return !source.tasks.empty(); });
  if (stop.stop_requested()) return std::nullopt;
  std::string task = std::move(source.tasks.front());
  source.tasks.pop_front();
  return task;
}

}  // namespace likeness
