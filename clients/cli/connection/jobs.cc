#include "clients/cli/connection/jobs.h"

#include <random>

#include "absl/strings/str_format.h"
#include "clients/cli/terminal/interrupt.h"
#include "clients/cli/terminal/progress.h"
#include "common/api/wire_status.h"
#include "google/protobuf/empty.pb.h"

namespace likeness::cli {
namespace {

// Also how soon a bar moves, and how soon Ctrl-C is noticed.
constexpr int kWaitNanoseconds = 160'000'000;

absl::Status Interrupted(Connection& connection, const std::string& operation,
                         OnInterrupt on_interrupt) {
  if (on_interrupt == OnInterrupt::kLeaveRunning) {
    return absl::CancelledError("The job goes on. To end it: likeness jobs cancel " + operation);
  }
  RETURN_IF_ERROR(Within("Cannot cancel " + operation, CancelJob(connection, operation)));
  return absl::CancelledError("Interrupted. The job is cancelled.");
}

}  // namespace

absl::StatusOr<Operation> StartJob(Connection& connection, Message& request) {
  RETURN_IF_ERROR(KeepGoing());
  std::random_device random;
  RETURN_IF_ERROR(
      SetFromText(request, *request.GetDescriptor()->FindFieldByName("request_id"),
                  absl::StrFormat("%08x%08x%08x%08x", random(), random(), random(), random())));
  return connection.Call<Operation>(request);
}

absl::StatusOr<v1::Result> AwaitJob(Connection& connection, Operation operation,
                                    OnInterrupt on_interrupt) {
  google::longrunning::WaitOperationRequest request;
  request.set_name(operation.name());
  request.mutable_timeout()->set_nanos(kWaitNanoseconds);
  ProgressBar bar(ProgressBar::Unit::kCount);
  while (!operation.done()) {
    if (!KeepGoing().ok()) return Interrupted(connection, operation.name(), on_interrupt);
    const v1::JobMetadata job = MetadataOf(operation);
    const v1::Progress& progress = job.progress();
    const char* unnamed = job.state() == v1::JobMetadata::STATE_QUEUED ? "Queued" : "Working";
    bar.Show(progress.stage().empty() ? unnamed : progress.stage(), progress.done(),
             progress.total());
    ASSIGN_OR_RETURN(operation, connection.Call<Operation>(request));
  }
  if (operation.has_error()) return FromProto(operation.error());
  v1::Result result;
  if (!operation.response().UnpackTo(&result)) {
    return absl::InternalError(operation.name() + " ended without a result.");
  }
  return result;
}

absl::Status CancelJob(Connection& connection, std::string_view operation) {
  google::longrunning::CancelOperationRequest request;
  request.set_name(operation);
  return connection.Call<google::protobuf::Empty>(request).status();
}

v1::JobMetadata MetadataOf(const Operation& operation) {
  v1::JobMetadata metadata;
  operation.metadata().UnpackTo(&metadata);
  return metadata;
}

std::string StateOf(const v1::JobMetadata& job) {
  return v1::JobMetadata::State_IsValid(job.state()) ? Spelling(job.state()) : "unknown";
}

}  // namespace likeness::cli
