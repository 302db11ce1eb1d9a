#include "services/embedding/serving/stand_ins.h"

#include <mutex>
#include <unordered_set>

#include "absl/strings/match.h"
#include "common/data/array.h"
#include "common/errors/phrases.h"
#include "common/models/awaited_weights.h"
#include "common/telemetry/stopwatch.h"
#include "services/embedding/stimuli/images.h"

namespace likeness::embedding {
namespace {

constexpr double kMostDecodingSeconds = 5;

// The images that this process has seen to decode, since a study shows them to several networks.
class SoundImages {
 public:
  bool Has(const std::string& content) {
    const std::lock_guard lock(mutex_);
    return hashes_.contains(std::hash<std::string>()(content));
  }
  void Add(const std::string& content) {
    const std::lock_guard lock(mutex_);
    if (hashes_.size() == kMost) hashes_.clear();
    hashes_.insert(std::hash<std::string>()(content));
  }

 private:
  static constexpr size_t kMost = 500'000;
  std::mutex mutex_;
  std::unordered_set<size_t> hashes_;
};

absl::Status DecodeEach(StimulusImages& images, Rehearsal& rehearsal, Context& context) {
  static auto* const sound = new SoundImages;
  const Stopwatch watch;
  std::vector<absl::Status> faults(images.count());
  std::atomic<int64_t> passed_over = 0;
  context.BeginStage("Decoding images", images.count());
  RETURN_IF_ERROR(context.ParallelFor(images.count(), [&](int64_t index, int) {
    context.Advance();
    if (sound->Has(images.Content(index))) return absl::OkStatus();
    if (watch.Seconds() > kMostDecodingSeconds) {
      ++passed_over;
      return absl::OkStatus();
    }
    faults[index] = images.Decode(index, 0, [](const Image&) { return absl::OkStatus(); });
    if (faults[index].ok()) sound->Add(images.Content(index));
    return IsBadInput(faults[index]) ? absl::OkStatus() : faults[index];
  }));
  if (passed_over > 0) {
    rehearsal.Omit(absl::StrCat("There was no time to decode ", Counted(passed_over, "image"),
                                ". Another check goes on with them."));
  }
  std::erase(faults, absl::OkStatus());
  if (faults.size() < 2) return faults.empty() ? absl::OkStatus() : AtField("stimuli", faults[0]);
  std::string message = absl::StrCat(faults.size(), " images cannot be read.");
  for (const absl::Status& fault : faults) absl::StrAppend(&message, " ", fault.message());
  return AtField("stimuli", BadInput(message));
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Network>> LoadOutline(const v1::Model& model,
                                                           LoadOptions options,
                                                           Rehearsal& rehearsal, Context& context) {
  rehearsal.LiftTimeLimit();
  options.outline_only = options.must_fit = true;
  const bool unfetched = !options.untrained_seed && !HasWeights(model) && AwaitsWeights(model);
  if (unfetched) {
    options.untrained_seed = 0;
    rehearsal.Omit("The weights are not stored yet, and were not fetched or checked.");
  }
  absl::StatusOr<std::unique_ptr<Network>> network = LoadNetwork(model, options, context);
  // Some networks can be built only from their weights. What a model takes is known without them.
  const std::string_view fault = network.status().message();
  if (unfetched && IsBadInput(network.status()) && !absl::StartsWith(fault, "It takes ")) {
    return CannotTell("It cannot be checked without its weights: ", fault);
  }
  return network;
}

absl::StatusOr<std::vector<v1::Array>> StandInFeatures(const std::vector<Layer>& layers,
                                                       Stimuli& stimuli, std::string_view recipe,
                                                       Rehearsal& rehearsal, Context& context) {
  rehearsal.LiftTimeLimit();
  rehearsal.StandIn();
  if (auto* images = dynamic_cast<StimulusImages*>(&stimuli)) {
    RETURN_IF_ERROR(DecodeEach(*images, rehearsal, context));
  }
  std::vector<v1::Array> arrays;
  for (const Layer& layer : layers) {
    ASSIGN_OR_RETURN(
        arrays.emplace_back(),
        StandInArray({stimuli.StimulusDimension(), MakeDimension(kUnitDimension, layer.units)},
                     absl::StrCat(recipe, layer.name, stimuli.Content(0)), context));
  }
  return arrays;
}

}  // namespace likeness::embedding
