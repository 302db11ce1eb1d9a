#include "services/store/job_service.h"

#include "common/jobs/rehearsal.h"

namespace likeness::store {
namespace {

namespace lro = google::longrunning;
using google::protobuf::Empty;
using std::chrono::nanoseconds;

// Work that ends within this time comes back as a finished operation.
constexpr std::chrono::milliseconds kQuickWork(250);
constexpr std::chrono::minutes kLongestWait(1);

absl::Status AcceptJob(Ledger& ledger, const MethodDescriptor* method, Call& call) {
  const std::unique_ptr<Message> request = NewRequest(*method);
  RETURN_IF_ERROR(call.ReadOnly(*request));
  ASSIGN_OR_RETURN(const JobId id, ledger.Submit(call.project(), call.caller(), *request));
  absl::StatusOr<lro::Operation> operation = ledger.Await(id, kQuickWork);
  RETURN_IF_ERROR(ledger.Flush());
  // The job is safe, and a client that was told otherwise would submit it again.
  if (absl::IsUnavailable(operation.status())) operation = ledger.Await(id, {});
  RETURN_IF_ERROR(operation.status());
  // Without a request id, a client that has left cannot come back for this job.
  if (call.abandoned() && CommonField(*request, "request_id").empty()) return ledger.Cancel(id);
  return call.Reply(*operation);
}

absl::Status AskWorker(Queries& queries, const MethodDescriptor* method, Call& call) {
  const std::unique_ptr<Message> request = NewRequest(*method);
  RETURN_IF_ERROR(call.ReadOnly(*request));
  const std::unique_ptr<Message> response(google::protobuf::MessageFactory::generated_factory()
                                              ->GetPrototype(method->output_type())
                                              ->New());
  RETURN_IF_ERROR(queries.Ask(ShareOf(call.project(), call.caller()), *request, *response,
                              [&] { return call.abandoned(); }));
  return call.Reply(*response);
}

// A stand-in is for its study alone. Only a step can give one, so no other result is parsed.
absl::Status RefuseStandIns(const lro::Operation& operation) {
  v1::JobMetadata metadata;
  v1::Result result;
  operation.metadata().UnpackTo(&metadata);
  if (!metadata.parent().empty()) operation.response().UnpackTo(&result);
  for (const v1::Output& output : result.outputs()) RETURN_IF_ERROR(RefuseStandIn(output.data()));
  return absl::OkStatus();
}

absl::StatusOr<lro::Operation> Await(Ledger& ledger, std::string_view name, nanoseconds patience,
                                     Call& call) {
  ASSIGN_OR_RETURN(const JobId id, ParseOperationName(call.project(), name));
  while (true) {  // In steps, so that a client who has left does not hold a thread.
    const nanoseconds step = std::min<nanoseconds>(patience, std::chrono::seconds(1));
    ASSIGN_OR_RETURN(lro::Operation operation, ledger.Await(id, step));
    patience -= step;
    RETURN_IF_ERROR(RefuseStandIns(operation));
    if (operation.done() || patience <= nanoseconds::zero() || call.abandoned()) return operation;
  }
}

nanoseconds PatienceOf(const lro::WaitOperationRequest& request) {
  const std::chrono::seconds seconds(std::max<int64_t>(request.timeout().seconds(), 0));
  if (!request.has_timeout() || seconds >= kLongestWait) return kLongestWait;
  return seconds + nanoseconds(request.timeout().nanos());
}

// A wait that the call's deadline cuts short is to give the latest state too, and that takes time.
nanoseconds PatienceOf(const Call& call) {
  const nanoseconds left = call.time_left();
  return left - std::min<nanoseconds>(left / 2, std::chrono::seconds(1));
}

}  // namespace

void ServeJobs(RpcServer& server, Ledger& ledger, Queries& queries) {
  std::set<const google::protobuf::ServiceDescriptor*> outside;
  for (const MethodDescriptor* method : JobMethods()) {
    server.Add(*method, std::bind_front(AcceptJob, std::ref(ledger), method));
    if (ServiceOf(*method) != kStoreStream) outside.insert(method->service());
  }
  for (const MethodDescriptor* method : AllMethods()) {
    if (outside.contains(method->service()) && RuleOf(*method).command().empty()) {
      server.Add(*method, std::bind_front(AskWorker, std::ref(queries), method));
    }
  }
  server.AddUnary<lro::GetOperationRequest>(
      [&](const auto& request, Call& call) { return Await(ledger, request.name(), {}, call); });
  server.AddUnary<lro::WaitOperationRequest>([&](const auto& request, Call& call) {
    return Await(ledger, request.name(), std::min(PatienceOf(request), PatienceOf(call)), call);
  });
  server.AddUnary<lro::ListOperationsRequest>(
      [&](const auto& request, Call& call) { return ledger.List(call.project(), request); });
  server.AddUnary<lro::CancelOperationRequest>(
      [&](const auto& request, Call& call) -> absl::StatusOr<Empty> {
        ASSIGN_OR_RETURN(const JobId id, ParseOperationName(call.project(), request.name()));
        RETURN_IF_ERROR(ledger.Cancel(id));
        return Empty();
      });
}

}  // namespace likeness::store
