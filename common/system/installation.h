#pragma once

#include <cstdlib>
#include <filesystem>

namespace likeness {

// An installation with libraries of its own (see cmake/install_programs.cmake) also has their
// files, which they would look for where they were built. Call it before any thread starts.
inline void UseInstalledFiles() {
  namespace fs = std::filesystem;
  std::error_code unknown;
  const fs::path prefix = fs::read_symlink("/proc/self/exe", unknown).parent_path().parent_path();
  if (!fs::exists(prefix / "lib/likeness", unknown)) return;
  setenv("SSL_CERT_FILE", (prefix / "lib/likeness/cacert.pem").c_str(), /*overwrite=*/0);
  setenv("OPENSSL_CONF", (prefix / "lib/likeness/openssl.cnf").c_str(), /*overwrite=*/0);
  // For the BMP module. conda-forge's libvips looks in VIPSHOME itself, without adding "lib".
  setenv("VIPSHOME", (prefix / "lib/likeness").c_str(), /*overwrite=*/1);
}

}  // namespace likeness
