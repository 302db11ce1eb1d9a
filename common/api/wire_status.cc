#include "common/api/wire_status.h"

#include <utf8_validity.h>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "common/errors/status.h"
#include "google/protobuf/util/time_util.h"
#include "google/rpc/error_details.pb.h"

namespace likeness {
namespace {

using google::protobuf::util::TimeUtil;

// Clients limit trailers to 8 KiB. A message is in them once with its bytes beyond plain ASCII as
// %XX, and up to twice more in base64.
size_t BytesThatFitTrailers(std::string_view message) {
  constexpr double kRoom = 6600, kInDetails = 2 * 4.0 / 3;
  size_t bytes = 0;
  for (double used = 0; bytes < message.size(); ++bytes) {
    used += kInDetails + (absl::ascii_isprint(message[bytes]) && message[bytes] != '%' ? 1 : 3);
    if (used > kRoom) break;
  }
  return bytes;
}

}  // namespace

google::rpc::Status ToProto(const absl::Status& status) {
  google::rpc::Status proto;
  if (status.ok()) return proto;
  // A library's message may quote bytes from a damaged file.
  std::string message = utf8_range::IsStructurallyValid(status.message())
                            ? std::string(status.message())
                            : absl::CHexEscape(status.message());
  if (const size_t fitting = BytesThatFitTrailers(message); fitting < message.size()) {
    message.resize(utf8_range::SpanStructurallyValid({message.data(), fitting}));
    message += "...";
  }
  proto.set_code(status.raw_code());
  proto.set_message(message);
  google::rpc::ErrorInfo info;
  info.set_domain("likeness");
  info.set_reason(absl::StatusCodeToString(status.code()));
  proto.add_details()->PackFrom(info);
  if (const std::string field = FieldAtFault(status); !field.empty()) {
    google::rpc::BadRequest bad_request;
    auto* violation = bad_request.add_field_violations();
    violation->set_field(field);
    violation->set_description(message);
    proto.add_details()->PackFrom(bad_request);
  }
  if (const int64_t delay = RetryDelay(status).count(); delay > 0) {
    google::rpc::RetryInfo retry;
    *retry.mutable_retry_delay() = TimeUtil::MillisecondsToDuration(delay);
    proto.add_details()->PackFrom(retry);
  }
  return proto;
}

absl::Status FromProto(const google::rpc::Status& status) {
  const absl::Status plain(static_cast<absl::StatusCode>(status.code()), status.message());
  for (const auto& detail : status.details()) {
    if (google::rpc::BadRequest bad; detail.UnpackTo(&bad) && bad.field_violations_size() > 0) {
      return AtField(bad.field_violations(0).field(), plain);
    }
    if (google::rpc::RetryInfo retry; absl::IsUnavailable(plain) && detail.UnpackTo(&retry)) {
      const std::chrono::milliseconds delay(TimeUtil::DurationToMilliseconds(retry.retry_delay()));
      return TryLater(delay, status.message());
    }
  }
  return plain;
}

}  // namespace likeness
