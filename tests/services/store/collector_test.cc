#include "services/store/catalog/collector.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "common/data/digest.h"
#include "likeness/v1/statistics.pb.h"
#include "services/store/ledger/ledger.h"
#include "tests/support/assertions.h"

namespace {
std::function<void()> before_sync;
std::atomic<bool> fail_next_sync = false;
}  // namespace

// SQLite syncs its log through one of these two.
extern "C" int fsync(int file) {
  if (before_sync) before_sync();
  if (!fail_next_sync.exchange(false)) return syscall(SYS_fsync, file);
  errno = EDQUOT;
  return -1;
}
extern "C" int fdatasync(int file) { return fsync(file); }

namespace likeness::store {
namespace {

class Collector : public testing::Test {
 protected:
  ~Collector() override { std::filesystem::remove_all(home_); }

  // Stores a file of 1,000 such letters, and returns its digest.
  std::string Put(char letter, std::string_view name = "") {
    ChunkLease lease(storage_->chunks(), "p");
    v1::Data data;
    *data.mutable_file()->add_chunks() = *lease.Put(std::string(1000, letter));
    EXPECT_EQ(lease.Publish(), absl::OkStatus());
    return *storage_->Obtain([&](Database& database) {
      Catalog catalog(database, "p");
      absl::StatusOr<std::string> digest = catalog.PutData(data);
      EXPECT_TRUE(name.empty() || catalog.Name(name, "files", *digest).ok());
      return digest;
    });
  }

  // Collects as if no grace period applied, and returns the letters whose chunks are left.
  std::string Collect(int64_t budget) {
    EXPECT_EQ(Collection(*storage_).CollectGarbage({budget, {}, {}, {}}), absl::OkStatus());
    std::string left;
    for (const char letter : {'a', 'b', 'c'}) {
      if (exists(home_ / "chunks/p" / DigestOf(std::string(1000, letter)))) left += letter;
    }
    return left;
  }

