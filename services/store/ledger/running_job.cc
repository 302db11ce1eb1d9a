// The ledger's side of a job, from a worker's claim to its commit.
#include "common/api/wire_status.h"
#include "common/data/kinds.h"
#include "services/store/catalog/inputs.h"
#include "services/store/hub/hub.h"
#include "services/store/ledger/ledger.h"

namespace likeness::store {
namespace {
constexpr std::chrono::milliseconds kProgressInterval(100);
}

class RunningJob : public ClaimedJob {
 public:
  RunningJob(Ledger& ledger, JobRow row)
      : ledger_(ledger), row_(std::move(row)), lease_(ledger.storage_.chunks(), row_.id.project) {}

  ChunkStore& chunks() override { return lease_; }

  absl::StatusOr<std::unique_ptr<Message>> Begin(Context& context) override {
    context_ = &context;
    {
      const std::lock_guard lock(ledger_.mutex_);
      ledger_.running_[row_.id] = &context;
      if (ledger_.stopping_) context.Cancel();
    }
    ASSIGN_OR_RETURN(const MethodDescriptor* method, FindJobMethod(row_.method));
    request_ = NewRequest(*method);
    RETURN_IF_ERROR(ParseStored(row_.message, *request_));
    RETURN_IF_ERROR(ForEachInput(*request_, [&](v1::Input& input, const FieldDescriptor&) {
      return input.has_name() ? Pull(input) : absl::OkStatus();
    }));
    std::unique_ptr<Message> loaded = NewRequest(*method);
    loaded->CopyFrom(*request_);
    RETURN_IF_ERROR(ledger_.storage_.Transact([&](Database& database) -> absl::Status {
      RETURN_IF_ERROR(StillWanted(database));
      Catalog catalog(database, row_.id.project);
      ASSIGN_OR_RETURN(stored_, ledger_.keys_.Recall(catalog, *request_, lease_));
      if (stored_) return absl::OkStatus();
      RETURN_IF_ERROR(lease_.HoldAll(*request_));
      return ForEachInput(*loaded, [&](v1::Input& input, const FieldDescriptor& field) {
        if (input.label().empty()) input.set_label(field.name());
        return LoadInput(catalog, RuleOf(field).content(), input, lease_).status();
      });
    }));
    return stored_ ? nullptr : std::move(loaded);
  }

  void Finish(absl::StatusOr<v1::Result> outcome) override {
    const absl::Status status =
        outcome.ok() ? CatchExceptions([&] { return Commit(stored_ ? *stored_ : *outcome); })
                     : outcome.status();
    std::unique_lock lock(ledger_.mutex_);
    ledger_.running_.erase(row_.id);
    const bool interrupted = ledger_.stopping_;
    lock.unlock();
    if (status.ok()) return;
    lease_.Discard();  // On a full disk, this makes room to record the failure.
    if (!interrupted) return ledger_.Fail(row_.id, status);
    // If this is not recorded, the job merely counts one crash.
    ledger_.storage_
        .Transact([&](Database& database) {
          return JobTable(database).SetState(row_.id, v1::JobMetadata::STATE_QUEUED);
        })
        .IgnoreError();
  }

  absl::Status Find(const std::string& name, v1::Content content) override {
    v1::Input input;
    input.set_name(name);
    return ledger_.storage_.Transact([&](Database& database) {
      Catalog catalog(database, row_.id.project);
      RETURN_IF_ERROR(FixInput(catalog, content, input, lease_));
      if (!input.has_digest()) return absl::OkStatus();
      found_.try_emplace({name, content}, input);
      return JobTable(database).Pin(row_.id, input.digest());
    });
  }

  absl::StatusOr<std::string> Start(const Message& request) override {
    RETURN_IF_ERROR(context_->KeepGoing());
    const std::unique_ptr<Message> fixed(request.New());
    fixed->CopyFrom(request);
    RETURN_IF_ERROR(ForEachInput(*fixed, [&](v1::Input& input, const FieldDescriptor& field) {
      if (const auto found = found_.find({input.name(), RuleOf(field).content()});
          found != found_.end()) {
        if (input.label().empty()) input.set_label(found->second.label());
        input.set_digest(found->second.digest());
      }
      return absl::OkStatus();
    }));
    ASSIGN_OR_RETURN(const JobId subjob, ledger_.Submit(row_.id.project, *fixed, row_.id.number));
    // A cancellation in between has missed this subjob.
    const absl::Status wanted =
        ledger_.storage_.Transact([&](Database& database) { return StillWanted(database); });
    if (!wanted.ok()) ledger_.Fail(subjob, wanted);
    return subjob.Name();
  }

