#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "likeness/v1/store.pb.h"
#include "services/store/catalog/names.h"
#include "services/store/disk/database.h"

namespace likeness::store {

// Microseconds since 1970, as the database holds times.
int64_t Now();
google::protobuf::Timestamp ToTimestamp(int64_t time);

// Parses a message that the store itself has written.
absl::Status ParseStored(std::string_view bytes, google::protobuf::Message& message);

// One project's data, names and results, within a transaction.
class Catalog {
 public:
  Catalog(Database& database, std::string_view project) : database_(database), project_(project) {}

  const std::string& project() const { return project_; }

  // Takes valid data whose chunks are published, and returns its digest. Data that is not
  // `evictable` is kept even without a name. New data must fit the project's quota.
  absl::StatusOr<std::string> PutData(const v1::Data& data, bool evictable = true);
  absl::StatusOr<v1::Data> GetData(std::string_view digest);
  // For a message that will only be serialised: gives it the data as that field, unparsed. Parsing
  // a large Table takes longer than most analyses of it.
  absl::Status PassData(std::string_view digest, google::protobuf::Message& message, int field);
  // False if it is of another kind, or is not there.
  absl::StatusOr<bool> IsTable(std::string_view digest);
  // Of all models, with the named ones first.
  absl::StatusOr<std::vector<std::string>> DigestsOfModels();
  // Records, to the minute, a use that puts off the data's eviction. False if it is not there.
  absl::StatusOr<bool> Touch(std::string_view digest);

  // Adds a version, unless the latest is this data already.
  absl::StatusOr<v1::Item> Name(std::string_view name, std::string_view collection,
                                std::string_view digest, std::string_view result_key = "");
  // The version that `text` means, without data or provenance. Where `text` states no collection
  // and several have the name, `preferred` decides.
  absl::StatusOr<v1::Item> Find(std::string_view text, std::string_view preferred = "");
  // By name or digest, with data and provenance.
  absl::StatusOr<v1::Item> Describe(std::string_view text);
  // Those of one collection, or of all.
  absl::StatusOr<v1::ListItemsResponse> List(const v1::ListItemsRequest& request,
                                             std::string_view collection = "");
  // These two mean all of a name's versions, unless `text` states one.
  absl::StatusOr<std::vector<std::string>> DigestsOf(std::string_view text);
  absl::Status Unname(std::string_view text);

  // Stores a result, under its provenance's key, and its outputs' data. Sets their digests.
  // With `keep_findings`, its tables and files are never evicted.
  absl::Status PutResult(v1::Result& result, bool keep_findings = true);
  // The result as PutResult left it, but without its outputs' data.
  absl::StatusOr<std::optional<v1::Result>> GetResult(std::string_view key);
  // Fills in each output's data, unless that has been removed since.
  absl::Status AttachData(v1::Result& result);
  // The same, by PassData.
  absl::Status AttachDataToSend(v1::Result& result);

 private:
  absl::StatusOr<std::string> GetManifest(std::string_view digest);
  absl::Status QueryVersions(const char* sql, std::string_view text,
                             absl::FunctionRef<void(const Database::Row&)> visit);
  absl::Status NoSuchName(std::string_view text, const ItemName& name);

  Database& database_;
  const std::string project_;
};

// A result as rows hold it.
std::string SerialiseWithoutData(v1::Result& result);

// A page size within the limits that ListItemsRequest states.
int PageSize(int requested);

}  // namespace likeness::store
