// The ledger's jobs, as clients see them.
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "common/api/wire_status.h"
#include "common/errors/wording.h"
#include "services/store/ledger/ledger.h"

namespace likeness::store {

using google::longrunning::Operation;
using State = v1::JobMetadata;

absl::StatusOr<Operation> Ledger::Describe(const JobRow& row, Catalog* data) {
  Operation operation;
  operation.set_name(OperationName(row.id));
  operation.set_done(row.finished());
  v1::JobMetadata metadata;
  const absl::StatusOr<const MethodDescriptor*> method = FindJobMethod(row.method);
  metadata.set_command(method.ok() ? RuleOf(**method).command() : row.method);
  metadata.set_state(row.state);
  metadata.set_holder(row.caller.holder());
  *metadata.mutable_create_time() = ToTimestamp(row.create_time);
  if (row.finished()) *metadata.mutable_end_time() = ToTimestamp(row.end_time);
  if (row.parent != 0) metadata.set_parent(OperationName({row.id.project, row.parent}));

  if (row.state == State::STATE_SUCCEEDED) {
    v1::Result result;
    RETURN_IF_ERROR(ParseStored(row.message, result));
    if (data != nullptr) {
      RETURN_IF_ERROR(data->AttachDataToSend(result));
    } else {
      result.mutable_provenance()->clear_request();
    }
    operation.mutable_response()->PackFrom(result);
  } else if (row.finished()) {
    RETURN_IF_ERROR(ParseStored(row.message, *operation.mutable_error()));
  } else if (const std::lock_guard lock(mutex_); unrecorded_failures_.contains(row.id)) {
    operation.set_done(true);
    *operation.mutable_error() = ToProto(unrecorded_failures_.at(row.id));
    metadata.set_state(State::STATE_FAILED);
  } else {
    const auto [running, progress] = live_.Look(row.id);
    metadata.set_state(running ? State::STATE_RUNNING : State::STATE_QUEUED);
    metadata.mutable_progress()->set_stage(progress.stage);
    metadata.mutable_progress()->set_done(progress.done);
    metadata.mutable_progress()->set_total(progress.total);
  }
  operation.mutable_metadata()->PackFrom(metadata);
  return operation;
}

absl::StatusOr<Operation> Ledger::Await(const JobId& id, std::chrono::nanoseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (true) {
    ASSIGN_OR_RETURN(Operation operation,
                     storage_.Obtain([&](Database& database) -> absl::StatusOr<Operation> {
                       ASSIGN_OR_RETURN(const JobRow row, JobTable(database).Get(id));
                       Catalog catalog(database, id.project);
                       return Describe(row, &catalog);
                     }));
    if (operation.done() || std::chrono::steady_clock::now() >= deadline) return operation;
    live_.WaitForEnd(id, deadline);
    if (live_.stopping()) {
      return absl::UnavailableError(
          absl::StrCat("The server is stopping. Job ", id.number, " goes on when it next starts."));
    }
  }
}

absl::StatusOr<google::longrunning::ListOperationsResponse> Ledger::List(
    const std::string& project, const google::longrunning::ListOperationsRequest& request) {
  ASSIGN_OR_RETURN(const std::string_view parent, WithinProject(project, request.name()));
  if (!parent.empty() && parent != "operations" && parent != "projects/" + project) {
    return AtField("name", BadInput("Operations are listed by project. Leave out the name ",
                                    Quoted(request.name()), ", or give projects/", project, "."));
  }
  if (request.return_partial_success()) {
    return absl::UnimplementedError("A list is whole or fails. Leave out return_partial_success.");
  }
  const std::string filter = absl::StrReplaceAll(request.filter(), {{" ", ""}});
  if (!filter.empty() && filter != "done=true" && filter != "done=false") {
    return AtField("filter",
                   BadInput("The filter must be empty, \"done=true\" or \"done=false\"."));
  }
  int64_t before = std::numeric_limits<int64_t>::max();
  if (!request.page_token().empty() && !absl::SimpleAtoi(request.page_token(), &before)) {
    return AtField("page_token", BadInput("The page token is not one that this list gave."));
  }
  const int size = PageSize(request.page_size());
  ASSIGN_OR_RETURN(auto rows, storage_.Obtain([&](Database& database) {
    return JobTable(database).List(project, before, filter != "done=true", filter != "done=false",
                                   size + 1);
  }));
  google::longrunning::ListOperationsResponse page;
  if (std::ssize(rows) > size) {
    rows.pop_back();
    page.set_next_page_token(absl::StrCat(rows.back().id.number));
  }
  for (const JobRow& row : rows) {
    ASSIGN_OR_RETURN(*page.add_operations(), Describe(row, nullptr));
  }
  return page;
}

}  // namespace likeness::store
