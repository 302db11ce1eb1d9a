#include "services/store/ledger/shard_table.h"

#include <algorithm>

#include "common/api/build.h"
#include "common/data/chunks.h"
#include "services/store/catalog/catalog.h"

#define OF_JOB " WHERE project = ?1 AND job = ?2"

namespace likeness::store {
namespace {
constexpr int64_t kMostShards = 100'000;
constexpr int kNoLoop = std::numeric_limits<int>::max();
}  // namespace

absl::Status ShardTable::Cut(const v1::Split& split) {
  const int64_t size = split.items_per_shard();
  if (size < 1 || split.items() < 1 || split.items() / size > kMostShards) {
    return absl::InternalError("A worker has split the job in a way that cannot be run.");
  }
  ASSIGN_OR_RETURN(int64_t number, database_.Number("SELECT max(number) FROM shards" OF_JOB,
                                                    {job_.project, job_.number}));
  v1::Shard shard;
  shard.set_loop(split.loop());
  while (shard.end() < split.items()) {
    shard.set_begin(shard.end());
    shard.set_end(shard.begin() + std::min(size, split.items() - shard.begin()));
    RETURN_IF_ERROR(database_.Execute(
        "INSERT INTO shards VALUES (?, ?, ?, ?, ?, ?, ?, 0, NULL, 0, ?)",
        {job_.project, job_.number, ++number, split.loop(), split.skippable(), split.stage(),
         BuildDigest(), Database::Blob{shard.SerializeAsString()}}));
  }
  return absl::OkStatus();
}

absl::Status ShardTable::DropOtherBuilds() {
  return database_.Execute("DELETE FROM shards" OF_JOB " AND build != ?3",
                           {job_.project, job_.number, BuildDigest()});
}

absl::StatusOr<v1::Shard> ShardTable::Get(int64_t number) {
  ASSIGN_OR_RETURN(const auto bytes,
                   database_.Value("SELECT shard FROM shards" OF_JOB " AND number = ?3",
                                   {job_.project, job_.number, number}));
  if (!bytes) return absl::InternalError("The ledger has lost one of the job's shards.");
  v1::Shard shard;
  RETURN_IF_ERROR(ParseStored(*bytes, shard));
  return shard;
}

absl::StatusOr<int64_t> ShardTable::Crashes(int64_t number) {
  return database_.Number("SELECT crashes FROM shards" OF_JOB " AND number = ?3",
                          {job_.project, job_.number, number});
}

absl::Status ShardTable::SetCrashes(int64_t number, int64_t crashes) {
  return database_.Execute("UPDATE shards SET crashes = ?4" OF_JOB " AND number = ?3",
                           {job_.project, job_.number, number, crashes});
}

absl::StatusOr<bool> ShardTable::Complete(int64_t number, const v1::Shard& shard,
                                          std::string_view device) {
  RETURN_IF_ERROR(database_.Execute(
      "UPDATE shards SET shard = ?4, device = ?5, bytes = ?6" OF_JOB
      " AND number = ?3 AND device IS NULL",
      {job_.project, job_.number, number, Database::Blob{shard.SerializeAsString()}, device,
       TotalBytes(shard.chunks())}));
  return database_.Number(
      "SELECT NOT EXISTS (SELECT 1 FROM shards INDEXED BY uncomputed_shards" OF_JOB
      " AND device IS NULL)",
      {job_.project, job_.number});
}

absl::Status ShardTable::Save(const v1::Shard& state, std::string_view device) {
  // Earlier rows stay, empty, so that the provenance names their devices.
  RETURN_IF_ERROR(database_.Execute("UPDATE shards SET shard = x'', bytes = 0, loop = ?4" OF_JOB
                                    " AND loop = ?3",
                                    {job_.project, job_.number, state.loop(), kNoLoop}));
  return database_.Execute(
      "INSERT INTO shards SELECT ?1, ?2, ifnull(max(number), 0) + 1, ?3, 0, '', ?4, 0, ?5, ?6, ?7 "
      "FROM shards" OF_JOB,
      {job_.project, job_.number, state.loop(), BuildDigest(), device, TotalBytes(state.chunks()),
       Database::Blob{state.SerializeAsString()}});
}

absl::StatusOr<ShardTable::Remainder> ShardTable::Remaining() {
  Remainder remainder;
  RETURN_IF_ERROR(database_.Query("SELECT number, stage, device IS NULL, shard FROM shards" OF_JOB
                                  " AND loop = (SELECT max(loop) FROM shards" OF_JOB
                                  ") ORDER BY number",
                                  {job_.project, job_.number}, [&](const Database::Row& row) {
                                    v1::Shard shard;
                                    shard.ParseFromString(row.Bytes(3));
                                    remainder.progress.stage = row.Bytes(1);
                                    remainder.progress.total = shard.end();
                                    if (row.Integer(2)) {
                                      remainder.shards.push_back(row.Integer(0));
                                    } else {
                                      remainder.progress.done += shard.end() - shard.begin();
                                    }
                                  }));
  return remainder;
}

absl::StatusOr<std::vector<v1::Shard>> ShardTable::Computed(std::optional<int> for_loop) {
  std::vector<v1::Shard> shards;
  absl::Status parsed;
  RETURN_IF_ERROR(
      database_.Query("SELECT shard FROM shards INDEXED BY shards_by_loop" OF_JOB
                      " AND skippable IN (0, ?3) AND loop < ?4 ORDER BY number",
                      {job_.project, job_.number, !for_loop, for_loop.value_or(kNoLoop)},
                      [&](const Database::Row& row) {
                        parsed.Update(ParseStored(row.Bytes(0), shards.emplace_back()));
                      }));
  RETURN_IF_ERROR(parsed);
  return shards;
}

absl::StatusOr<std::set<std::string>> ShardTable::Devices() {
  std::set<std::string> devices;
  RETURN_IF_ERROR(
      database_.Query("SELECT DISTINCT device FROM shards" OF_JOB, {job_.project, job_.number},
                      [&](const Database::Row& row) { devices.emplace(row.Bytes(0)); }));
  return devices;
}

}  // namespace likeness::store
