// File systems that a test cannot mount, by what close(2) and fsync(2) say that they may answer.
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "common/disk/files.h"
#include "tests/support/assertions.h"

namespace {
int close_error = 0;
int sync_error = 0;

int Outcome(int result, int error) {
  if (error == 0) return result;
  errno = error;
  return -1;
}
}  // namespace

extern "C" int close(int file) { return Outcome(syscall(SYS_close, file), close_error); }
extern "C" int fsync(int file) { return Outcome(syscall(SYS_fsync, file), sync_error); }

namespace likeness {
namespace {

class Disk : public testing::Test {
 protected:
  ~Disk() override {
    close_error = sync_error = 0;
    std::filesystem::remove_all(folder_);
  }

  const std::filesystem::path folder_ =
      absl::StrCat(testing::TempDir(), "likeness-disk-", getpid());
};

TEST_F(Disk, QuotaThatNfsReportsAtCloseFailsTheWrite) {
  ASSERT_OK(MakeFolder(folder_));
  close_error = EDQUOT;
  EXPECT_THAT(WriteWhole(folder_ / "chunk", "bytes"), FailsWith("The disk is full"));
}

TEST_F(Disk, OnlyAFolderMayGoWithoutASync) {
  sync_error = EINVAL;
  ASSERT_OK(MakeFolder(folder_));
  ASSERT_OK(WriteWhole(folder_ / "chunk", "bytes"));
  EXPECT_THAT(Sync(folder_ / "chunk"), FailsWith("Cannot sync"));
  sync_error = EIO;
  EXPECT_THAT(Sync(folder_), FailsWith("Cannot sync"));
}

}  // namespace
}  // namespace likeness
