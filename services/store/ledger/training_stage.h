// A named fit that `faces-train` runs is a stage of its training. It stores only its output
// "checkpoint", under that very name, in place of the one that it went on from. So a long training
// takes the room of one stage.
#pragma once

#include "likeness/v1/mapper.pb.h"
#include "services/store/disk/storage.h"
#include "services/store/ledger/job_table.h"

namespace likeness::store {

// Null if the job is no stage.
absl::StatusOr<const v1::FitMapperRequest*> AsStageOfTraining(Database& database, const JobRow& row,
                                                              const Message& request);

// For any job that has succeeded, outside a transaction. `lease` is the job's. If this fails, the
// checkpoint stays as an earlier version.
void FreeReplacedCheckpoint(Storage& storage, const JobRow& row, const Message& request,
                            ChunkLease& lease);

}  // namespace likeness::store
