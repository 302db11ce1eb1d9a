#include "clients/cli/connection/connection.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "clients/cli/terminal/interrupt.h"
#include "clients/cli/terminal/text.h"

namespace likeness::cli {
namespace {

// An address that has never answered is more likely wrong than down.
constexpr int kMostFirstAttempts = 3;
constexpr int kMostLocalAttempts = 6;
constexpr int kMostRemoteAttempts = 65;  // About a minute.

absl::Duration PauseAfter(int attempts) {
  return std::min(absl::Milliseconds(25) * (1 << std::min(attempts, 6)), absl::Seconds(1));
}

}  // namespace

absl::Status Connection::Open() {
  if (!is_local()) {
    ASSIGN_OR_RETURN(client_, Client::Open(endpoint_));
    return absl::OkStatus();
  }
  if (!local_) {
    ASSIGN_OR_RETURN(local_, LocalServer::Find());
  }
  ASSIGN_OR_RETURN(client_, local_->Connect(endpoint_, any_build_));
  return absl::OkStatus();
}

absl::Status Connection::Explain(const absl::Status& status) const {
  if (absl::IsUnauthenticated(status)) {
    return absl::UnauthenticatedError(
        absl::StrCat(status.message(), "\nGive the token with --token or LIKENESS_TOKEN."));
  }
  if (!absl::IsUnavailable(status)) return status;
  return Within(is_local() ? "The local server is unavailable (see " + local_->log().string() + ")"
                           : "The server at " + endpoint_.address + " is unavailable",
                status);
}

absl::Status Connection::Retry(absl::FunctionRef<absl::Status(const Client&)> attempt) {
  const int most_attempts = is_local()     ? kMostLocalAttempts
                            : was_reached_ ? kMostRemoteAttempts
                                           : kMostFirstAttempts;
  for (int attempts = 1;; ++attempts) {
    if (!client_) RETURN_IF_ERROR(Open());
    const absl::Status status = attempt(*client_);
    if (!absl::IsUnavailable(status) || attempts == most_attempts) {
      was_reached_ = true;
      return Explain(status);
    }
    if (attempts == 1 && was_reached_) {
      Tell(is_local() ? "The local server went away. Starting it again."
                      : "The server is unavailable. Trying again for a minute.");
    }
    client_.reset();
    absl::SleepFor(PauseAfter(attempts));
    RETURN_IF_ERROR(KeepGoing());
  }
}

absl::Status Connection::Receive(const Message& request, Message& response,
                                 absl::FunctionRef<absl::Status()> take) {
  return Retry([&](const Client& client) {
    bool begun = false;
    const absl::Status status = client.Receive(request, response, [&] {
      begun = true;
      RETURN_IF_ERROR(KeepGoing());
      return take();
    });
    if (!begun || !absl::IsUnavailable(status)) return status;
    return absl::AbortedError("The server went away in the middle of its answer. Try again.");
  });
}

}  // namespace likeness::cli
