#include "common/api/wire_status.h"

#include "absl/strings/escaping.h"
#include "tests/support/assertions.h"

namespace likeness {
namespace {

// As gRPC's protocol over HTTP/2 encodes and counts them, without the smaller headers.
size_t TrailerBytes(const google::rpc::Status& status) {
  size_t bytes = absl::Base64Escape(status.SerializeAsString()).size();
  for (const unsigned char byte : status.message()) {
    bytes += byte < 0x20 || byte > 0x7E || byte == '%' ? 3 : 1;
  }
  return bytes;
}

TEST(WireStatus, LongMessageInAnyScriptFitsAClientsTrailers) {
  for (const std::string letter : {"a", "%", "\n", "א", "顔"}) {
    std::string message;
    for (int i = 0; i < 5000; ++i) message += letter;
    const google::rpc::Status sent = ToProto(AtField("name", BadInput(message)));
    EXPECT_LE(TrailerBytes(sent), 7000) << letter;
    EXPECT_GE(sent.message().size(), 1000) << letter;
    EXPECT_THAT(sent.message(), testing::EndsWith(letter + "..."));
  }
}

}  // namespace
}  // namespace likeness
