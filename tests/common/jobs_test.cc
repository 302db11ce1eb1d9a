#include <gtest/gtest.h>

#include <thread>

#include "common/jobs/cache.h"
#include "common/jobs/queue.h"

namespace likeness {
namespace {

TEST(Queue, EachStreamGivesItsOwnTasksOldestFirst) {
  InProcessQueue queue;
  queue.Publish("a", "1");
  queue.Publish("b", "2");
  queue.Publish("a", "3");
  EXPECT_EQ(queue.Take("a", {}), "1");
  EXPECT_EQ(queue.Take("a", {}), "3");
  EXPECT_EQ(queue.Take("b", {}), "2");
}

TEST(Queue, TakerWaitsForATaskOrAStop) {
  InProcessQueue queue;
  std::optional<std::string> given, after_stop = "unset";
  std::jthread taker([&] { given = queue.Take("a", {}); });
  std::jthread stopped([&](const std::stop_token& stop) { after_stop = queue.Take("b", stop); });
  queue.Publish("a", "task");
  stopped.request_stop();
  taker.join();
  stopped.join();
  EXPECT_EQ(given, "task");
  EXPECT_EQ(after_stop, std::nullopt);
}

TEST(Cache, ForgetsTheLeastRecentlyUsed) {
  InProcessCache cache(10);
  cache.Put("a", "1111");
  cache.Put("b", "2222");
  EXPECT_EQ(cache.Get("a"), "1111");
  cache.Put("c", "3333");
  EXPECT_EQ(cache.Get("b"), std::nullopt);
  EXPECT_EQ(cache.Get("a"), "1111");
}

TEST(Cache, ValueTooLargeToKeepDoesNotLeaveAStaleOne) {
  InProcessCache cache(10);
  cache.Put("a", "old");
  cache.Put("a", std::string(10, 'x'));
  EXPECT_EQ(cache.Get("a"), std::nullopt);
}

}  // namespace
}  // namespace likeness
