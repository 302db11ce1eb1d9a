#include "common/checkpoints/archives.h"

#include <algorithm>
#include <charconv>

#include "common/checkpoints/cursor.h"

namespace likeness {
namespace {

constexpr uint64_t kLocalHeader = 0x04034b50;
constexpr uint64_t kDirectoryEntry = 0x02014b50;
constexpr uint64_t kWideEnd = 0x06064b50;
constexpr uint64_t kWideEndLocator = 0x07064b50;
constexpr int64_t kEndBytes = 22;
constexpr int64_t kLocatorBytes = 20;
constexpr int64_t kMostDirectoryBytes = 32 << 20;

struct Directory {
  uint64_t entries;
  uint64_t offset;
};

absl::StatusOr<Directory> FindDirectory(const ByteSource& file) {
  // A comment may follow the end record.
  std::string tail(std::min<int64_t>(file.size, kEndBytes + 0xffff), '\0');
  const int64_t tail_start = file.size - std::ssize(tail);
  RETURN_IF_ERROR(file.read(tail_start, tail));
  const size_t found = tail.rfind("PK\5\6");
  if (found == tail.npos) {
    return BadInput("It is truncated: its zip archive has no directory at the end of its ",
                    file.size, " bytes. Copy or download it again.");
  }
  const uint64_t end = tail_start + found;
  Cursor record(file, end + 10);
  Directory directory{record.Unsigned(2)};
  record.Skip(4);
  directory.offset = record.Unsigned(4);
  record.Skip(2);
  RETURN_IF_ERROR(record.status());

  Cursor locator(file, end - kLocatorBytes);
  const bool is_wide = locator.Unsigned(4) == kWideEndLocator;
  RETURN_IF_ERROR(locator.status());
  if (!is_wide) return directory;
  locator.Skip(4);
  Cursor wide(file, locator.Unsigned(8));
  if (wide.Unsigned(4) != kWideEnd) wide.Fail(Damaged("its zip directory is out of place"));
  wide.Skip(28);
  directory.entries = wide.Unsigned(8);
  wide.Skip(8);
  directory.offset = wide.Unsigned(8);
  RETURN_IF_ERROR(wide.status());
  return directory;
}

// A number that is too large for its own field is among the extra fields.
void ReadExtraFields(Cursor& in, int64_t end, std::initializer_list<uint64_t*> numbers) {
  constexpr uint64_t kWideNumbers = 1;
  while (in.status().ok() && in.position() + 4 <= end) {
    const uint64_t tag = in.Unsigned(2);
    const uint64_t bytes = in.Unsigned(2);
    if (tag != kWideNumbers) {
      in.Skip(bytes);
      continue;
    }
    for (uint64_t* number : numbers) {
      if (*number == 0xffffffff) *number = in.Unsigned(8);
    }
    break;
  }
  if (in.position() > end) in.Fail(Damaged("an entry of its zip directory is too long"));
  in.Skip(end - in.position());
}

}  // namespace

absl::StatusOr<std::map<std::string, ZipEntry>> ReadZipDirectory(const ByteSource& file) {
  ASSIGN_OR_RETURN(const Directory directory, FindDirectory(file));
  std::map<std::string, ZipEntry> entries;
  Cursor in(file, directory.offset);
  for (uint64_t i = 0; i < directory.entries; ++i) {
    if (in.Unsigned(4) != kDirectoryEntry) in.Fail(Damaged("its zip directory is incomplete"));
    in.Skip(4);
    const bool encrypted = in.Unsigned(2) & 1;
    const bool compressed = in.Unsigned(2) != 0;
    in.Skip(8);
    ZipEntry entry{.bytes = in.Unsigned(4), .plain = !encrypted && !compressed};
    uint64_t unpacked_bytes = in.Unsigned(4);
    const uint64_t name_bytes = in.Unsigned(2);
    const auto extra_bytes = static_cast<int64_t>(in.Unsigned(2));
    const uint64_t comment_bytes = in.Unsigned(2);
    in.Skip(8);
    entry.header = in.Unsigned(4);
    const std::string name = in.Text(name_bytes);
    ReadExtraFields(in, in.position() + extra_bytes,
                    {&unpacked_bytes, &entry.bytes, &entry.header});
    in.Skip(comment_bytes);
    RETURN_IF_ERROR(in.status());
    if (in.position() - directory.offset > kMostDirectoryBytes) {
      return BadInput("It is a zip archive of far more files than a checkpoint has.");
    }
    if (!entries.emplace(name, entry).second) return Damaged("its zip directory has a name twice");
  }
  return entries;
}

absl::StatusOr<Extent> LocateZipEntry(const ByteSource& file, const ZipEntry& entry) {
  if (!entry.plain) {
    return BadInput(
        "It was unpacked and compressed again, which torch.save never does. Use the original, or "
        "load it in Python and save it again.");
  }
  Cursor in(file, entry.header);
  if (in.Unsigned(4) != kLocalHeader) in.Fail(Damaged("a file of its zip archive is out of place"));
  in.Skip(22);
  const uint64_t name_bytes = in.Unsigned(2);
  in.Skip(name_bytes + in.Unsigned(2));
  const int64_t offset = in.position();
  in.Skip(entry.bytes);
  RETURN_IF_ERROR(in.status());
  return Extent{offset, in.position() - offset};
}

absl::StatusOr<std::map<std::string, Extent>> ReadTarDirectory(const ByteSource& file) {
  constexpr int64_t kBlock = 512;
  constexpr int kMostHeaders = 32;
  std::map<std::string, Extent> entries;
  Cursor in(file);
  for (int i = 0; i < kMostHeaders; ++i) {
    const std::string header = in.Text(kBlock);
    RETURN_IF_ERROR(in.status());
    const std::string name = header.substr(0, std::min<size_t>(header.find('\0'), 100));
    if (name.empty()) break;
    uint64_t bytes = 0;
    if (std::from_chars(&header[124], &header[136], bytes, 8).ec != std::errc()) {
      return Damaged("a file of its tar archive has no size");
    }
    entries[name] = {in.position(), static_cast<int64_t>(bytes)};
    in.Skip((bytes + kBlock - 1) / kBlock * kBlock);
  }
  RETURN_IF_ERROR(in.status());
  return entries;
}

}  // namespace likeness