  const std::filesystem::path home_ =
      absl::StrCat(testing::TempDir(), "likeness-collector-", getpid());
  std::unique_ptr<Storage> storage_ = *Storage::Open(home_);
};

TEST_F(Collector, EvictsTheLeastRecentlyUsedBeyondTheBudgetAndNeverNamedData) {
  Put('a', "kept");
  Put('b');
  Put('c');
  Put('b');
  EXPECT_EQ(Collect(2500), "abc");
  EXPECT_EQ(Collect(1500), "ab");
  EXPECT_EQ(Collect(0), "a");
}

TEST_F(Collector, SparesFreshDataWhateverTheBudget) {
  Put('a');
  ASSERT_OK(Collection(*storage_).CollectGarbage({0}));
  EXPECT_EQ(Collect(2000), "a");
}

TEST_F(Collector, SparesAChunkWhileACallHoldsIt) {
  Put('a');
  {
    ChunkLease lease(storage_->chunks(), "p");
    ASSERT_OK(lease.Put(std::string(1000, 'a')));
    EXPECT_EQ(Collect(0), "a");
  }
  EXPECT_EQ(Collect(0), "");
}

TEST_F(Collector, UnlinksAChunkOnlyOnceItsRowsRemovalIsOnTheDisk) {
  Put('a');
  ASSERT_OK(storage_->TransactLazily(
      [](Database& database) { return database.Execute("DELETE FROM data"); }));
  bool synced_in_time = false;
  before_sync = [&] { synced_in_time |= !is_empty(home_ / "chunks/p"); };
  EXPECT_EQ(Collect(0), "");
  before_sync = nullptr;
  EXPECT_TRUE(synced_in_time);
}

TEST_F(Collector, NothingIsCommittedBehindAFailedSyncOfTheLog) {
  const auto add_row = [](Database& database) {
    return database.Execute("INSERT INTO results VALUES ('p', hex(randomblob(8)), x'')");
  };
  const auto log_bytes = [&] { return file_size(home_ / "store.sqlite-wal"); };
  Put('a', "kept");
  const uintmax_t sound_bytes = log_bytes();
  fail_next_sync = true;
  EXPECT_THAT(storage_->Transact(add_row), FailsWith("The disk is full"));
  EXPECT_THAT(storage_->Transact(add_row), FailsWith("The disk is full"));
  EXPECT_THAT(storage_->Flush(), FailsWith("The disk is full"));

  storage_.reset();
  resize_file(home_ / "store.sqlite-wal", sound_bytes);  // What the disk has kept.
  storage_ = *Storage::Open(home_);
  EXPECT_EQ(Collect(0), "a");
  ASSERT_OK(storage_->Transact(add_row));
}

TEST_F(Collector, EachOfManyChunksIsSyncedBeforeAnyGetsItsName) {
  constexpr int kChunks = 203;
  ASSERT_OK(MakeFolder(home_ / "chunks/p"));
  ChunkLease lease(storage_->chunks(), "p");
  for (int i = 0; i < kChunks; ++i) ASSERT_OK(lease.Put(absl::StrCat(i)).status());
  std::atomic<int> early_syncs = 0;
  before_sync = [&] { early_syncs += is_empty(home_ / "chunks/p"); };
  EXPECT_EQ(lease.Publish(), absl::OkStatus());
  before_sync = nullptr;
  EXPECT_EQ(early_syncs, kChunks);
  EXPECT_EQ(storage_->chunks().List("p").size(), kChunks);
}

TEST_F(Collector, CopyOfTheDatabaseEndsAndIsWholeAmidCommitsAndRollbacks) {
  const auto add_rows = [](Database& database) {
    return database.Execute("INSERT INTO results VALUES ('p', hex(randomblob(8)), zeroblob(4e6))");
  };
  ASSERT_OK(storage_->Transact(add_rows));
  int steps = 0;
  ASSERT_OK(storage_->CopyDatabase(home_ / "copy", [&] {
    if (++steps == 1) return storage_->Transact(add_rows);
    storage_
        ->Transact([&](Database& database) {
          add_rows(database).IgnoreError();
          return absl::CancelledError();
        })
        .IgnoreError();
    return steps < 50 ? absl::OkStatus() : absl::DeadlineExceededError("It never ends.");
  }));
  Database copy;
  ASSERT_OK(copy.Open(home_ / "copy", [] { return false; }));
  EXPECT_EQ(*copy.Value("PRAGMA integrity_check", {}), "ok");
  EXPECT_EQ(*copy.Number("SELECT count(*) FROM results"), 2);
}

TEST_F(Collector, QueuedJobKeepsItsInputEvenIfTheNameIsRemoved) {
  InProcessQueue queue;
  InProcessCache cache(0);
  Scheduler scheduler(queue, queue, {});
  Ledger ledger(*storage_, scheduler, cache, {.shard_seconds = 1, .most_jobs = 1});
  v1::Data data;
  v1::Dimension& dimension = *data.mutable_array()->add_dimensions();
  dimension.set_name("x");
  dimension.set_size(125);
  const std::string file = Put('a');
  ASSERT_OK(storage_->Transact([&](Database& database) {
    Catalog catalog(database, "p");
    *data.mutable_array()->mutable_chunks() = catalog.GetData(file)->file().chunks();
    return catalog.Name("x", "arrays", *catalog.PutData(data)).status();
  }));
  v1::ComputeRdmRequest request;
  request.mutable_features()->set_name("x");
  const absl::StatusOr<JobId> job = ledger.Submit("p", {}, request);
  ASSERT_OK(job);

  ASSERT_OK(Collection(*storage_).RemoveItem("p", "x"));
  EXPECT_EQ(Collect(0), "a");
  ASSERT_OK(ledger.Cancel(*job));
  EXPECT_EQ(Collect(0), "");
}

}  // namespace
}  // namespace likeness::store
