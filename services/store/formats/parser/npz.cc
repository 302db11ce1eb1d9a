// An npz file is a zip archive of npy files.
#include <unistd.h>
#include <zip.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "services/store/formats/parser/parser.h"

namespace likeness::store {

void ParseNpz() {
  const auto fail = [](std::string_view why) {
    Fail(absl::StrCat("The archive is truncated or damaged (", why, "). Copy or save it again."));
  };
  zip_t* archive = zip_open(kInputPath, ZIP_RDONLY, nullptr);
  if (archive == nullptr) fail("it has no directory");
  std::string block(1 << 20, '\0');
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive, 0); ++index) {
    zip_stat_t entry;
    zip_file_t* file = zip_fopen_index(archive, index, 0);
    if (file == nullptr || zip_stat_index(archive, index, 0, &entry) != 0) {
      fail(zip_strerror(archive));
    }
    std::string_view name = entry.name;
    if (!absl::ConsumeSuffix(&name, ".npy")) {
      Fail("It is a zip archive, but not one that numpy.savez wrote. Unpack it.");
    }
    BeginRecord(Record::kArray, name, entry.size);
    // Reading to the end is what makes libzip compare the checksum.
    uint64_t total = 0;
    while (const zip_int64_t count = zip_fread(file, block.data(), block.size())) {
      if (count < 0) fail(zip_file_strerror(file));
      WriteAll(STDOUT_FILENO, {block.data(), static_cast<size_t>(count)});
      total += count;
    }
    if (total != entry.size) fail("a size is wrong");
    zip_fclose(file);
  }
}

}  // namespace likeness::store
