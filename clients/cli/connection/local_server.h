#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/rpc/client.h"
#include "likeness/v1/server.pb.h"

namespace likeness::cli {

// The likeness-local process that owns LocalHome(), whether or not it runs yet. If the folder is a
// cluster's, its likeness-store is used in that one's place, and never started, stopped or
// replaced.
class LocalServer {
 public:
  // Call it before the first Client is opened, since it sets environment variables.
  static absl::StatusOr<LocalServer> Find();

  const std::filesystem::path& home() const { return home_; }
  std::filesystem::path log() const { return home_ / "server.log"; }
  std::string address() const { return "unix:" + socket_.string(); }
  bool IsClusters() const;

  // Starts the server in the background if none runs, and replaces an idle one of another build.
  // If that one cannot be replaced, it is used only when `any_build` is set.
  absl::StatusOr<Client> Connect(const Endpoint& endpoint, bool any_build) const;

  // Stops the server and waits until its process has gone. Returns what ran, if anything did.
  absl::StatusOr<std::optional<v1::Server>> Stop() const;

  // Turns this process into the server, in place of an idle one in the background.
  absl::Status Become(const std::vector<std::string>& arguments) const;
  // Turns this process into likeness-local, whatever else runs.
  absl::Status Execute(const std::vector<std::string>& arguments) const;

 private:
  struct Running {
    Client client;
    v1::Server server;
  };
  absl::StatusOr<Client> Open(const Endpoint& endpoint) const;
  absl::Status CheckNotClusters() const;
  absl::StatusOr<std::optional<Running>> Reach(const Endpoint& endpoint) const;
  absl::StatusOr<Running> Start(const Endpoint& endpoint) const;

  std::filesystem::path home_;
  std::filesystem::path socket_;
  std::filesystem::path program_;
};

}  // namespace likeness::cli
