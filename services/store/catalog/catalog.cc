#include "services/store/catalog/catalog.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/escaping.h"
#include "common/data/chunks.h"
#include "common/data/digest.h"
#include "common/data/kinds.h"
#include "common/errors/wording.h"
#include "common/jobs/rehearsal.h"
#include "google/protobuf/util/time_util.h"
#include "services/store/catalog/quotas.h"

// The columns that ItemOf reads.
#define SELECT_ITEMS                                                             \
  "SELECT name, collection, version, digest, summary, create_time FROM items i " \
  "JOIN data USING (project, digest) WHERE project = ?1 "
#define IS_LATEST                                                                       \
  "version = (SELECT max(version) FROM items WHERE project = ?1 AND name = i.name AND " \
  "collection = i.collection AND digest IS NOT NULL)"
#define VERSIONS                                                                 \
  "WHERE project = ?1 AND name = ?2 AND collection = ?3 AND ?4 IN (0, version) " \
  "AND digest IS NOT NULL"

namespace likeness::store {
namespace {

using Row = Database::Row;

v1::Item ItemOf(std::string_view project, const Row& row) {
  v1::Item item;
  item.set_name(ResourceName(project, row.Bytes(1), row.Bytes(0)));
  item.set_version(row.Integer(2));
  item.set_digest(row.Bytes(3));
  item.set_summary(row.Bytes(4));
  *item.mutable_create_time() = ToTimestamp(row.Integer(5));
  return item;
}

}  // namespace

int64_t Now() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
}

google::protobuf::Timestamp ToTimestamp(int64_t time) {
  return google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(time);
}

absl::Status ParseStored(std::string_view bytes, google::protobuf::Message& message) {
  if (message.ParseFromString(bytes)) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("A stored ", message.GetTypeName(), " is damaged."));
}

int PageSize(int requested) { return requested <= 0 ? 200 : std::min(requested, 1000); }

std::string SerialiseWithoutData(v1::Result& result) {
  std::vector<v1::Data*> set_aside;
  for (v1::Output& output : *result.mutable_outputs()) set_aside.push_back(output.release_data());
  std::string bytes = result.SerializeAsString();
  for (int i = 0; i < result.outputs_size(); ++i) {
    result.mutable_outputs(i)->set_allocated_data(set_aside[i]);
  }
  return bytes;
}

absl::StatusOr<std::string> Catalog::PutData(const v1::Data& data, bool evictable) {
  const std::string manifest = data.SerializeAsString();
  std::string digest = DigestOf(manifest);
  const std::vector<const v1::Chunk*> chunks = ChunksIn(data);
  int64_t bytes = manifest.size();
  for (const v1::Chunk* chunk : chunks) bytes += chunk->size();
  // IsTable goes by the summary, and lets a Table pass unread.
  const std::string summary = IsStandIn(data) ? std::string(kStandIn) : Summarise(data);
  evictable |= IsStandIn(data);
  RETURN_IF_ERROR(
      database_.Execute("INSERT INTO data VALUES (?1, ?2, ?3, ?4, ?5, ?6) "
                        "ON CONFLICT DO UPDATE SET evictable = min(evictable, ?5), use_time = ?6",
                        {project_, digest, summary, bytes, evictable, Now()}));
  const int64_t changes = database_.changes();
  RETURN_IF_ERROR(database_.Execute("INSERT OR IGNORE INTO manifests VALUES (?, ?, ?)",
                                    {project_, digest, Database::Blob{manifest}}));
  if (database_.changes() == changes) return digest;
  RETURN_IF_ERROR(CheckStorageQuota(database_, project_));
  for (const v1::Chunk* chunk : chunks) {
    RETURN_IF_ERROR(database_.Execute("INSERT OR IGNORE INTO data_chunks VALUES (?, ?, ?)",
                                      {project_, digest, chunk->digest()}));
  }
  return digest;
}

absl::StatusOr<std::string> Catalog::GetManifest(std::string_view digest) {
  ASSIGN_OR_RETURN(
      auto manifest,
      database_.Value("SELECT manifest FROM manifests WHERE project = ? AND digest = ?",
                      {project_, digest}));
  if (!manifest) {
    return absl::NotFoundError(absl::StrCat(
        "The project has no data with the digest ", Quoted(digest),
        ". If it was removed, or evicted for want of a name, import or compute it again."));
  }
  if (DigestOf(*manifest) != digest) {
    return absl::DataLossError(absl::StrCat(
        "The stored data ", digest, " is damaged. `likeness admin check` tells how to mend it."));
  }
  return *std::move(manifest);
}

absl::StatusOr<v1::Data> Catalog::GetData(std::string_view digest) {
  ASSIGN_OR_RETURN(const std::string manifest, GetManifest(digest));
  v1::Data data;
  RETURN_IF_ERROR(ParseStored(manifest, data));
  return data;
}

absl::Status Catalog::PassData(std::string_view digest, google::protobuf::Message& message,
                               int field) {
  ASSIGN_OR_RETURN(std::string manifest, GetManifest(digest));
  message.GetReflection()->MutableUnknownFields(&message)->AddLengthDelimited(field,
                                                                              std::move(manifest));
  return absl::OkStatus();
}

