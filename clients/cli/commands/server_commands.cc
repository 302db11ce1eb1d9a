#include "clients/cli/commands/commands.h"
#include "clients/cli/connection/connection.h"
#include "clients/cli/terminal/text.h"
#include "google/protobuf/empty.pb.h"

namespace likeness::cli {
namespace {

// likeness-local reads, checks and lists its own flags.
absl::Status Serve(const Arguments& arguments, Connection&) {
  ASSIGN_OR_RETURN(const LocalServer server, LocalServer::Find());
  if (!arguments.Has("help")) return server.Become(arguments.operands);
  Print("\n");
  return server.Execute({"--help"});
}

absl::Status Start(const Arguments& arguments, Connection& connection) {
  if (arguments.Has("server") && !connection.is_local()) {
    return BadInput("Only the local server can be started. Leave out --server.");
  }
  ASSIGN_OR_RETURN(const LocalServer server, LocalServer::Find());
  RETURN_IF_ERROR(server.Connect({}, /*any_build=*/false).status());
  Print(server.address() + "\n");
  return absl::OkStatus();
}

absl::Status Stop(const Arguments& arguments, Connection& connection) {
  if (!connection.is_local()) {
    // LIKENESS_SERVER may name a whole lab's server, which a habit must not stop.
    if (!arguments.Has("server")) {
      return BadInput(
          "LIKENESS_SERVER is set. To stop that server, name it with --server. To stop the local "
          "one, unset the variable.");
    }
    ASSIGN_OR_RETURN(const Destination named, ChooseDestination(arguments));
    RETURN_IF_ERROR(
        Connection(named).Call<google::protobuf::Empty>(v1::StopServerRequest()).status());
    Tell("The server is stopping.");
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const LocalServer server, LocalServer::Find());
  ASSIGN_OR_RETURN(const std::optional<v1::Server> stopped, server.Stop());
  Tell(stopped ? "Stopped the local server." : "No local server is running.");
  if (stopped && stopped->unfinished_jobs() > 0) {
    Tell("Its unfinished jobs go on when it next starts.");
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Command> ServerCommands() {
  return {
      {.name = "serve",
       .summary = "Runs the local server in the foreground.",
       .operands = "[FLAG...]",
       .details = "It takes the place of an idle server in the background, and stays until Ctrl-C "
                  "or `likeness stop`. Its flags are those of likeness-local, listed below. TCP "
                  "clients need a token, such as the one in LIKENESS_HOME/token.",
       .examples = {{"For other programs on this machine", "serve --listen localhost:7070"},
                    {"For the lab",
                     "serve --listen 0.0.0.0:7070 --tls-cert lab.crt --tls-key lab.key"}},
       .run = Serve,
       .uses_login = false,
       .passes_words_on = true},
      {.name = "start",
       .summary = "Starts the local server unless it runs, and prints its address.",
       .details = "Commands do this by themselves. It is for other clients. The server stays in "
                  "the background until it has been idle for ten minutes.",
       .examples = {{"Get the socket for a gRPC client", "start"}},
       .run = Start,
       .uses_login = false},
      {.name = "stop",
       .summary = "Stops the local server, if one is running.",
       .details =
           "Nothing is lost: unfinished jobs go on when it next starts. Another server, even "
           "one that you are logged in to, is stopped only if --server names it.",
       .examples = {{"Free the memory that models take", "stop"}},
       .run = Stop,
       .uses_login = false},
  };
}

}  // namespace likeness::cli
