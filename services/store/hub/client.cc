#include "services/store/hub/client.h"

#include <curl/curl.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/errors/wording.h"
#include "services/store/hub/settings.h"

namespace likeness::store {
namespace {

// One request for one file, with its redirects.
class Request {
 public:
  Request(const HubFile& file, Context& context) : file_(file), context_(context) {
    const std::string endpoint = HubEndpoint();
    Set(CURLOPT_URL,
        absl::StrCat(endpoint, "/", file.model_id, "/resolve/", file.commit, "/", file.name)
            .c_str());
    Set(CURLOPT_PROTOCOLS_STR, endpoint.starts_with("http://") ? "http,https" : "https");
    Set(CURLOPT_FOLLOWLOCATION, 1L);
    Set(CURLOPT_FAILONERROR, 1L);
    Set(CURLOPT_NOSIGNAL, 1L);
    Set(CURLOPT_USERAGENT, "likeness");
    Set(CURLOPT_CONNECTTIMEOUT, HubStallSeconds());
    Set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    Set(CURLOPT_LOW_SPEED_TIME, HubStallSeconds());
    // libcurl withholds the token from any other host, port or scheme that a redirect names.
    if (const std::string token = HubToken(); !token.empty()) {
      Set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      Set(CURLOPT_XOAUTH2_BEARER, token.c_str());
      has_token_ = true;
    }
    const std::string certificates = TrustedCertificates();
    if (!certificates.empty()) Set(CURLOPT_CAINFO, certificates.c_str());
    Set(CURLOPT_NOPROGRESS, 0L);
    Set(CURLOPT_XFERINFODATA, &context);
    Set(
        CURLOPT_XFERINFOFUNCTION, +[](void* job, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
          return static_cast<Context*>(job)->KeepGoing().ok() ? 0 : 1;
        });
  }

  // It ends with the response that describes a large file. The address that this names may be
  // signed for a GET alone, and what its server says tells nothing of the repository.
  absl::Status Head() {
    Set(CURLOPT_NOBODY, 1L);
    Set(CURLOPT_HEADERDATA, &described_);
    Set(
        CURLOPT_HEADERFUNCTION, +[](char* bytes, size_t, size_t count, void* target) -> size_t {
          bool& described = *static_cast<bool*>(target);
          const std::string_view line = absl::StripAsciiWhitespace({bytes, count});
          described |= absl::StartsWithIgnoreCase(line, "X-Linked-Size:");
          return described && line.empty() ? CURL_WRITEFUNC_ERROR : count;
        });
    return Perform();
  }

  absl::Status Get(int64_t offset, ByteSink sink) {
    struct Receiver {
      ByteSink sink;
      absl::Status status;
    } receiver{sink};
    Set(CURLOPT_RESUME_FROM_LARGE, static_cast<curl_off_t>(offset));
    Set(CURLOPT_BUFFERSIZE, 512L << 10);
    Set(CURLOPT_WRITEDATA, &receiver);
    Set(
        CURLOPT_WRITEFUNCTION, +[](char* bytes, size_t, size_t count, void* target) -> size_t {
          auto* to = static_cast<Receiver*>(target);
          to->status = to->sink({bytes, count});
          return to->status.ok() ? count : CURL_WRITEFUNC_ERROR;
        });
    const absl::Status status = Perform();
    return receiver.status.ok() ? status : receiver.status;
  }

  // From the first response that has it: the hub's own, ahead of the file server's.
  std::string FirstHeader(const char* name) const {
    long redirects = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_REDIRECT_COUNT, &redirects);
    for (int response = 0; response < redirects; ++response) {
      if (std::string value = Header(name, response); !value.empty()) return value;
    }
    return Header(name);
  }

  // By default, from the last response.
  std::string Header(const char* name, int response = -1) const {
    curl_header* header = nullptr;
    const CURLHcode code = curl_easy_header(curl_.get(), name, 0, CURLH_HEADER, response, &header);
    return code == CURLHE_OK ? header->value : "";
  }

  // Set if the request failed for want of this file.
  const std::optional<NoHubFile>& absence() const { return absence_; }