absl::StatusOr<bool> Catalog::IsTable(std::string_view digest) {
  ASSIGN_OR_RETURN(const auto summary,
                   database_.Value("SELECT summary FROM data WHERE project = ? AND digest = ?",
                                   {project_, digest}));
  return summary && summary->starts_with("table ");
}

absl::StatusOr<std::vector<std::string>> Catalog::DigestsOfModels() {
  std::vector<std::string> digests;
  RETURN_IF_ERROR(database_.Query(
      "SELECT digest FROM data WHERE project = ?1 AND summary LIKE 'model from %' ORDER BY "
      "NOT EXISTS (SELECT 1 FROM items i WHERE i.project = ?1 AND i.digest = data.digest), digest",
      {project_}, [&](const Row& row) { digests.emplace_back(row.Bytes(0)); }));
  return digests;
}

absl::StatusOr<bool> Catalog::Touch(std::string_view digest) {
  ASSIGN_OR_RETURN(const int64_t used,
                   database_.Number("SELECT use_time FROM data WHERE project = ? AND digest = ?",
                                    {project_, digest}));
  if (used == 0) return false;
  // Named data needs no record of its use, and so stays readable on a full disk.
  RETURN_IF_ERROR(
      database_.Execute("UPDATE data SET use_time = ?3 WHERE project = ?1 AND digest = ?2 AND "
                        "use_time < ?3 - 60000000 "
                        "AND NOT EXISTS (SELECT 1 FROM items WHERE project = ?1 AND digest = ?2)",
                        {project_, digest, Now()}));
  return true;
}

absl::StatusOr<v1::Item> Catalog::Name(std::string_view name, std::string_view collection,
                                       std::string_view digest, std::string_view result_key) {
  const std::string full_name = ResourceName(project_, collection, name);
  if (auto latest = Find(full_name); latest.ok() && latest->digest() == digest) return latest;
  RETURN_IF_ERROR(database_.Execute(
      "INSERT INTO items SELECT ?1, ?2, ?3, ifnull(max(version), 0) + 1, ?4, ?5, ?6 FROM items "
      "WHERE project = ?1 AND name = ?2 AND collection = ?3",
      {project_, name, collection, digest, result_key, Now()}));
  return Find(full_name);
}

absl::StatusOr<v1::Item> Catalog::Find(std::string_view text, std::string_view preferred) {
  ASSIGN_OR_RETURN(const ItemName name, ParseItemName(project_, text));
  std::vector<v1::Item> items;
  std::vector<std::string> choices;
  std::optional<v1::Item> favourite;
  RETURN_IF_ERROR(database_.Query(
      SELECT_ITEMS "AND name = ?2 AND ?3 IN ('', collection) AND iif(?4, version = ?4, " IS_LATEST
                   ")",
      {project_, name.name, name.collection, name.version}, [&](const Row& row) {
        items.push_back(ItemOf(project_, row));
        choices.push_back(absl::StrCat(row.Bytes(1), "/", text));
        if (row.Bytes(1) == preferred) favourite = items.back();
      }));
  if (favourite) return *std::move(favourite);
  if (items.empty()) return NoSuchName(text, name);
  if (items.size() == 1) return std::move(items.front());
  return BadInput("Several kinds of data are called ", Quoted(name.name), ". Choose among ",
                  QuotedList(choices), ".");
}

absl::Status Catalog::NoSuchName(std::string_view text, const ItemName& name) {
  std::vector<std::string> names;
  RETURN_IF_ERROR(database_.Query(
      "SELECT DISTINCT name FROM items WHERE project = ? AND digest IS NOT NULL LIMIT 10000",
      {project_}, [&](const Row& row) { names.emplace_back(row.Bytes(0)); }));
  const std::string suggestion = DidYouMean(name.name, names);
  return absl::NotFoundError(
      absl::StrCat("Nothing is stored as ", Quoted(text), ".",
                   suggestion.empty() ? " `likeness ls` lists what is." : suggestion));
}

absl::StatusOr<v1::Item> Catalog::Describe(std::string_view text) {
  v1::Item item;
  std::optional<std::string> key;
  ASSIGN_OR_RETURN(const std::string_view within, WithinProject(project_, text));
  if (IsDigest(within)) {
    item.set_digest(within);
  } else {
    ASSIGN_OR_RETURN(item, Find(text));
    ASSIGN_OR_RETURN(const ItemName name, ParseItemName(project_, item.name()));
    ASSIGN_OR_RETURN(key,
                     database_.Value("SELECT result_key FROM items WHERE project = ? AND name = ? "
                                     "AND collection = ? AND version = ? AND result_key != ''",
                                     {project_, name.name, name.collection, item.version()}));
  }
  if (!key) {
    ASSIGN_OR_RETURN(key,
                     database_.Value("SELECT key FROM origins WHERE project = ? AND digest = ?",
                                     {project_, item.digest()}));
  }
  ASSIGN_OR_RETURN(const auto result, GetResult(key.value_or("")));
  if (result) *item.mutable_provenance() = result->provenance();
  absl::StatusOr<v1::Data> data = GetData(item.digest());
  if (result && absl::IsNotFound(data.status())) {
    item.set_summary("removed; only its provenance is left");
    return item;
  }
  if (absl::IsDataLoss(data.status())) {  // So that it can still be found, and removed.
    item.set_summary("damaged; remove it, and import or compute it again");
    return item;
  }
  ASSIGN_OR_RETURN(*item.mutable_data(), std::move(data));
  RETURN_IF_ERROR(RefuseStandIn(item.data()));
  item.set_summary(Summarise(item.data()));
  return item;
}

