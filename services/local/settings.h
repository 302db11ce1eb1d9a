#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <variant>

#include "absl/status/statusor.h"
#include "common/rpc/server.h"

namespace likeness::local {

struct Settings {
  std::filesystem::path home;
  int threads;
  int64_t memory_budget;
  int64_t disk_budget;
  int leave_after_idle = 0;  // Seconds; 0 for never.
  std::string listen;
  std::string tls_certificate_file;
  std::string tls_key_file;
};

// The settings, or the status to exit with once help or an error has been printed.
std::variant<Settings, int> ReadSettings(int argc, char** argv);

// Reads the TLS files and the token, which it makes for the store's first TCP listener.
absl::StatusOr<Listeners> PrepareListeners(const Settings& settings);

}  // namespace likeness::local
