#include "common/rpc/request_parser.h"

#include <grpcpp/impl/proto_utils.h>

#include "common/api/option_limits.h"
#include "google/protobuf/wire_format_lite.h"

namespace likeness {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

// An empty message or text takes two bytes on the wire, and some fifty in memory.
constexpr int64_t kMostParts = 10'000'000;

// Counts until there are too many. False if there are, or the message is malformed.
bool CountParts(CodedInputStream& input, const google::protobuf::Descriptor& type, int64_t& parts) {
  while (const uint32_t tag = input.ReadTag()) {
    const FieldDescriptor* field = type.FindFieldByNumber(WireFormatLite::GetTagFieldNumber(tag));
    const WireFormatLite::WireType form = WireFormatLite::GetTagWireType(tag);
    const bool delimited = form == WireFormatLite::WIRETYPE_LENGTH_DELIMITED;
    if ((delimited || field == nullptr) && ++parts > kMostParts) return false;
    if (form == WireFormatLite::WIRETYPE_START_GROUP) return false;  // The API has none.
    if (field == nullptr || field->message_type() == nullptr || !delimited) {
      if (!WireFormatLite::SkipField(&input, tag)) return false;
      continue;
    }
    int length;
    if (!input.ReadVarintSizeAsInt(&length)) return false;
    const auto [limit, depth_left] = input.IncrementRecursionDepthAndPushLimit(length);
    if (depth_left < 0 || !CountParts(input, *field->message_type(), parts) ||
        !input.DecrementRecursionDepthAndPopLimit(limit)) {
      return false;
    }
  }
  return true;
}

}  // namespace

absl::Status ParseRequest(grpc::ByteBuffer& bytes, Message& request) {
  int64_t parts = 0;
  bool sound = true;
  if (bytes.Length() > 2 * kMostParts) {
    grpc::ProtoBufferReader reader(&bytes);
    CodedInputStream input(&reader);
    sound = CountParts(input, *request.GetDescriptor(), parts);
  }
  if (parts > kMostParts) {
    return BadInput("The request has more than ", kMostParts,
                    " texts and messages in it. Upload its data as a file, and import that.");
  }
  if (!sound || !grpc::SerializationTraits<Message>::Deserialize(&bytes, &request).ok()) {
    return BadInput("The request is not a valid ", request.GetTypeName(), ".");
  }
  if (const auto& unknown = request.GetReflection()->GetUnknownFields(request); !unknown.empty()) {
    return BadInput("This server does not know field ", unknown.field(0).number(), " of ",
                    request.GetTypeName(), ". Use a client of the server's version.");
  }
  return CheckOptionLimits(request);
}

}  // namespace likeness