 private:
  template <typename Value>
  void Set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  absl::Status Perform() {
    const std::string model = Quoted(file_.model_id);
    if (HubIsOffline()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "The model ", model, " is not in the Hugging Face cache, and HF_HUB_OFFLINE forbids ",
          "downloads. Restart the server without it, or give the model's folder."));
    }
    CURLcode code = curl_easy_perform(curl_.get());
    // The hub refuses an expired token even for a public model, and those of `hf auth login`
    // expire.
    if (has_token_ && HttpStatus() == 401) {
      Set(CURLOPT_XOAUTH2_BEARER, static_cast<const char*>(nullptr));
      code = curl_easy_perform(curl_.get());
    }
    RETURN_IF_ERROR(context_.KeepGoing());
    if (code == CURLE_OK || described_) return absl::OkStatus();
    if (code == CURLE_HTTP_RETURNED_ERROR) return Refusal();
    return absl::UnavailableError(absl::StrCat(
        "Cannot download ", file_.name, " of ", model, ": ", curl_easy_strerror(code),
        ". Check the network and HF_ENDPOINT and try again, or give the model's folder."));
  }

  long HttpStatus() const {
    long http = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &http);
    return http;
  }

  absl::Status Refusal() {
    const long http = HttpStatus();
    const std::string model = Quoted(file_.model_id);
    const std::string reason = Header("X-Error-Code");
    if (reason == "GatedRepo") {
      return absl::FailedPreconditionError(absl::StrCat(
          "The model ", model, " is gated. Accept its terms on Hugging Face, then run `hf auth ",
          "login` as the server's user, or restart the server with your token in HF_TOKEN."));
    }
    // Once the hub has given the file's etag, a refusal is a fault on the way to its bytes.
    if (file_.etag.empty() && FirstHeader("X-Linked-ETag").empty()) {
      const bool certain = reason == "EntryNotFound";
      if (certain || (http == 404 && reason.empty())) absence_ = NoHubFile{certain};
      if (http == 401 || http == 403 || http == 404) return NoSuchModel(file_.model_id, http);
    }
    return absl::UnavailableError(absl::StrCat("The hub answered HTTP ", http, " for ", file_.name,
                                               " of ", model, ". Try again later."));
  }

  const HubFile& file_;
  Context& context_;
  bool has_token_ = false;
  bool described_ = false;
  std::optional<NoHubFile> absence_;
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace

bool IsHubHash(std::string_view text) {
  return (text.size() == 40 || text.size() == 64) &&
         std::ranges::all_of(text, absl::ascii_isxdigit);
}

absl::Status NoSuchModel(std::string_view model_id, long http) {
  return absl::NotFoundError(
      absl::StrCat("The hub has no model ", Quoted(model_id), " that this server may read (HTTP ",
                   http, "). Check the id. A private model needs a valid HF_TOKEN."));
}

absl::StatusOr<std::variant<HubFile, NoHubFile>> FindHubFile(const std::string& model_id,
                                                             std::string_view revision,
                                                             std::string_view name,
                                                             Context& context) {
  HubFile file{model_id, std::string(name), std::string(revision)};
  Request request(file, context);
  const absl::Status found = request.Head();
  if (request.absence()) return *request.absence();
  RETURN_IF_ERROR(found);
  const auto linked_or = [&](const char* linked, const char* own) {
    const std::string value = request.FirstHeader(linked);
    return value.empty() ? request.Header(own) : value;
  };
  if (!IsHubHash(file.commit)) file.commit = request.FirstHeader("X-Repo-Commit");
  file.etag = absl::StripPrefix(linked_or("X-Linked-ETag", "ETag"), "W/");
  std::erase(file.etag, '"');
  // The commit and the etag become paths in the cache.
  if (!IsHubHash(file.commit) || !IsHubHash(file.etag) ||
      !absl::SimpleAtoi(linked_or("X-Linked-Size", "Content-Length"), &file.size)) {
    return absl::UnavailableError(absl::StrCat(
        "The hub gave no valid commit, checksum and size for ", name, " of ", Quoted(model_id),
        ". Check that HF_ENDPOINT names a Hugging Face hub, and that no proxy stands in its way."));
  }
  return file;
}

absl::Status DownloadHubFile(const HubFile& file, ByteSink sink, Context& context) {
  context.BeginStage("Downloading " + file.model_id, file.size);
  const absl::Status wrong_size = absl::DataLossError(
      absl::StrCat("The download of ", file.name, " of ", Quoted(file.model_id), " is not the ",
                   file.size, " bytes that the hub announced. Try again."));
  int64_t received = 0;
  const auto take = [&](std::string_view bytes) {
    received += std::ssize(bytes);
    context.Advance(std::ssize(bytes));
    return received > file.size ? wrong_size : sink(bytes);
  };
  while (true) {  // For as long as each try gets further.
    const int64_t offset = received;
    const absl::Status status = Request(file, context).Get(offset, take);
    if (absl::IsUnavailable(status) && received > offset && received < file.size) continue;
    RETURN_IF_ERROR(status);
    return received == file.size ? absl::OkStatus() : wrong_size;
  }
}

}  // namespace likeness::store