absl::StatusOr<v1::ListItemsResponse> Catalog::List(const v1::ListItemsRequest& request,
                                                    std::string_view collection) {
  ItemName after;
  if (!request.page_token().empty()) {
    std::string last;
    absl::WebSafeBase64Unescape(request.page_token(), &last);
    const absl::StatusOr<ItemName> parsed = ParseItemName(project_, last);
    if (!parsed.ok() || parsed->version == 0) {
      return AtField("page_token", BadInput("The page token is not one that this list gave."));
    }
    after = *parsed;
  }
  const int size = PageSize(request.page_size());
  v1::ListItemsResponse page;
  RETURN_IF_ERROR(database_.Query(
      SELECT_ITEMS "AND (name, collection, version) > (?2, ?3, ?4) AND (?5 OR " IS_LATEST
                   ") AND ?7 IN ('', collection) ORDER BY name, collection, version LIMIT ?6",
      {project_, after.name, after.collection, after.version, request.all_versions(), size + 1,
       collection},
      [&](const Row& row) { *page.add_items() = ItemOf(project_, row); }));
  if (page.items_size() > size) {
    page.mutable_items()->RemoveLast();
    const v1::Item& last = page.items(size - 1);
    page.set_next_page_token(
        absl::WebSafeBase64Escape(absl::StrCat(last.name(), "@", last.version())));
  }
  return page;
}

absl::Status Catalog::QueryVersions(const char* sql, std::string_view text,
                                    absl::FunctionRef<void(const Row&)> visit) {
  ASSIGN_OR_RETURN(const ItemName typed, ParseItemName(project_, text));
  ASSIGN_OR_RETURN(const v1::Item item, Find(text));
  ASSIGN_OR_RETURN(const ItemName name, ParseItemName(project_, item.name()));
  return database_.Query(sql, {project_, name.name, name.collection, typed.version}, visit);
}

absl::StatusOr<std::vector<std::string>> Catalog::DigestsOf(std::string_view text) {
  std::vector<std::string> digests;
  RETURN_IF_ERROR(QueryVersions("SELECT DISTINCT digest FROM items " VERSIONS, text,
                                [&](const Row& row) { digests.emplace_back(row.Bytes(0)); }));
  return digests;
}

absl::Status Catalog::Unname(std::string_view text) {
  return QueryVersions("UPDATE items SET digest = NULL " VERSIONS, text, [](const Row&) {});
}

absl::Status Catalog::PutResult(v1::Result& result, bool keep_findings) {
  const std::string& key = result.provenance().key();
  for (v1::Output& output : *result.mutable_outputs()) {
    const bool finding = output.data().has_table() || output.data().has_file();
    ASSIGN_OR_RETURN(*output.mutable_digest(), PutData(output.data(), !(keep_findings && finding)));
    RETURN_IF_ERROR(database_.Execute("INSERT OR IGNORE INTO origins VALUES (?, ?, ?)",
                                      {project_, output.digest(), key}));
  }
  return database_.Execute("REPLACE INTO results VALUES (?, ?, ?)",
                           {project_, key, Database::Blob{SerialiseWithoutData(result)}});
}

absl::StatusOr<std::optional<v1::Result>> Catalog::GetResult(std::string_view key) {
  ASSIGN_OR_RETURN(
      const auto bytes,
      database_.Value("SELECT result FROM results WHERE project = ? AND key = ?", {project_, key}));
  if (!bytes) return std::nullopt;
  v1::Result result;
  RETURN_IF_ERROR(ParseStored(*bytes, result));
  return result;
}

absl::Status Catalog::AttachData(v1::Result& result) {
  for (v1::Output& output : *result.mutable_outputs()) {
    absl::StatusOr<v1::Data> data = GetData(output.digest());
    if (absl::IsNotFound(data.status())) continue;
    ASSIGN_OR_RETURN(*output.mutable_data(), std::move(data));
  }
  return absl::OkStatus();
}

absl::Status Catalog::AttachDataToSend(v1::Result& result) {
  for (v1::Output& output : *result.mutable_outputs()) {
    const absl::Status passed = PassData(output.digest(), output, v1::Output::kDataFieldNumber);
    if (!absl::IsNotFound(passed)) RETURN_IF_ERROR(passed);
  }
  return absl::OkStatus();
}

}  // namespace likeness::store
