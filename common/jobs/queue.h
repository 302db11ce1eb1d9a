#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

namespace likeness {

// Hands tasks to workers, oldest first, on a stream for each service. It may lose or repeat a
// task, since the ledger is the record. Thread-safe.
class Queue {
 public:
  virtual ~Queue() = default;
  virtual void Publish(const std::string& stream, const std::string& task) = 0;
  // Waits for a task. Gives nothing once a stop is requested.
  virtual std::optional<std::string> Take(const std::string& stream, std::stop_token stop) = 0;
};

class InProcessQueue : public Queue {
 public:
  void Publish(const std::string& stream, const std::string& task) override;
  std::optional<std::string> Take(const std::string& stream, std::stop_token stop) override;

 private:
  struct Stream {
    std::deque<std::string> tasks;
    std::condition_variable_any published;
  };

  std::mutex mutex_;
  std::map<std::string, Stream> streams_;
};

}  // namespace likeness