  absl::StatusOr<v1::Result> Wait(const std::string& name, std::string_view step) override {
    ASSIGN_OR_RETURN(const JobId subjob, JobId::Parse(row_.id.project, name));
    while (true) {
      RETURN_IF_ERROR(context_->KeepGoing());
      ASSIGN_OR_RETURN(const auto operation, ledger_.Await(subjob, kProgressInterval));
      if (operation.has_error()) return FromProto(operation.error());
      if (v1::Result result; operation.response().UnpackTo(&result)) return result;
      v1::JobMetadata metadata;
      operation.metadata().UnpackTo(&metadata);
      const v1::Progress& progress = metadata.progress();
      context_->BeginStage(
          absl::StrCat(step, progress.stage().empty() ? "" : ": ", progress.stage()),
          progress.total());
      context_->Advance(progress.done());
    }
  }

 private:
  absl::Status StillWanted(Database& database) const {
    ASSIGN_OR_RETURN(const JobRow row, JobTable(database).Get(row_.id));
    return row.finished() ? absl::CancelledError("The job was cancelled.") : context_->KeepGoing();
  }

  // Turns a published model's id into the digest of the stored model.
  absl::Status Pull(v1::Input& input) {
    const std::string id = input.name();
    absl::StatusOr<std::string> digest =
        ledger_.storage_.Obtain([&](Database& database) -> absl::StatusOr<std::string> {
          ASSIGN_OR_RETURN(const v1::Item pulled,
                           Catalog(database, row_.id.project).Find("models/" + id));
          RETURN_IF_ERROR(JobTable(database).Pin(row_.id, pulled.digest()));
          return pulled.digest();
        });
    if (absl::IsNotFound(digest.status())) {
      v1::Data data;
      ASSIGN_OR_RETURN(*data.mutable_model(), PullModel(id, *context_));
      RETURN_IF_ERROR(lease_.Publish());
      digest = ledger_.storage_.Obtain([&](Database& database) -> absl::StatusOr<std::string> {
        ASSIGN_OR_RETURN(std::string put, Catalog(database, row_.id.project).PutData(data));
        RETURN_IF_ERROR(JobTable(database).Pin(row_.id, put));
        // A model without files costs nothing to make again, and would only take a name.
        if (!data.model().files().empty()) pulled_[id] = put;
        return put;
      });
    }
    ASSIGN_OR_RETURN(*input.mutable_digest(), std::move(digest));
    return absl::OkStatus();
  }

  absl::Status Commit(v1::Result& result) {
    if (!result.cached()) {
      ASSIGN_OR_RETURN(*result.mutable_provenance(), ledger_.keys_.ProvenanceOf(*request_));
      *result.mutable_provenance()->mutable_create_time() = ToTimestamp(Now());
      for (const v1::Output& output : result.outputs()) RETURN_IF_ERROR(Validate(output.data()));
      // Text that is not UTF-8 would be stored, and then never be read again.
      if (!v1::Result().ParseFromString(result.SerializeAsString())) {
        return BadInput("A name or label in the input is not UTF-8 text. Save it as UTF-8.");
      }
      if (!ChunksIn(result).empty()) RETURN_IF_ERROR(lease_.Publish());
    }
    ASSIGN_OR_RETURN(const auto ended,
                     ledger_.storage_.Obtain([&](Database& database) -> Ledger::Ended {
                       RETURN_IF_ERROR(StillWanted(database));
                       Catalog catalog(database, row_.id.project);
                       if (!result.cached()) RETURN_IF_ERROR(catalog.PutResult(result));
                       for (const auto& [id, digest] : pulled_) {
                         RETURN_IF_ERROR(catalog.Name(id, "models", digest).status());
                       }
                       return Ledger::Succeed(database, row_, *request_, result);
                     }));
    ledger_.Announce(ended);
    return absl::OkStatus();
  }

  Ledger& ledger_;
  const JobRow row_;
  ChunkLease lease_;
  Context* context_ = nullptr;
  std::unique_ptr<Message> request_;  // With its inputs as digests.
  std::optional<v1::Result> stored_;
  std::map<std::pair<std::string, v1::Content>, v1::Input> found_;  // What Find has fixed.
  std::map<std::string, std::string> pulled_;  // Models' digests, to be named if the job succeeds.
};

std::unique_ptr<ClaimedJob> Ledger::Claim(const std::string& task) {
  const size_t start = task.find('/') + 1;
  const absl::StatusOr<JobId> id =
      JobId::Parse(task.substr(start, task.find('/', start) - start), task);
  if (const std::lock_guard lock(mutex_);
      !id.ok() || stopping_ || unrecorded_failures_.contains(*id)) {
    return nullptr;
  }
  JobRow row;
  const absl::Status claimed = storage_.TransactLazily([&](Database& database) {
    JobTable jobs(database);
    ASSIGN_OR_RETURN(row, jobs.Get(*id));
    return jobs.SetState(*id, v1::JobMetadata::STATE_RUNNING);
  });
  if (!claimed.ok()) Fail(*id, claimed);
  if (!claimed.ok() || row.state != v1::JobMetadata::STATE_QUEUED) return nullptr;
  return std::make_unique<RunningJob>(*this, std::move(row));
}

}  // namespace likeness::store
