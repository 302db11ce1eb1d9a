#include "services/store/service.h"

#include <future>

#include "common/data/kinds.h"
#include "common/jobs/rehearsal.h"
#include "services/store/catalog/collector.h"
#include "services/store/catalog/inputs.h"
#include "services/store/catalog/model_list.h"
#include "services/store/catalog/sharing.h"
#include "services/store/catalog/slices.h"
#include "services/store/formats/export.h"
#include "services/store/formats/import.h"

namespace likeness::store {
namespace {

using google::protobuf::Empty;

constexpr size_t kExportMessageBytes = 1 << 20;
// A smaller message is not worth a thread.
constexpr size_t kLeastOverlapped = 256 << 10;

// Runs a stream's steps in order, each while the caller gets the next message. Not thread-safe.
class Overlap {
 public:
  // After Wait. What `step` uses must outlive this object.
  absl::Status Start(size_t bytes, std::function<absl::Status()> step) {
    if (bytes < kLeastOverlapped) return step();
    step_ = std::async(std::launch::async, std::move(step));
    return absl::OkStatus();
  }
  absl::Status Wait() { return step_.valid() ? step_.get() : absl::OkStatus(); }

 private:
  std::future<absl::Status> step_;
};

// A full disk is no fault of the field.
absl::Status Blame(std::string_view field, const absl::Status& status) {
  return IsBadInput(status) ? AtField(field, status) : status;
}

// Makes the chunks durable, and keeps them for the client's next call.
absl::Status KeepUploads(Storage& storage, const Call& call, ChunkLease& lease,
                         const Chunks& chunks) {
  RETURN_IF_ERROR(lease.Publish());
  return storage.Transact([&](Database& database) -> absl::Status {
    for (const v1::Chunk& chunk : chunks) {
      RETURN_IF_ERROR(database.Execute("REPLACE INTO uploads VALUES (?, ?, ?)",
                                       {call.project(), chunk.digest(), Now()}));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<v1::FindMissingChunksResponse> FindMissingChunks(
    Storage& storage, const v1::FindMissingChunksRequest& request, Call& call) {
  ChunkLease lease(storage.chunks(), call.project());
  v1::FindMissingChunksResponse missing;
  Chunks present;
  for (const v1::Chunk& chunk : request.chunks()) {
    RETURN_IF_ERROR(AtField("chunks", Validate(chunk)));
    *(lease.Hold(chunk) ? present.Add() : missing.add_chunks()) = chunk;
  }
  if (!present.empty()) RETURN_IF_ERROR(KeepUploads(storage, call, lease, present));
  return missing;
}

absl::Status UploadChunks(Storage& storage, Call& call) {
  ChunkLease lease(storage.chunks(), call.project());
  v1::UploadChunksResponse response;
  v1::UploadChunksRequest arriving, storing;
  const auto store = [&]() -> absl::Status {
    absl::StatusOr<v1::Chunk> chunk = lease.Put(storing.content());
    RETURN_IF_ERROR(Blame("content", chunk.status()));
    *response.add_chunks() = *std::move(chunk);
    return absl::OkStatus();
  };
  for (Overlap overlap;;) {
    ASSIGN_OR_RETURN(const bool more, call.Read(arriving));
    RETURN_IF_ERROR(overlap.Wait());
    if (!more) break;
    storing.Swap(&arriving);
    RETURN_IF_ERROR(overlap.Start(storing.content().size(), store));
  }
  RETURN_IF_ERROR(KeepUploads(storage, call, lease, response.chunks()));
  return call.Reply(response);
}

// Shared data is read where it lies. The lease holds its chunks.
absl::StatusOr<std::unique_ptr<ChunkLease>> Load(Storage& storage, const Call& call,
                                                 v1::Content content, v1::Input& input) {
  const std::string project = ProjectToRead(call.caller(), call.project(), input.name());
  auto lease = std::make_unique<ChunkLease>(storage.chunks(), project);
  RETURN_IF_ERROR(storage.Transact([&](Database& database) {
    Catalog catalog(database, project);
    return LoadInput(catalog, content, input, *lease).status();
  }));
  RETURN_IF_ERROR(RefuseStandIn(input.value()));
  return lease;
}

absl::Status SendArray(Storage& storage, v1::ReadArrayRequest request, Call& call) {
  const auto lease = Load(storage, call, v1::CONTENT_FEATURES, *request.mutable_array());
  RETURN_IF_ERROR(AtField("array", lease.status()));
  return SendSlice(request, **lease,
                   [&](const v1::ReadArrayResponse& piece) { return call.Write(piece); });
}

absl::Status SendExport(Storage& storage, ThreadPool& pool, int64_t memory_budget,
                        v1::ExportRequest request, Call& call) {
  const auto lease = Load(storage, call, v1::CONTENT_UNSPECIFIED, *request.mutable_data());
  RETURN_IF_ERROR(AtField("data", lease.status()));
  Context context(pool, **lease, memory_budget);
  v1::ExportResponse piece;
  Overlap overlap;
  const auto send = [&](std::string_view suffix, std::string_view bytes) -> absl::Status {
    do {  // An empty file is sent too.
      RETURN_IF_ERROR(overlap.Wait());
      piece.set_suffix(suffix);
      piece.set_content(bytes.substr(0, kExportMessageBytes));
      bytes.remove_prefix(piece.content().size());
      RETURN_IF_ERROR(overlap.Start(piece.content().size(), [&] { return call.Write(piece); }));
    } while (!bytes.empty());
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(Export(request, send, context));
  return overlap.Wait();
}

absl::StatusOr<v1::Item> CreateItem(Storage& storage, const v1::CreateItemRequest& request,
                                    Call& call) {
  RETURN_IF_ERROR(CheckNewName(request.name()));
  ChunkLease lease(storage.chunks(), call.project());
  v1::Item item;
  const auto create = [&](Database& database) -> absl::Status {
    Catalog catalog(database, call.project());
    v1::Input input = request.data();
    RETURN_IF_ERROR(AtField("data", AdoptSharedInput(database, call.caller(), call.project(),
                                                     v1::CONTENT_UNSPECIFIED, input, lease)));
    RETURN_IF_ERROR(
        AtField("data", LoadInput(catalog, v1::CONTENT_UNSPECIFIED, input, lease).status()));
    RETURN_IF_ERROR(AtField("data", RefuseStandIn(input.value())));
    ASSIGN_OR_RETURN(const std::string digest, catalog.PutData(input.value()));
    ASSIGN_OR_RETURN(item, catalog.Name(request.name(), CollectionOf(input.value()), digest));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(WithRoom(storage, call.project(), [&] { return storage.Transact(create); }));
  return item;
}

}  // namespace

Service MakeService() {
  return {.analyses = {MakeAnalysis<v1::ImportRequest>("as in the file", Import)}, .slots = 2};
}

void ServeStore(RpcServer& server, Storage& storage, ThreadPool& pool, int64_t memory_budget) {
  const auto with_storage = [&](auto handler) {
    return std::bind_front(handler, std::ref(storage));
  };
  server.AddUnary<v1::FindMissingChunksRequest>(with_storage(FindMissingChunks));
  server.Add(MethodTaking(*v1::UploadChunksRequest::descriptor()), with_storage(UploadChunks));
  server.AddStreaming<v1::ReadArrayRequest>(with_storage(SendArray));
  server.AddStreaming<v1::ExportRequest>(
      std::bind_front(with_storage(SendExport), std::ref(pool), memory_budget));
  server.AddUnary<v1::CreateItemRequest>(with_storage(CreateItem));
  server.AddUnary<v1::GetItemRequest>(
      [&](const auto& request, Call& call) -> absl::StatusOr<v1::Item> {
        absl::StatusOr<v1::Item> item = storage.Obtain([&](Database& database) {
          return Catalog(database, ProjectToRead(call.caller(), call.project(), request.name()))
              .Describe(request.name());
        });
        RETURN_IF_ERROR(Blame("name", item.status()));
        return item;
      });
  server.AddUnary<v1::ListItemsRequest>([&](const auto& request, Call& call) {
    return storage.Obtain(
        [&](Database& database) { return Catalog(database, call.project()).List(request); });
  });
  server.AddUnary<v1::ListModelsRequest>([&](const auto& request, Call& call) {
    return ListModels(storage, call.project(), request);
  });
  server.AddUnary<v1::DeleteItemRequest>([&](const auto& request,
                                             Call& call) -> absl::StatusOr<Empty> {
    RETURN_IF_ERROR(Blame("name", Collection(storage).RemoveItem(call.project(), request.name())));
    return Empty();
  });
}

}  // namespace likeness::store
