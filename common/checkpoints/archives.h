// Where the files of a zip or tar archive lie. Libraries unpack them and do not tell, and a tensor
// is to be read straight from its place.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "common/checkpoints/model_files.h"

namespace likeness {

// Within a file.
struct Extent {
  int64_t offset;
  int64_t bytes;
};

struct ZipEntry {
  uint64_t header;  // Where its local header starts.
  uint64_t bytes;
  bool plain;  // Neither compressed nor encrypted.
};

// After PKWARE's APPNOTE.TXT, with its 64-bit extensions.
absl::StatusOr<std::map<std::string, ZipEntry>> ReadZipDirectory(const ByteSource& file);
// Fails unless the entry is plain.
absl::StatusOr<Extent> LocateZipEntry(const ByteSource& file, const ZipEntry& entry);

// The first few files.
absl::StatusOr<std::map<std::string, Extent>> ReadTarDirectory(const ByteSource& file);

}  // namespace likeness
