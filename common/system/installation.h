#pragma once

#include <cstdlib>
#include <filesystem>

#include "common/errors/status.h"

namespace likeness {

// Where the running program is, and the others that were built or installed with it.
inline absl::StatusOr<std::filesystem::path> ProgramFolder() {
  std::error_code error;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) return SystemError(error.value(), "read /proc/self/exe");
  return program.parent_path();
}

// An installation with libraries of its own (see cmake/install_programs.cmake) also has their
// files, which they would look for where they were built. Call it before any thread starts.
inline void UseInstalledFiles() {
  namespace fs = std::filesystem;
  const absl::StatusOr<fs::path> folder = ProgramFolder();
  if (!folder.ok()) return;
  const fs::path prefix = folder->parent_path();
  if (std::error_code unknown; !fs::exists(prefix / "lib/likeness", unknown)) return;
  setenv("SSL_CERT_FILE", (prefix / "lib/likeness/cacert.pem").c_str(), /*overwrite=*/0);
  setenv("OPENSSL_CONF", (prefix / "lib/likeness/openssl.cnf").c_str(), /*overwrite=*/0);
  // For the BMP module. conda-forge's libvips looks in VIPSHOME itself, without adding "lib".
  setenv("VIPSHOME", (prefix / "lib/likeness").c_str(), /*overwrite=*/1);
}

}  // namespace likeness
