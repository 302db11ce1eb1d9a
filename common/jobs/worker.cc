#include "common/jobs/worker.h"

namespace likeness {

std::string StreamOf(const MethodDescriptor& method) {
  return std::string(method.service()->full_name());
}

Workers::Workers(std::vector<Analysis> analyses, int count, const Resources& resources)
    : analyses_(std::move(analyses)), resources_(resources) {
  for (int i = 0; i < count && !analyses_.empty(); ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) { Work(stop); });
  }
}

void Workers::Work(const std::stop_token& stop) {
  const std::string stream = StreamOf(*analyses_.front().method);
  while (const std::optional<std::string> task = resources_.queue.Take(stream, stop)) {
    const std::unique_ptr<ClaimedJob> job = resources_.jobs.Claim(*task);
    if (job == nullptr) continue;
    Context context(resources_.pool, job->chunks(), resources_.memory_budget, job.get());
    absl::StatusOr<v1::Result> outcome;
    const absl::Status status = CatchExceptions([&] {
      outcome = Run(*job, context);
      return outcome.status();
    });
    job->Finish(status.ok() ? std::move(outcome) : status);
  }
}

absl::StatusOr<v1::Result> Workers::Run(ClaimedJob& job, Context& context) const {
  ASSIGN_OR_RETURN(const std::unique_ptr<Message> request, job.Begin(context));
  if (request == nullptr) return v1::Result();
  for (const Analysis& analysis : analyses_) {
    if (analysis.method->input_type() == request->GetDescriptor()) {
      return analysis.run(*request, context);
    }
  }
  return absl::UnimplementedError(absl::StrCat("No analysis takes ", request->GetTypeName(), "."));
}

}  // namespace likeness
