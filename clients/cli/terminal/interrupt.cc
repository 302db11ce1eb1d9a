#include "clients/cli/terminal/interrupt.h"

#include <atomic>
#include <csignal>

namespace likeness::cli {
namespace {
std::atomic<bool> interrupted = false;
}

void CatchInterrupt() {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
}

absl::Status KeepGoing() {
  return interrupted ? absl::CancelledError("Interrupted.") : absl::OkStatus();
}

}  // namespace likeness::cli
