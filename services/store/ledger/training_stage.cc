#include "services/store/ledger/training_stage.h"

#include "likeness/v1/generation.pb.h"
#include "services/store/catalog/collector.h"

namespace likeness::store {

absl::StatusOr<const v1::FitMapperRequest*> AsStageOfTraining(Database& database, const JobRow& row,
                                                              const Message& request) {
  const auto* fit = google::protobuf::DynamicCastMessage<v1::FitMapperRequest>(&request);
  if (fit == nullptr || fit->name().empty() || row.parent == 0) return nullptr;
  ASSIGN_OR_RETURN(const JobRow study, JobTable(database).Get({row.id.project, row.parent}));
  const MethodDescriptor& training = MethodTaking(*v1::TrainMapperRequest::descriptor());
  return study.method == training.full_name() ? fit : nullptr;
}

void FreeReplacedCheckpoint(Storage& storage, const JobRow& row, const Message& request,
                            ChunkLease& lease) {
  // Other jobs do not wait for a transaction.
  if (request.GetDescriptor() != v1::FitMapperRequest::descriptor()) return;
  const auto stage =
      storage.Obtain([&](Database& database) { return AsStageOfTraining(database, row, request); });
  if (!stage.ok() || *stage == nullptr) return;
  lease.Release();
  Collection(storage)
      .RemoveCheckpoint(row.id.project, (*stage)->name(), (*stage)->resume().digest())
      .IgnoreError();
}

}  // namespace likeness::store
