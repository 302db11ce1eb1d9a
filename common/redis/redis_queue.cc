// The queue on Redis Streams. An entry is a task's name, and is deleted when it is acknowledged.
#include <map>
#include <mutex>
#include <span>

#include "common/redis/connection.h"
#include "common/system/pause.h"
#include "common/telemetry/outage_log.h"

namespace likeness {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr char kGroup[] = "workers";
// All takers share one consumer, since a takeover goes by an entry's idle time and not by its
// owner. So the dead leave nothing behind.
constexpr char kConsumer[] = "any";
// Only a stream without takers grows, by tasks that have been withdrawn.
constexpr char kMostEntries[] = "10000";

constexpr milliseconds kCommandTime(1500);
constexpr char kBlockMilliseconds[] = "100";  // A taker notices a stop this soon.
constexpr milliseconds kRetryDelay(250);
constexpr int kLooksPerTakeover = 5;
constexpr char kNoCursor[] = "0-0";  // XAUTOCLAIM has come to the end.

// Null where the reply has no such part.
const redisReply* Part(const redisReply* reply, std::initializer_list<size_t> path) {
  for (const size_t index : path) {
    reply = reply && index < reply->elements ? reply->element[index] : nullptr;
  }
  return reply;
}

// An entry is [id, [field, value]].
std::optional<Queue::Delivery> DeliveryOf(const redisReply* entry) {
  const redisReply* task = Part(entry, {1, 1});
  if (task == nullptr) return std::nullopt;
  return Queue::Delivery{std::string(TextOf(*task)), std::string(TextOf(*Part(entry, {0})))};
}

class RedisQueue : public Queue {
 public:
  RedisQueue(RedisServer server, std::string prefix, milliseconds takeover_time)
      : server_(std::move(server)), prefix_(std::move(prefix)), takeover_time_(takeover_time) {}

  absl::Status Publish(const std::string& stream, const std::string& task) override {
    return Run({"XADD", Key(stream), "MAXLEN", "~", kMostEntries, "*", "task", task}).status();
  }

  std::optional<Delivery> Take(const std::string& stream, std::stop_token stop) override {
    while (!stop.stop_requested()) {
      const absl::StatusOr<std::optional<Delivery>> taken = TakeOnce(stream);
      const absl::Status status =
          absl::IsNotFound(taken.status()) ? MakeGroup(stream) : taken.status();
      outages_.Note(status);
      if (!status.ok()) Pause(kRetryDelay, stop);
      if (!taken.ok() || !taken->has_value()) continue;
      if (!stop.stop_requested()) return *taken;
      // Another taker then need not wait to take it over.
      if (Publish(stream, (*taken)->task).ok()) Acknowledge(stream, **taken);
    }
    return std::nullopt;
  }

  void Acknowledge(const std::string& stream, const Delivery& delivery) override {
    // An entry that was acknowledged but not deleted would look published, and never be taken.
    if (!Run({"XDEL", Key(stream), delivery.receipt}).ok()) return;
    Run({"XACK", Key(stream), kGroup, delivery.receipt}).IgnoreError();
  }

  absl::StatusOr<std::vector<std::string>> Unacknowledged(const std::string& stream) override {
    ASSIGN_OR_RETURN(const RedisReply reply, Run({"XRANGE", Key(stream), "-", "+"}));
    std::vector<std::string> tasks;
    for (const redisReply* entry : std::span(reply->element, reply->elements)) {
      if (const auto delivery = DeliveryOf(entry)) tasks.push_back(delivery->task);
    }
    return tasks;
  }

 private:
  std::string Key(const std::string& stream) const { return prefix_ + "stream:" + stream; }

  absl::StatusOr<std::optional<Delivery>> TakeOnce(const std::string& stream) {
    // Redis looks at ten pending entries a time, and stops at one that has been deleted.
    for (std::string cursor = TakeoverIsDue(stream) ? "-" : kNoCursor; cursor != kNoCursor;) {
      ASSIGN_OR_RETURN(const RedisReply reply,
                       Run({"XAUTOCLAIM", Key(stream), kGroup, kConsumer,
                            absl::StrCat(takeover_time_.count()), cursor, "COUNT", "1"}));
      if (const auto delivery = DeliveryOf(Part(reply.get(), {1, 0}))) {
        const std::lock_guard lock(mutex_);
        next_takeover_.erase(stream);  // There may be more.
        return delivery;
      }
      const redisReply* next = Part(reply.get(), {0});
      cursor = next == nullptr ? kNoCursor : TextOf(*next);
    }
    ASSIGN_OR_RETURN(const RedisReply reply,
                     Run({"XREADGROUP", "GROUP", kGroup, kConsumer, "COUNT", "1", "BLOCK",
                          kBlockMilliseconds, "STREAMS", Key(stream), ">"}));
    return DeliveryOf(Part(reply.get(), {0, 1, 0}));
  }

  bool TakeoverIsDue(const std::string& stream) {
    const std::lock_guard lock(mutex_);
    Clock::time_point& next = next_takeover_[stream];
    if (Clock::now() < next) return false;
    next = Clock::now() + takeover_time_ / kLooksPerTakeover;
    return true;
  }

  // The group starts at the stream's first entry, so it misses none that came before it.
  absl::Status MakeGroup(const std::string& stream) {
    const absl::Status made =
        Run({"XGROUP", "CREATE", Key(stream), kGroup, "0", "MKSTREAM"}).status();
    return absl::IsAlreadyExists(made) ? absl::OkStatus() : made;
  }

  absl::StatusOr<RedisReply> Run(RedisCommand command) {
    ASSIGN_OR_RETURN(std::unique_ptr<RedisConnection> connection, Borrow());
    absl::StatusOr<RedisReply> reply = connection->Run(command, Clock::now() + kCommandTime);
    const std::lock_guard lock(mutex_);
    if (reply.ok() || absl::IsNotFound(reply.status()) || absl::IsAlreadyExists(reply.status())) {
      idle_.push_back(std::move(connection));
    } else {
      idle_.clear();  // After a failover, the address may lead to another server.
    }
    return reply;
  }

  absl::StatusOr<std::unique_ptr<RedisConnection>> Borrow() {
    for (const std::lock_guard lock(mutex_); !idle_.empty();) {
      std::unique_ptr<RedisConnection> connection = std::move(idle_.back());
      idle_.pop_back();
      if (connection->usable()) return connection;
    }
    return RedisConnection::Open(server_);
  }

  const RedisServer server_;
  const std::string prefix_;
  const milliseconds takeover_time_;
  OutageLog outages_{"redis"};
  std::mutex mutex_;
  std::vector<std::unique_ptr<RedisConnection>> idle_;
  std::map<std::string, Clock::time_point> next_takeover_;  // By stream.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Queue>> OpenRedisQueue(const RedisSettings& settings,
                                                      milliseconds takeover_time) {
  ASSIGN_OR_RETURN(RedisServer server, RedisServer::From(settings));
  return std::make_unique<RedisQueue>(std::move(server), settings.prefix, takeover_time);
}

}  // namespace likeness
