// FIF's container: a chain of big-endian tags, some of which open and close nested blocks. The
// numbers are those of the format's dictionary.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "services/store/formats/eeg/readers/encoding.h"
#include "services/store/formats/importing.h"

namespace likeness::store::fif {

enum BlockKind : int32_t {
  kMeasurementBlock = 100,
  kInfoBlock = 101,
  kRawBlock = 102,
  kEvokedBlock = 104,
  kContinuousBlock = 112,
  kChannelBlock = 113,
  kReferenceBlock = 118,
  kShieldedRawBlock = 119,
  kOldEpochsBlock = 122,
  kProjectorsBlock = 313,
  kProjectorBlock = 314,
  kBadChannelsBlock = 359,
  kEventsBlock = 361,
  kEpochsBlock = 373,
  kAnnotationsBlock = 3810,
  kMetadataBlock = 3811,
};

enum TagKind : int32_t {
  kFileId = 100,
  kDirectoryPointer = 101,
  kBlockId = 103,
  kBlockStart = 104,
  kBlockEnd = 105,
  kParentBlockId = 110,
  kReferenceRole = 115,
  kReferenceNumber = 117,
  kReferenceName = 118,
  kChannelCount = 200,
  kSamplingRate = 201,
  kChannelInfo = 203,
  kDate = 204,
  kDescription = 206,
  kFirstSample = 208,
  kLastSample = 209,
  kChannelKind = 252,
  kChannelRange = 253,
  kChannelCalibration = 254,
  kChannelUnit = 256,
  kChannelName = 258,
  kDataBuffer = 300,
  kDataSkip = 301,
  kEpochData = 302,
  kProjectorVectorCount = 3414,
  kProjectorVectors = 3415,
  kProjectorChannels = 3417,
  kChannelNames = 3507,
  kProjectorActive = 3560,
  kEventList = 3561,
  kOnsets = 3568,
  kEnds = 3569,
  kSelection = 3800,
};

struct Tag {
  // Of its numbers. Refuses complex ones, and what holds none.
  absl::StatusOr<Encoding> encoding() const;

  int32_t kind;
  uint32_t type;
  int64_t size;
  int64_t offset;  // Of its content.
};

struct Block {
  // The first of its own tags of that kind, or null.
  const Tag* Find(TagKind wanted) const;

  int32_t kind = 0;
  std::vector<Tag> tags;
  size_t descendants = 0;  // They follow it in the file's list of blocks.
};

// The error for a file that is not as the format has it.
absl::Status Damaged(std::string_view why);

// One file. Thread-safe.
class File {
 public:
  // It is never copied, so that pointers to its blocks stay valid.
  File() = default;
  File(File&&) = default;
  File& operator=(File&&) = default;

  // It may be gzipped. `source` must outlive it.
  static absl::StatusOr<File> Open(const v1::File& source, Importing& importing);

  const v1::File& source() const { return *source_; }
  const Bytes& bytes() const { return bytes_; }
  // It ends within a block. The tags that are whole are listed.
  bool cut_short() const { return cut_short_; }
  const Block& root() const { return blocks_[0]; }

  // Those of that kind, at any depth.
  static std::vector<const Block*> FindAll(const Block& within, BlockKind kind);
  static const Block* Find(const Block& within, BlockKind kind);

  absl::StatusOr<std::string> Content(const Tag& tag) const;
  // Each of these takes the block's first tag of that kind, and gives nothing if there is none.
  absl::StatusOr<std::vector<double>> Numbers(const Block& block, TagKind kind) const;
  absl::StatusOr<std::string> Text(const Block& block, TagKind kind) const;
  absl::StatusOr<std::vector<std::string>> Names(const Block& block, TagKind kind) const;
  // Without `otherwise`, the tag must be there.
  absl::StatusOr<double> Number(const Block& block, TagKind kind,
                                std::optional<double> otherwise = std::nullopt) const;
  absl::StatusOr<int32_t> Integer(const Tag& tag) const;
  absl::StatusOr<int32_t> Integer(const Block& block, TagKind kind,
                                  std::optional<int32_t> otherwise = std::nullopt) const;

 private:
  absl::StatusOr<std::vector<Tag>> ListedTags(const Tag& pointer) const;
  absl::StatusOr<std::vector<Tag>> ChainedTags() const;
  absl::Status Nest(std::span<const Tag> tags);

  const v1::File* source_ = nullptr;
  Context* context_ = nullptr;
  Bytes bytes_;
  bool cut_short_ = false;
  std::vector<Block> blocks_;
};

}  // namespace likeness::store::fif
