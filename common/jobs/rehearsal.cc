#include "common/jobs/rehearsal.h"

#include <algorithm>
#include <random>
#include <utility>

#include "common/data/array.h"
#include "common/data/digest.h"

namespace likeness {
namespace {

// The elements repeat after a prime number of them, so that no row is like another.
constexpr int64_t kShortPeriod = 65'521, kLongPeriod = 1'048'573;
constexpr int64_t kFewChunks = 500, kMostChunks = 50'000;

// The mark is no part of the API, so it has a number that protoc allows no field.
constexpr int kMarkField = 19'999;

constexpr std::pair<Rehearsing, std::string_view> kMarks[] = {
    {Rehearsing::kBriefly, "rehearsal/brief/"},
    {Rehearsing::kFully, "rehearsal/full/"},
    {Rehearsing::kOnStandIns, "rehearsal/on-stand-ins/"}};

}  // namespace

std::string_view MarkOf(Rehearsing kind) {
  for (const auto& [each, mark] : kMarks) {
    if (each == kind) return mark;
  }
  return "";
}

Rehearsing RehearsingOf(const Message& request) {
  if (request.GetDescriptor()->FindFieldByName("request_id") == nullptr) return Rehearsing::kNo;
  const std::string id = CommonField(request, "request_id");
  for (const auto& [kind, mark] : kMarks) {
    if (id.starts_with(mark)) return kind;
  }
  return Rehearsing::kNo;
}

void MarkRequest(Rehearsing kind, Message& request) {
  request.GetReflection()->SetString(
      &request, request.GetDescriptor()->FindFieldByName("request_id"), std::string(MarkOf(kind)));
}

void MarkAsStandIn(v1::Data& data) {
  if (!IsStandIn(data)) data.mutable_unknown_fields()->AddVarint(kMarkField, 1);
}

bool IsStandIn(const v1::Data& data) {
  for (int i = 0; i < data.unknown_fields().field_count(); ++i) {
    if (data.unknown_fields().field(i).number() == kMarkField) return true;
  }
  return false;
}

absl::Status RefuseStandIn(const v1::Data& data) {
  if (!IsStandIn(data)) return absl::OkStatus();
  return BadInput(
      "This is a stand-in from the check of a study, and its numbers mean nothing. Run the study "
      "to get the real result.");
}

void Rehearsal::Omit(std::string sentence) {
  if (std::ranges::count(omissions_, sentence) == 0) omissions_.push_back(std::move(sentence));
}

absl::Status Rehearsal::Run(const ShardedLoop& loop, Context& context) {
  if (loops_ != nullptr) return loops_->Run(loop, context);
  met_loop_ = true;
  return StopBeforeComputing();
}

absl::StatusOr<v1::Array> StandInArray(std::vector<v1::Dimension> dimensions,
                                       std::string_view subject, Context& context) {
  if (Rehearsal::Of(context)->brief()) return StopBeforeComputing();
  v1::Array array;
  array.set_element_type(v1::ELEMENT_TYPE_FLOAT32);
  for (v1::Dimension& dimension : dimensions) *array.add_dimensions() = std::move(dimension);
  const int64_t count = ElementCount(array);
  const int64_t length = count / kShortPeriod > kFewChunks ? kLongPeriod : kShortPeriod;
  if (count / length > kMostChunks) return CannotTell("Its result is too large to stand in for.");

  const std::string digest = DigestOf(subject);
  std::seed_seq seed(digest.begin(), digest.end());
  std::mt19937 random(seed);
  std::vector<float> period(std::min(count, length));
  for (float& element : period) element = static_cast<float>((random() >> 8) + 1) * 0x1p-24f;
  const auto add = [&](int64_t elements, int64_t times) -> absl::Status {
    if (elements == 0 || times == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(const v1::Chunk chunk,
                     context.chunks().Put(BytesOf<float>(std::span(period).first(elements))));
    for (int64_t i = 0; i < times; ++i) *array.add_chunks() = chunk;
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(add(length, count / length));
  RETURN_IF_ERROR(add(count % length, 1));
  return array;
}

}  // namespace likeness
