#pragma once

#include <vector>

#include "common/rpc/server.h"
#include "services/store/ledger/ledger.h"

namespace likeness::store {

// The jobs of StoreService.
std::vector<Analysis> Analyses();

// Serves the RPCs of StoreService that are not jobs. The arguments must outlive the server's calls.
void ServeStore(RpcServer& server, Storage& storage, ThreadPool& pool, int64_t memory_budget);

// Serves every job's RPC, of any service, and google.longrunning.Operations.
void ServeJobs(RpcServer& server, Ledger& ledger);

}  // namespace likeness::store
