#include "services/store/hub/settings.h"

#include <fstream>
#include <regex>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/system/environment.h"

namespace likeness::store {
namespace {

constexpr int kDefaultStallSeconds = 30;

std::string Setting(const char* name, const std::string& fallback = "") {
  const std::string value = Variable(name);
  return value.empty() ? fallback : value;
}

bool IsTrue(const std::string& setting) {
  const std::string value = absl::AsciiStrToLower(setting);
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

// A leading ~, $NAME and ${NAME} are filled in, as a unit's or a container's settings meet no
// shell.
std::string PathSetting(const char* name, const std::string& fallback) {
  static const std::regex kVariable(R"(\$(\w+)|\$\{(\w+)\})");
  std::string path, rest = Setting(name, fallback);
  if (rest == "~" || rest.starts_with("~/")) rest.replace(0, 1, Setting("HOME", "."));
  for (std::smatch found; std::regex_search(rest, found, kVariable); rest = found.suffix()) {
    path += found.prefix().str() + Setting((found.str(1) + found.str(2)).c_str(), found.str());
  }
  return path + rest;
}

std::string Home() {
  return PathSetting("HF_HOME", PathSetting("XDG_CACHE_HOME", "~/.cache") + "/huggingface");
}

}  // namespace

std::filesystem::path HubCacheRoot() {
  return PathSetting("HF_HUB_CACHE", PathSetting("HUGGINGFACE_HUB_CACHE", Home() + "/hub"));
}

std::string HubEndpoint() {
  return std::string(absl::StripSuffix(Setting("HF_ENDPOINT", "https://huggingface.co"), "/"));
}

bool HubIsOffline() { return IsTrue(Setting("HF_HUB_OFFLINE", Setting("TRANSFORMERS_OFFLINE"))); }

std::string HubToken() {
  if (IsTrue(Setting("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) return "";
  std::string token(
      absl::StripAsciiWhitespace(Setting("HF_TOKEN", Setting("HUGGING_FACE_HUB_TOKEN"))));
  if (token.empty()) std::ifstream(PathSetting("HF_TOKEN_PATH", Home() + "/token")) >> token;
  return token;
}

long HubStallSeconds() {
  int seconds = 0;
  const bool valid = absl::SimpleAtoi(Setting("HF_HUB_DOWNLOAD_TIMEOUT"), &seconds) && seconds > 0;
  return valid ? seconds : kDefaultStallSeconds;
}

std::string TrustedCertificates() { return Setting("CURL_CA_BUNDLE", Setting("SSL_CERT_FILE")); }

}  // namespace likeness::store
