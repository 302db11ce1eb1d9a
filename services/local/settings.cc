#include "services/local/settings.h"

#include <fcntl.h>
#include <openssl/rand.h>

#include <CLI/CLI.hpp>
#include <fstream>

#include "absl/strings/escaping.h"
#include "common/api/build.h"
#include "common/compute/machine.h"
#include "common/rpc/endpoint.h"
#include "services/store/disk/files.h"

namespace likeness::local {
namespace {

constexpr size_t kTokenBytes = 24;
constexpr std::pair<const char*, const char*> kVariables[] = {
    {"--threads", "LIKENESS_THREADS"},
    {"--memory-budget", "LIKENESS_MEMORY_BUDGET"},
    {"--disk-budget", "LIKENESS_DISK_BUDGET"}};

absl::StatusOr<std::string> ReadText(const std::filesystem::path& path) {
  std::string text;
  if (std::getline(std::ifstream(path), text, '\0')) return text;
  return BadInput(path.string(), " is empty or unreadable.");
}

absl::StatusOr<std::string> Token(const std::filesystem::path& path) {
  std::string token;
  if (std::ifstream(path) >> token) return token;
  std::string random(kTokenBytes, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(random.data()), kTokenBytes) != 1) {
    return absl::InternalError("There is no source of randomness for a token.");
  }
  token = absl::BytesToHexString(random);
  const std::string unfinished = path.string() + ".new";
  ASSIGN_OR_RETURN(const auto file,
                   store::OpenFile::Open(unfinished, O_WRONLY | O_CREAT | O_TRUNC));
  RETURN_IF_ERROR(file.Write(token + "\n"));
  std::filesystem::rename(unfinished, path);
  return token;
}

}  // namespace

std::variant<Settings, int> ReadSettings(int argc, char** argv) {
  // Several jobs may run at once, and models stay loaded beside them.
  Settings settings{LocalHome(), AvailableThreads(), AvailableMemory() / 4, 20'000'000'000};
  CLI::App app("All of Likeness's services in one process, for the store in LIKENESS_HOME.");
  app.set_version_flag("--version", std::string(Version()));
  app.add_option("--listen", settings.listen,
                 "Also listen on this TCP address, which wants a token.")
      ->type_name("HOST:PORT");
  auto* certificate = app.add_option("--tls-cert", settings.tls_certificate_file,
                                     "The certificate chain (PEM), needed beyond loopback.");
  auto* key = app.add_option("--tls-key", settings.tls_key_file, "The certificate's key (PEM).");
  certificate->needs(key)->check(CLI::ExistingFile);
  key->needs(certificate)->check(CLI::ExistingFile);
  app.add_option("--threads", settings.threads,
                 "Threads to compute on. By default, all that it may use.")
      ->check(CLI::Range(1, 4096));
  app.add_option("--memory-budget", settings.memory_budget,
                 "The memory that one job may hold, such as 4GB. By default, a quarter of all.")
      ->transform(CLI::AsSizeValue(true));
  app.add_option("--disk-budget", settings.disk_budget,
                 "The room for data without a name. By default, 20GB.")
      ->transform(CLI::AsSizeValue(true));
  app.add_option("--leave-after-idle", settings.leave_after_idle,
                 "Exit after this long without a job or call.")
      ->type_name("SECONDS")
      ->check(CLI::NonNegativeNumber);
  try {
    // CLI11's own envname() would pass over a mistyped value in silence.
    for (const auto& [flag, variable] : kVariables) {
      CLI::Option* option = app.get_option(flag);
      option->description(absl::StrCat(option->get_description(), " Also ", variable, "."));
      if (const char* value = std::getenv(variable); value && *value) option->default_val(value);
    }
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return settings;
}

absl::StatusOr<Listeners> PrepareListeners(const Settings& settings) {
  Listeners listeners{.tcp_address = settings.listen};
  ASSIGN_OR_RETURN(listeners.socket_path, LocalSocket(settings.home));
  if (!settings.listen.empty()) {
    ASSIGN_OR_RETURN(listeners.token, Token(settings.home / "token"));
  }
  if (!settings.tls_certificate_file.empty()) {
    ASSIGN_OR_RETURN(listeners.tls_certificate, ReadText(settings.tls_certificate_file));
    ASSIGN_OR_RETURN(listeners.tls_key, ReadText(settings.tls_key_file));
  }
  return listeners;
}

}  // namespace likeness::local
