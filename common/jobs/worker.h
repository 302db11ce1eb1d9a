// How a service takes jobs from the store and runs them.
#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "common/jobs/analysis.h"
#include "common/jobs/queue.h"

namespace likeness {

// A worker's hold on one job. The worker calls Begin, and then Finish whatever happened.
class ClaimedJob : public Subjobs {
 public:
  virtual ChunkStore& chunks() = 0;
  // Gives the request with its inputs' values, or null if its result has been stored meanwhile.
  // Until Finish, clients see the context's progress and can cancel it.
  virtual absl::StatusOr<std::unique_ptr<Message>> Begin(Context& context) = 0;
  // Commits the outcome, unless the job has ended already.
  virtual void Finish(absl::StatusOr<v1::Result> outcome) = 0;
};

// The store, as a worker sees it. Thread-safe.
class JobSource {
 public:
  virtual ~JobSource() = default;
  // Null if the task is not waiting any more.
  virtual std::unique_ptr<ClaimedJob> Claim(const std::string& task) = 0;
};

// The queue's stream for the jobs of this RPC.
std::string StreamOf(const MethodDescriptor& method);

// Long-lived threads that run one service's analyses, a job each at a time. Destroying it waits
// for the jobs in hand.
class Workers {
 public:
  struct Resources {
    JobSource& jobs;
    Queue& queue;
    ThreadPool& pool;
    int64_t memory_budget;
  };

  Workers(std::vector<Analysis> analyses, int count, const Resources& resources);

 private:
  void Work(const std::stop_token& stop);
  absl::StatusOr<v1::Result> Run(ClaimedJob& job, Context& context) const;

  const std::vector<Analysis> analyses_;
  const Resources resources_;
  std::vector<std::jthread> threads_;
};

}  // namespace likeness
