#include <future>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "tests/common/queue/test_redis.h"
#include "tests/support/assertions.h"

namespace likeness {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

absl::Status PublishWith(const RedisSettings& settings) {
  ASSIGN_OR_RETURN(const auto queue, OpenRedisQueue(settings));
  return queue->Publish("s", "task");
}

class Redis : public testing::Test {
 protected:
  std::future<std::optional<Queue::Delivery>> WaitingTaker(const std::stop_token& stop = {}) {
    auto taker = std::async(std::launch::async, [this, stop] { return queue_->Take("s", stop); });
    Until([&] { return !absl::StrContains(TextOf(*redis_.Run({"INFO"})), "\nblocked_clients:0"); });
    return taker;
  }

  TestRedis redis_;
  const std::unique_ptr<Queue> queue_ = OpenRedisQueue(redis_.Tls()).value();
  const std::unique_ptr<Cache> cache_ = OpenRedisCache(redis_.Tls()).value();
};

TEST_F(Redis, WaitingTakerOutlivesAFlush) {
  auto taker = WaitingTaker();
  redis_.Run({"FLUSHALL"});
  ASSERT_OK(queue_->Publish("s", "after"));
  EXPECT_EQ(taker.get()->task, "after");
}

TEST_F(Redis, WaitingTakerOutlivesARestart) {
  auto taker = WaitingTaker();
  redis_.Kill();
  EXPECT_THAT(queue_->Publish("s", "during"), FailsWith("Redis at localhost:"));
  redis_.Start();
  ASSERT_OK(queue_->Publish("s", "after"));
  EXPECT_EQ(taker.get()->task, "after");
}

TEST_F(Redis, FrozenServerHoldsNoCallerForEver) {
  cache_->Put("key", "value");
  std::stop_source stop;
  auto taker = WaitingTaker(stop.get_token());
  redis_.Freeze();
  stop.request_stop();
  // Without a rest after the first, these would take a quarter of an hour.
  for (int i = 0; i < 10'000; ++i) ASSERT_EQ(cache_->Get("key"), std::nullopt);
  EXPECT_THAT(queue_->Publish("s", "task"), FailsWith("No answer came in time"));
  EXPECT_FALSE(taker.get().has_value());
}

TEST_F(Redis, TakersThatHaveGoneLeaveNothingBehind) {
  for (int process = 0; process < 5; ++process) {
    const auto queue = OpenRedisQueue(redis_.Plain()).value();
    ASSERT_OK(queue->Publish("s", "task"));
    queue->Acknowledge("s", queue->Take("s", {}).value());
  }
  EXPECT_EQ(redis_.Run({"XINFO", "CONSUMERS", "likeness:stream:s", "workers"})->elements, 1);
  EXPECT_EQ(redis_.Run({"XPENDING", "likeness:stream:s", "workers"})->element[0]->integer, 0);
  EXPECT_EQ(redis_.Run({"XLEN", "likeness:stream:s"})->integer, 0);
}

TEST_F(Redis, OneLookFindsAnOverdueTaskBehindFreshAndDeletedOnes) {
  const std::chrono::hours takeover(1000);  // So there is no second look.
  const auto queue = OpenRedisQueue(redis_.Plain(), takeover).value();
  const std::string key = "likeness:stream:s";
  redis_.Run({"XGROUP", "CREATE", key, "workers", "0", "MKSTREAM"});
  for (int i = 1; i <= 30; ++i) {
    redis_.Run({"XADD", key, absl::StrCat(i), "task", absl::StrCat(i)});
  }
  redis_.Run({"XREADGROUP", "GROUP", "workers", "any", "STREAMS", key, ">"});
  redis_.Run({"XDEL", key, "1", "2"});
  redis_.Run({"XCLAIM", key, "workers", "any", "0", "30", "TIME", "1"});
  ASSERT_OK(queue->Publish("s", "new"));
  EXPECT_EQ(queue->Take("s", {})->task, "30");
}

TEST_F(Redis, PrefixesAndDatabasesKeepClustersApart) {
  RedisSettings prefixed = redis_.Plain(), numbered = redis_.Plain();
  prefixed.prefix = "other:";
  numbered.url += "/3";
  ASSERT_OK(PublishWith(prefixed));
  ASSERT_OK(PublishWith(numbered));
  EXPECT_EQ(queue_->Unacknowledged("s").value().size(), 0);
  EXPECT_EQ(OpenRedisQueue(numbered).value()->Unacknowledged("s").value().size(), 1);
}

TEST_F(Redis, CacheIsBoundedExpiresAndNamesNoProject) {
  int added = 0;
  Until([&] {
    for (int i = 0; i < 2000; ++i) cache_->Put(absl::StrCat("eeg-lab/", ++added), "value");
    return redis_.Run({"DBSIZE"})->integer > 900;
  });
  const RedisReply keys = redis_.Run({"KEYS", "*"});
  EXPECT_LE(keys->elements, 1024);
  const std::string_view key = TextOf(*keys->element[0]);
  EXPECT_GT(redis_.Run({"TTL", key})->integer, 0);
  EXPECT_THAT(absl::StrCat(key, TextOf(*redis_.Run({"GET", key}))), Not(HasSubstr("eeg-lab")));
}

TEST_F(Redis, CacheLeavesASmallServerRoomForTheStreams) {
  redis_.Run({"CONFIG", "SET", "maxmemory", "16mb", "maxmemory-policy", "allkeys-lru"});
  ASSERT_OK(queue_->Publish("s", "task"));
  for (int i = 0; i < 1000; ++i) cache_->Put(std::to_string(i), std::string(60'000, 'x'));
  EXPECT_THAT(TextOf(*redis_.Run({"INFO", "stats"})), HasSubstr("evicted_keys:0\r"));
  EXPECT_EQ(queue_->Unacknowledged("s").value().size(), 1);
}

TEST_F(Redis, WrongOrMissingPasswordIsNamed) {
  RedisSettings settings = redis_.Tls();
  for (const char* password : {"wrong-secret", ""}) {
    settings.password = password;
    EXPECT_THAT(PublishWith(settings),
                AllOf(FailsWith("--redis-password-file"), Not(FailsWith("wrong-secret"))));
  }
}

TEST_F(Redis, UserNeedsOnlyItsPrefixAndTheseCommands) {
  redis_.Run({"ACL", "SETUSER", "lab", "on", ">secret", "~likeness:*", "+@stream", "+get", "+set",
              "+del", "+info"});
  RedisSettings settings = redis_.Tls();
  settings.url = absl::StrReplaceAll(settings.url, {{"//", "//lab@"}});
  settings.password = "secret";
  ASSERT_OK(PublishWith(settings));
  EXPECT_EQ(OpenRedisQueue(settings).value()->Take("s", {})->task, "task");
  const auto cache = OpenRedisCache(settings).value();
  Until([&] {
    cache->Put("key", "value");
    return cache->Get("key") == "value";
  });
  settings.prefix = "other:";
  EXPECT_THAT(PublishWith(settings), FailsWith("NOPERM"));
}

TEST_F(Redis, CertificateOfAnotherSignerOrHostIsRefused) {
  RedisSettings settings = redis_.Tls();
  for (const std::string& signer : {redis_.MakeCertificate("stranger"), std::string()}) {
    settings.ca_file = signer;
    EXPECT_THAT(PublishWith(settings), FailsWith("certificate is refused (self-signed"));
  }
  settings = redis_.Tls();
  settings.url = absl::StrReplaceAll(settings.url, {{"localhost", "127.0.0.1"}});
  EXPECT_THAT(PublishWith(settings), FailsWith("IP address mismatch"));

  settings = redis_.Tls();
  settings.ca_file = redis_.MakeCertificate("elsewhere", "redis.example");
  redis_.Run({"CONFIG", "SET", "tls-cert-file", settings.ca_file, "tls-key-file",
              settings.ca_file + ".key"});
  EXPECT_THAT(PublishWith(settings), FailsWith("hostname mismatch"));
}

TEST_F(Redis, PlaintextToATlsPortSuggestsTheScheme) {
  const std::string url = absl::StrReplaceAll(redis_.Tls().url, {{"rediss", "redis"}});
  EXPECT_THAT(PublishWith({.url = url}), FailsWith("use rediss://"));
}

// These only check settings: nothing connects.
TEST(RedisSettings, UnsafeOrMalformedOnesAreRefused) {
  EXPECT_THAT(RedisServer::From({.url = "rediss://lab:hunter2@localhost"}),
              AllOf(FailsWith("--redis-password-file"), Not(FailsWith("hunter2"))));
  EXPECT_THAT(RedisServer::From({.url = "redis://redis.example"}),
              FailsWith("--redis-allow-plaintext"));
  ASSERT_OK(RedisServer::From({.url = "redis://redis.example", .allow_plaintext = true}));
  EXPECT_THAT(RedisServer::From({.url = "redis://localhost", .ca_file = "ca.pem"}),
              FailsWith("Use rediss://"));
  EXPECT_THAT(RedisServer::From({.url = "rediss://localhost", .ca_file = "absent.pem"}),
              FailsWith("absent.pem"));
  for (const char* url : {"", "localhost:6379", "redis://", "redis://localhost:0", "redis://::1",
                          "redis://localhost/one", "redis://localhost?password=x"}) {
    EXPECT_THAT(RedisServer::From({.url = url}), FailsWith("--redis must be")) << url;
  }
  const RedisServer server = RedisServer::From({"redis://lab@[::1]:7000/2", "secret"}).value();
  EXPECT_EQ(absl::StrCat(server.user, " ", server.host, " ", server.port, " ", server.database),
            "lab ::1 7000 2");
}

}  // namespace
}  // namespace likeness
