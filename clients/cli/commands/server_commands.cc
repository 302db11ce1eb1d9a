#include "clients/cli/commands/commands.h"
#include "clients/cli/connection/connection.h"
#include "clients/cli/terminal/text.h"
#include "google/protobuf/empty.pb.h"

namespace likeness::cli {
namespace {

// likeness-local reads and checks them.
std::vector<Flag> ServeFlags() {
  return {
      {"listen", "HOST:PORT",
       "Also accept TCP connections. They need the token in LIKENESS_HOME/token and, beyond "
       "loopback, TLS."},
      {"tls-cert", "FILE", "The server's certificate chain, in PEM."},
      {"tls-key", "FILE", "Its private key, in PEM."},
      {"threads", "N", "The threads to compute on. [LIKENESS_THREADS]"},
      {"memory-budget", "SIZE",
       "What jobs may hold in memory, such as 8GB. [LIKENESS_MEMORY_BUDGET]"},
      {"disk-budget", "SIZE",
       "Beyond this, unnamed intermediate results are evicted. [LIKENESS_DISK_BUDGET]"},
  };
}

absl::Status Serve(const Arguments& arguments, Connection&) {
  std::vector<std::string> words;
  for (const Flag& flag : ServeFlags()) {
    if (!arguments.Has(flag.name)) continue;
    words.insert(words.end(), {"--" + flag.name, arguments.Get(flag.name)});
  }
  ASSIGN_OR_RETURN(const LocalServer server, LocalServer::Find());
  return server.Become(words);
}

absl::Status Stop(const Arguments& arguments, Connection& connection) {
  if (!connection.is_local()) {
    // LIKENESS_SERVER may name a whole lab's server, which a habit must not stop.
    if (!arguments.Has("server")) {
      return BadInput(
          "LIKENESS_SERVER is set. To stop that server, name it with --server. To stop the local "
          "one, unset the variable.");
    }
    RETURN_IF_ERROR(connection.Call<google::protobuf::Empty>(v1::StopServerRequest()).status());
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
       .flags = ServeFlags(),
       .details = "It takes the place of an idle server in the background, and stays until Ctrl-C "
                  "or `likeness stop`.",
       .examples = {{"For other programs on this machine", "serve --listen localhost:7070"},
                    {"For the lab",
                     "serve --listen 0.0.0.0:7070 --tls-cert lab.crt --tls-key lab.key"}},
       .run = Serve},
      {.name = "stop",
       .summary = "Stops the local server, if one is running.",
       .details = "Nothing is lost: unfinished jobs go on when it next starts.",
       .examples = {{"Free the memory that models take", "stop"}},
       .run = Stop},
  };
}

}  // namespace likeness::cli
