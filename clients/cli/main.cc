// likeness: the command line. It computes nothing; a server does.

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "absl/log/globals.h"
#include "absl/strings/ascii.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/completion/completion.h"
#include "clients/cli/connection/connection.h"
#include "clients/cli/terminal/interrupt.h"
#include "clients/cli/terminal/text.h"
#include "clients/cli/usage/parser.h"
#include "common/system/installation.h"

namespace likeness::cli {
namespace {

constexpr int kExitBadInput = 2;

absl::Status Run(std::span<const std::string> words) {
  std::vector<Command> commands;
  for (const auto& family :
       {InitCommands, JobCommands, ModelCommands, StoreCommands, OperationCommands, ServerCommands,
        LoginCommands, AccessCommands, UpkeepCommands, CompletionCommands}) {
    for (Command& command : family()) commands.push_back(std::move(command));
  }
  if (!words.empty() && words[0] == kCompleteWord) {
    Print(Complete(words.subspan(1), commands, DestinationFlags()));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Invocation invocation, Parse(words, commands, DestinationFlags()));
  Print(invocation.text);
  if (invocation.command == nullptr) return absl::OkStatus();

  const Arguments& arguments = invocation.arguments;
  ASSIGN_OR_RETURN(Destination destination, invocation.command->uses_login
                                                ? ChooseDestination(arguments)
                                                : GivenDestination(arguments));
  Connection connection(std::move(destination));
  CatchInterrupt();
  return invocation.command->run(arguments, connection);
}

int Main(const std::vector<std::string>& words) {
  UseInstalledFiles();
  KeepMessageBuffers();
  std::signal(SIGXFSZ, SIG_IGN);  // It becomes an error of the write that met the limit.
  // Every failure comes back as a status. GRPC_VERBOSITY still turns gRPC's own log on.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  absl::Status status = CatchExceptions([&] { return Run(words); });
  if (std::fflush(stdout) != 0 || std::ferror(stdout)) {
    status.Update(absl::DataLossError("Cannot write all of the output. Is the disk full?"));
  }
  if (status.ok()) return EXIT_SUCCESS;
  Tell(absl::StrCat("likeness: ", absl::StripTrailingAsciiWhitespace(status.message())));
  return IsBadInput(status) ? kExitBadInput : EXIT_FAILURE;
}

}  // namespace
}  // namespace likeness::cli

int main(int argc, char** argv) {
  // gRPC's threads may still be winding down, and nothing is left to wait for.
  std::_Exit(likeness::cli::Main({argv + 1, argv + argc}));
}
