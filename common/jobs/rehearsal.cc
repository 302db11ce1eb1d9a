#include "common/jobs/rehearsal.h"

#include <algorithm>
#include <random>
#include <utility>

#include "common/data/array.h"
#include "common/data/digest.h"

namespace likeness {
namespace {

// The elements repeat after a prime number of them, so that no row is like another.
constexpr int64_t kPeriod = 1'048'573;
constexpr int64_t kMostChunks = 50'000;

}  // namespace

std::string_view MarkOf(Rehearsing kind) {
  return kind == Rehearsing::kNo       ? ""
         : kind == Rehearsing::kOnData ? "rehearsal/"
                                       : "rehearsal-on-stand-ins/";
}

Rehearsing RehearsingOf(const Message& request) {
  if (request.GetDescriptor()->FindFieldByName("request_id") == nullptr) return Rehearsing::kNo;
  const std::string id = CommonField(request, "request_id");
  for (const Rehearsing kind : {Rehearsing::kOnData, Rehearsing::kOnStandIns}) {
    if (id.starts_with(MarkOf(kind))) return kind;
  }
  return Rehearsing::kNo;
}

void MarkRequest(Rehearsing kind, Message& request) {
  request.GetReflection()->SetString(
      &request, request.GetDescriptor()->FindFieldByName("request_id"), std::string(MarkOf(kind)));
}

void Rehearsal::Omit(std::string sentence) {
  if (std::ranges::count(omissions_, sentence) == 0) omissions_.push_back(std::move(sentence));
}

absl::Status Rehearsal::Run(const ShardedLoop& loop, Context& context) {
  if (loops_ != nullptr) return loops_->Run(loop, context);
  met_loop_ = true;
  return CannotTell("The rehearsal ends at its first long loop.");
}

absl::StatusOr<v1::Array> StandInArray(std::vector<v1::Dimension> dimensions,
                                       std::string_view subject, Context& context) {
  v1::Array array;
  array.set_element_type(v1::ELEMENT_TYPE_FLOAT32);
  for (v1::Dimension& dimension : dimensions) *array.add_dimensions() = std::move(dimension);
  const int64_t count = ElementCount(array);
  if (count / kPeriod > kMostChunks) return CannotTell("Its result is too large to stand in for.");

  const std::string digest = DigestOf(subject);
  std::seed_seq seed(digest.begin(), digest.end());
  std::mt19937 random(seed);
  std::vector<float> period(std::min(count, kPeriod));
  for (float& element : period) element = static_cast<float>((random() >> 8) + 1) * 0x1p-24f;
  const auto add = [&](int64_t elements, int64_t times) -> absl::Status {
    if (elements == 0 || times == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(const v1::Chunk chunk,
                     context.chunks().Put(BytesOf<float>(std::span(period).first(elements))));
    for (int64_t i = 0; i < times; ++i) *array.add_chunks() = chunk;
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(add(kPeriod, count / kPeriod));
  RETURN_IF_ERROR(add(count % kPeriod, 1));
  return array;
}

}  // namespace likeness
