#include "services/store/ledger/ledger.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "common/api/wire_status.h"
#include "common/data/digest.h"
#include "common/data/kinds.h"
#include "common/errors/wording.h"
#include "services/store/catalog/inputs.h"

namespace likeness::store {
namespace {

using google::longrunning::Operation;
using State = v1::JobMetadata;

constexpr int kMostCrashes = 3;
constexpr size_t kLongestRequestId = 128;

// The job that an earlier try of this request made, or 0.
absl::StatusOr<int64_t> EarlierTry(JobTable& jobs, const JobRow& row) {
  ASSIGN_OR_RETURN(const int64_t number, jobs.NumberOfRequest(row.id.project, row.request_id));
  if (number == 0) return 0;
  ASSIGN_OR_RETURN(const JobRow earlier, jobs.Get({row.id.project, number}));
  if (earlier.method == row.method && earlier.request_digest == row.request_digest) return number;
  return AtField("request_id", BadInput("The request id ", Quoted(row.request_id),
                                        " was used for another request. Use a new one for each."));
}

absl::Status CheckRequest(Message& request) {
  RETURN_IF_ERROR(ApplyFieldRules(request));
  if (CommonField(request, "request_id").size() > kLongestRequestId) {
    return AtField("request_id",
                   BadInput("A request id has at most ", kLongestRequestId, " bytes."));
  }
  const std::string name = CommonField(request, "name");
  return name.empty() ? absl::OkStatus() : CheckNewName(name);
}

}  // namespace

absl::StatusOr<const MethodDescriptor*> FindJobMethod(std::string_view name) {
  for (const MethodDescriptor* method : JobMethods()) {
    if (method->full_name() == name) return method;
  }
  return absl::UnimplementedError(absl::StrCat("This release does not run ", name, "."));
}

absl::Status Ledger::Recover() {
  ASSIGN_OR_RETURN(const auto rows, storage_.Obtain([](Database& database) {
    return JobTable(database).Unfinished();
  }));
  for (const JobRow& row : rows) {
    const bool crashed = row.state == State::STATE_RUNNING;
    const absl::StatusOr<const MethodDescriptor*> method = FindJobMethod(row.method);
    absl::Status status = method.status();
    if (row.parent != 0) {
      status = absl::CancelledError("The server stopped. Its study starts this step again.");
    } else if (row.crashes + crashed >= kMostCrashes) {
      status = absl::AbortedError(absl::StrCat(
          "The server died ", kMostCrashes, " times while running this job, so it was given up. ",
          "See server.log in the store's folder. If memory ran out, lower "
          "LIKENESS_MEMORY_BUDGET."));
    } else if (status.ok()) {
      status = storage_.Transact([&](Database& database) {
        return JobTable(database).SetState(row.id, State::STATE_QUEUED, crashed);
      });
    }
    if (status.ok()) {
      queue_.Publish(StreamOf(**method), row.id.Name());
    } else {
      Fail(row.id, status);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<JobId> Ledger::Submit(const std::string& project, const Message& given,
                                     int64_t parent) {
  const MethodDescriptor& method = MethodTaking(*given.GetDescriptor());
  const std::unique_ptr<Message> request = NewRequest(method);
  request->CopyFrom(given);
  RETURN_IF_ERROR(CheckRequest(*request));
  JobRow row{.id = {project},
             .parent = parent,
             .method = std::string(method.full_name()),
             .request_id = CommonField(given, "request_id")};
  if (!row.request_id.empty()) row.request_digest = DigestOf(given.SerializeAsString());

  ChunkLease lease(storage_.chunks(), project);
  bool to_run = false;
  RETURN_IF_ERROR(storage_.TransactLazily([&](Database& database) -> absl::Status {
    JobTable jobs(database);
    ASSIGN_OR_RETURN(row.id.number, EarlierTry(jobs, row));
    if (row.id.number != 0) return absl::OkStatus();

    // Names are read now, so a later version cannot change what the job computes.
    Catalog catalog(database, project);
    std::vector<std::string> needed;
    RETURN_IF_ERROR(ForEachInput(*request, [&](v1::Input& input, const FieldDescriptor& field) {
      const absl::Status fixed = FixInput(catalog, RuleOf(field).content(), input, lease);
      if (input.has_digest()) needed.push_back(input.digest());
      return fixed;
    }));
    RETURN_IF_ERROR(lease.HoldAll(*request));
    for (const v1::Chunk* chunk : ChunksIn(*request)) needed.push_back(chunk->digest());

    ASSIGN_OR_RETURN(std::optional<v1::Result> stored, keys_.Recall(catalog, *request, lease));
    to_run = !stored;
    if (to_run) row.message = request->SerializeAsString();
    RETURN_IF_ERROR(jobs.Insert(row));
    if (stored) return Succeed(database, row, *request, *stored).status();
    for (const std::string& digest : needed) RETURN_IF_ERROR(jobs.Pin(row.id, digest));
    return absl::OkStatus();
  }));
  if (to_run) queue_.Publish(StreamOf(method), row.id.Name());
  return row.id;
}

absl::StatusOr<Operation> Ledger::Accept(const std::string& project, const Message& request,
                                         std::chrono::nanoseconds patience) {
  ASSIGN_OR_RETURN(const JobId id, Submit(project, request));
  absl::StatusOr<Operation> operation = Await(id, patience);
  RETURN_IF_ERROR(storage_.Flush());
  return operation;
}

Ledger::Ended Ledger::Succeed(Database& database, const JobRow& row, const Message& request,
                              v1::Result& result) {
  JobTable jobs(database);
  const std::string name = CommonField(request, "name");
  for (v1::Output& output : *result.mutable_outputs()) {
    RETURN_IF_ERROR(jobs.Pin({row.id.project, row.parent}, output.digest()));
    if (name.empty()) continue;
    const std::string suffix = absl::StrReplaceAll(output.name(), {{"@", "_"}});
    ASSIGN_OR_RETURN(
        const v1::Item item,
        Catalog(database, row.id.project)
            .Name(suffix.empty() ? name : absl::StrCat(name, ".", suffix),
                  CollectionOf(output.data()), output.digest(), result.provenance().key()));
    output.set_item(absl::StrCat(item.name(), "@", item.version()));
  }
  return jobs.Succeed(row.id, result);
}

void Ledger::Fail(const JobId& id, const absl::Status& error) {
  const Ended ended =
      storage_.Obtain([&](Database& database) { return JobTable(database).Fail(id, error); });
  if (!ended.ok()) {
    const std::lock_guard lock(mutex_);
    unrecorded_failures_.emplace(id, error);
  }
  Announce(ended.value_or(std::vector{id}));
}

void Ledger::Announce(const std::vector<JobId>& ended) {
  const std::lock_guard lock(mutex_);
  for (const JobId& id : ended) {
    if (const auto found = running_.find(id); found != running_.end()) found->second->Cancel();
  }
  ++announcements_;
  job_ended_.notify_all();
}

absl::StatusOr<Operation> Ledger::Describe(const JobRow& row, Catalog* data) {
  Operation operation;
  operation.set_name(row.id.Name());
  operation.set_done(row.finished());
  v1::JobMetadata metadata;
  const absl::StatusOr<const MethodDescriptor*> method = FindJobMethod(row.method);
  metadata.set_command(method.ok() ? RuleOf(**method).command() : row.method);
  metadata.set_state(row.state);
  *metadata.mutable_create_time() = ToTimestamp(row.create_time);
  if (row.finished()) *metadata.mutable_end_time() = ToTimestamp(row.end_time);
  if (row.parent != 0) metadata.set_parent(JobId{row.id.project, row.parent}.Name());

  if (row.state == State::STATE_SUCCEEDED) {
    v1::Result result;
    RETURN_IF_ERROR(ParseStored(row.message, result));
    if (data != nullptr) {
      RETURN_IF_ERROR(data->AttachData(result));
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
  } else if (running_.contains(row.id)) {
    const Context::Progress progress = running_.at(row.id)->progress();
    metadata.mutable_progress()->set_stage(progress.stage);
    metadata.mutable_progress()->set_done(progress.done);
    metadata.mutable_progress()->set_total(progress.total);
  }
  operation.mutable_metadata()->PackFrom(metadata);
  return operation;
}

absl::StatusOr<Operation> Ledger::Await(const JobId& id, std::chrono::nanoseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  std::unique_lock lock(mutex_);
  while (true) {
    const int64_t seen = announcements_;
    lock.unlock();
    ASSIGN_OR_RETURN(Operation operation,
                     storage_.Obtain([&](Database& database) -> absl::StatusOr<Operation> {
                       ASSIGN_OR_RETURN(const JobRow row, JobTable(database).Get(id));
                       Catalog catalog(database, id.project);
                       return Describe(row, &catalog);
                     }));
    if (operation.done() || std::chrono::steady_clock::now() >= deadline) return operation;
    lock.lock();
    job_ended_.wait_until(lock, deadline, [&] { return announcements_ != seen || stopping_; });
    if (stopping_) {
      return absl::UnavailableError(
          absl::StrCat("The server is stopping. Job ", id.number, " goes on when it next starts."));
    }
  }
}

absl::StatusOr<google::longrunning::ListOperationsResponse> Ledger::List(
    const std::string& project, const google::longrunning::ListOperationsRequest& request) {
  RETURN_IF_ERROR(WithinProject(project, request.name()).status());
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

absl::Status Ledger::Cancel(const JobId& id) {
  RETURN_IF_ERROR(
      storage_.Transact([&](Database& database) { return JobTable(database).Get(id).status(); }));
  Fail(id, absl::CancelledError("The job was cancelled."));
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Ledger::CountUnfinished() {
  ASSIGN_OR_RETURN(const auto rows, storage_.Obtain([](Database& database) {
    return JobTable(database).Unfinished();
  }));
  const std::lock_guard lock(mutex_);
  return std::ranges::count_if(
      rows, [&](const JobRow& row) { return !unrecorded_failures_.contains(row.id); });
}

void Ledger::Stop() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  for (const auto& [id, context] : running_) context->Cancel();
  job_ended_.notify_all();
}

}  // namespace likeness::store
