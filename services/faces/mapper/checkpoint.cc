#include "services/faces/mapper/checkpoint.h"

#include <algorithm>

#include "common/errors/option.h"
#include "common/errors/wording.h"
#include "common/models/mapper_record.h"
#include "google/protobuf/text_format.h"
#include "google/protobuf/util/message_differencer.h"
#include "services/faces/mapper/origins.h"
#include "services/faces/mapper/ridge.h"

namespace likeness::faces {
namespace {

constexpr int kUsualChecks = 30;
// With more, the flows learn a few thousand faces by heart before they learn anything else.
constexpr int kUsualMostDirections = 64;
constexpr int kMostChecks = 10'000;

TensorSlots SlotsOf(Checkpoint& checkpoint) {
  const v1::MapperRecord& record = checkpoint.mapper.record;
  const FlowShape shape = ShapeOf(record);
  TensorSlots slots = {
      {"penalties", {&checkpoint.penalties, {shape.flows, record.latent_units()}}},
      {"jitter", {&checkpoint.jitter, {1}}},
      {"gains", {&checkpoint.gains, {record.checked_steps_size(), 2, shape.flows}}}};
  AddFlowSlots("mean.", shape, checkpoint.state.mean, slots);
  AddFlowSlots("square.", shape, checkpoint.state.square, slots);
  if (KeepsLast(record.options())) return slots;
  AddFlowSlots("last.", shape, checkpoint.state.weights, slots);
  AddFlowSlots("unchosen.", shape, checkpoint.unchosen, slots);
  return slots;
}

// The request's own options, within the sizes that there are, and the `usual` ones for the rest.
v1::FitMapperRequest OptionsOf(v1::FitMapperRequest request, v1::FitMapperRequest usual,
                               const v1::MapperRecord& record) {
  for (const char* name :
       {"name", "request_id", "features", "latents", "common_stimuli", "resume", "until_step",
        "features_model", "features_layer", "generator", "timeout"}) {
    request.GetReflection()->ClearField(&request, request.GetDescriptor()->FindFieldByName(name));
  }
  usual.MergeFrom(request);
  usual.set_identity_column(request.identity_column());
  usual.set_keep_last(request.keep_last());
  usual.set_components(std::min(usual.components(), record.ridge_components()));
  usual.set_directions(std::clamp(usual.directions(), 2, record.latent_units()));
  return usual;
}

absl::Status CheckSchedule(const v1::FitMapperRequest& options) {
  if (options.steps() / options.check_every() <= kMostChecks) return absl::OkStatus();
  return AtField("check_every", BadInput("The likelihood can be measured at most ", kMostChecks,
                                         " times. Give a larger ", Option("check_every"), "."));
}

// Takes the jitter and the directions that the pairs call for.
absl::Status SettleOptions(const v1::FitMapperRequest& request, double jitter, int directions,
                           v1::MapperRecord& record) {
  v1::FitMapperRequest usual;
  usual.set_decay_step(request.steps() / 2);
  usual.set_check_every(std::max((request.steps() + kUsualChecks - 1) / kUsualChecks, 1));
  usual.set_jitter(jitter);
  usual.set_directions(std::min(directions, kUsualMostDirections));
  *record.mutable_options() = OptionsOf(request, usual, record);
  return CheckSchedule(record.options());
}

// Before the flows' shape is known, `record` has no options.
absl::Status RequireMemory(const Pairs& pairs, const v1::MapperRecord& record, Context& context) {
  const double faces = pairs.size(), width = record.feature_units(), units = record.latent_units();
  const double flows = pairs.latents.size(1), threads = std::min<double>(context.threads(), flows);
  const double components = std::min<double>({faces, width, kMostComponents});
  const double of_features = 2 * faces * width + 4 * components * (faces + width + 2 * components);
  const double of_latents =
      flows * units * (2 * faces + 8 * pairs.held_out() + units + components) +
      threads * units * (6 * faces + 10 * units + 4 * components);
  const double of_folds =
      pairs.identities.empty() ? 0 : context.threads() * components * (3 * faces + 10 * components);
  double bytes = 4 * (of_features + of_latents + of_folds);
  if (record.has_options()) {
    const FlowShape shape = ShapeOf(record);
    bytes += (KeepsLast(record.options()) ? 3 : 5) * shape.Bytes() +
             TrainingBytes(shape, RecipeOf(record.options()), context.threads());
  }
  return context.RequireMemory(bytes, "Fitting this mapper");
}

absl::StatusOr<Checkpoint> Begin(const v1::FitMapperRequest& request, const Pairs& pairs,
                                 v1::MapperRecord record, Context& context) {
  RETURN_IF_ERROR(RequireMemory(pairs, record, context));
  context.BeginStage("Finding the features' components", 0);
  const at::Tensor features = pairs.features.narrow(0, 0, pairs.training);
  ASSIGN_OR_RETURN(const FeatureSpace space,
                   FitFeatureSpace(features, request.components(), context));
  record.set_ridge_components(space.axes.size(1));
  ASSIGN_OR_RETURN(const Conditions conditions, ConditionsOf(space, features, 1, context));
  ASSIGN_OR_RETURN(
      const GaussianFit fit,
      FitGaussians(pairs.latents.narrow(0, 0, pairs.training), conditions.scores,
                   pairs.training_groups(),
                   request.has_jitter() ? std::optional(request.jitter()) : std::nullopt, context));
  RETURN_IF_ERROR(SettleOptions(request, fit.jitter_share, fit.wide_directions, record));
  RETURN_IF_ERROR(RequireMemory(pairs, record, context));

  const FlowShape shape = ShapeOf(record);
  Checkpoint checkpoint{.mapper = {record, space, fit.gaussians},
                        .penalties = fit.penalties,
                        .jitter = fit.jitter,
                        .gains = fit.jitter.new_empty({0, 2, shape.flows})};
  FlowState& state = checkpoint.state;
  ASSIGN_OR_RETURN(state.weights, InitialWeights(shape, request.seed(), context));
  for (const at::Tensor& matrix : state.weights) {
    RETURN_IF_ERROR(context.KeepGoing());
    state.mean.push_back(matrix.new_zeros(matrix.sizes()));
    state.square.push_back(matrix.new_zeros(matrix.sizes()));
    checkpoint.mapper.weights.push_back(KeepsLast(request) ? matrix : matrix.clone());
    if (!KeepsLast(request)) checkpoint.unchosen.push_back(matrix.clone());
  }
  return checkpoint;
}

// Gives the checkpoint's record the request's options, if it can go on with them.
absl::Status TakeOptions(const v1::FitMapperRequest& request, v1::MapperRecord& record) {
  const v1::FitMapperRequest options = OptionsOf(request, record.options(), record);
  for (int index = 0; index < options.GetDescriptor()->field_count(); ++index) {
    const google::protobuf::FieldDescriptor* field = options.GetDescriptor()->field(index);
    if (field->name() == "steps" || field->name() == "stale_checks" ||
        google::protobuf::util::MessageDifferencer().CompareWithFields(options, record.options(),
                                                                       {field}, {field})) {
      continue;
    }
    std::string earlier;
    google::protobuf::TextFormat::PrintFieldValueToString(record.options(), field, -1, &earlier);
    return BadInput("The checkpoint was trained with ", Option(field->name()), " at ", earlier,
                    ". Give the same, or begin again without ", Option("resume"), ".");
  }
  // An until_step of 0 takes no step, wherever the checkpoint is.
  if (record.step() > (request.until_step() > 0 ? std::min(request.until_step(), request.steps())
                                                : request.steps())) {
    return BadInput("The checkpoint is at step ", record.step(), " already. Give a later one for ",
                    Option(record.step() > request.steps() ? "steps" : "until_step"), ".");
  }
  *record.mutable_options() = options;
  return CheckSchedule(options);
}

absl::StatusOr<Checkpoint> Resume(const v1::FitMapperRequest& request, const Pairs& pairs,
                                  const v1::MapperRecord& of_pairs, Context& context) {
  const v1::Input& model = request.resume();
  ASSIGN_OR_RETURN(v1::MapperRecord record, ReadMapperRecord(model, context));
  if (std::ranges::count(model.value().model().files(), kTrainingStateFile, &v1::File::path) == 0 ||
      record.checked_steps().empty()) {
    return BadInput(Quoted(model.label()), " is a mapper without the state of its training. Give ",
                    "its checkpoint, which is stored as NAME.checkpoint.");
  }
  RETURN_IF_ERROR(TakeOptions(request, record));
  if (record.pairs_digest() != of_pairs.pairs_digest() || record.rows() != of_pairs.rows() ||
      record.feature_units() != of_pairs.feature_units() ||
      record.latent_units() != of_pairs.latent_units()) {
    return BadInput("The checkpoint was trained on other features or latents. Give the same, or ",
                    "begin again without ", Option("resume"), ".");
  }
  RETURN_IF_ERROR(CheckSameOrigins(record, of_pairs));
  RETURN_IF_ERROR(RequireMemory(pairs, record, context));
  context.BeginStage("Loading the checkpoint", 0);
  Checkpoint checkpoint;
  ASSIGN_OR_RETURN(checkpoint.mapper, LoadMapper(model, record, context));
  RETURN_IF_ERROR(ReadSlots(model, kTrainingStateFile, SlotsOf(checkpoint), context));
  if (!Ridge::ArePenalties(checkpoint.penalties) || checkpoint.jitter.item<float>() <= 0 ||
      std::ranges::any_of(checkpoint.state.square,
                          [](const at::Tensor& each) { return each.min().item<float>() < 0; })) {
    return BadInput("Model ", Quoted(model.label()), ": Its ", kTrainingStateFile,
                    " is not as Likeness wrote it. Export the checkpoint again.");
  }
  if (KeepsLast(record.options())) checkpoint.state.weights = checkpoint.mapper.weights;
  return checkpoint;
}

}  // namespace

Recipe RecipeOf(const v1::FitMapperRequest& options) {
  return {options.batch_size(), options.learning_rate(), options.decay_step(),
          options.weight_decay(), options.seed()};
}

absl::StatusOr<Checkpoint> OpenCheckpoint(const v1::FitMapperRequest& request, const Pairs& pairs,
                                          Context& context) {
  v1::MapperRecord record;
  RETURN_IF_ERROR(RecordPairs(request, pairs, record, context));
  if (!request.has_resume()) return Begin(request, pairs, record, context);
  absl::StatusOr<Checkpoint> checkpoint = Resume(request, pairs, record, context);
  RETURN_IF_ERROR(AtField("resume", checkpoint.status()));
  return checkpoint;
}

absl::StatusOr<v1::Model> OutlineMapper(const v1::FitMapperRequest& request, const Pairs& pairs,
                                        Context& context) {
  v1::MapperRecord record;
  RETURN_IF_ERROR(RecordPairs(request, pairs, record, context));
  record.set_ridge_components(1);
  RETURN_IF_ERROR(SettleOptions(request, /*jitter=*/1, /*directions=*/2, record));
  RETURN_IF_ERROR(RequireMemory(pairs, record, context));
  v1::Model model;
  model.set_source(kMapperArchitecture);
  model.set_architecture(kMapperArchitecture);
  ASSIGN_OR_RETURN(*model.add_files(), WriteMapperRecord(record, context));
  return model;
}

absl::StatusOr<v1::Model> StoreCheckpoint(Checkpoint checkpoint, v1::Model mapper,
                                          Context& context) {
  ASSIGN_OR_RETURN(*mapper.add_files(),
                   WriteSlots(kTrainingStateFile, SlotsOf(checkpoint), context));
  return mapper;
}

}  // namespace likeness::faces
