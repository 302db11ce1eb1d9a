#include "services/embedding/training/fine_tune.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "common/data/table.h"
#include "common/errors/wording.h"
#include "common/jobs/timed_sharder.h"
#include "common/ops/ops.h"
#include "services/embedding/analyses/setup.h"
#include "services/embedding/serving/extract.h"
#include "services/embedding/serving/stand_ins.h"
#include "services/embedding/training/report.h"
#include "services/embedding/training/saved_training.h"
#include "services/embedding/training/trained_model.h"

namespace likeness::embedding {
namespace {

constexpr double kRateForHead = 1e-3;
constexpr double kRateForLayers = 1e-5;
constexpr int kMostKeptEpochs = 100;

// Images are prepared, and frozen layers computed, just as for embedding.
absl::StatusOr<v1::EmbedRequest> AsEmbedding(const v1::FineTuneRequest& request) {
  v1::EmbedRequest embed;
  ASSIGN_OR_RETURN(*embed.mutable_stimuli()->mutable_value()->mutable_stimulus_set(),
                   GatherImages(request));
  *embed.mutable_model() = request.model();
  embed.set_untrained(request.untrained());
  embed.set_seed(request.seed());
  embed.set_background(request.background());
  embed.set_align(request.align());
  *embed.mutable_detector() = request.detector();
  embed.set_face_size(request.face_size());
  embed.set_margin(request.margin());
  embed.set_several_faces(request.several_faces());
  embed.set_no_face(request.no_face());
  embed.set_min_face_size(request.min_face_size());
  *embed.mutable_thresholds() = request.thresholds();
  return embed;
}

absl::Status CheckKeptEpochs(const v1::FineTuneRequest& request) {
  if (request.keep_epochs_size() > kMostKeptEpochs) {
    return BadInput("At most ", kMostKeptEpochs, " epochs can be kept.");
  }
  for (const int epoch : request.keep_epochs()) {
    if (epoch >= 0 && epoch <= request.epochs()) continue;
    return BadInput("There is no epoch ", epoch, " to keep. Give any from 0 to ", request.epochs(),
                    ".");
  }
  return absl::OkStatus();
}

absl::Status CheckOwnHead(const Network::Outline& outline, const Examples& examples) {
  const auto head = std::ranges::find(outline.layers, outline.head_layer, &Layer::name);
  const int64_t units = head == outline.layers.end() ? 0 : head->units;
  if (units == std::ssize(examples.classes)) return absl::OkStatus();
  return BadInput("The model's own head has ", units, " classes, and the images have ",
                  examples.classes.size(), ". Leave out `keep_head` for a new one.");
}

absl::Status Diverged(int epoch, const Recipe& recipe) {
  return AtField("learning_rate",
                 BadInput("Training diverged in epoch ", epoch,
                          ": the loss or the weights are no longer finite. Give a learning rate "
                          "well below ",
                          FormatNumber(recipe.learning_rate), "."));
}

absl::StatusOr<Epoch> RunEpoch(int number, int last, const TrainingRun& run, Trainer& trainer,
                               Context& context) {
  context.BeginStage(absl::StrCat("Epoch ", number, " of ", last), std::ssize(run.examples.labels));
  Epoch epoch;
  ASSIGN_OR_RETURN(epoch.training, trainer.Train(number));
  const auto is_finite = [](const at::Tensor& weights) {
    return std::isfinite(weights.detach().sum().item<float>());
  };
  if (!std::isfinite(epoch.training.loss) || !std::ranges::all_of(run.plan.trained, is_finite)) {
    return Diverged(number, run.recipe);
  }
  if (run.examples.validation.empty()) return epoch;
  ASSIGN_OR_RETURN(epoch.validation, trainer.Validate());
  if (!std::isfinite(epoch.validation->loss)) return Diverged(number, run.recipe);
  return epoch;
}

bool HasBatchNorm(const Tensors& tensors) {
  return std::ranges::any_of(
      tensors, [](const auto& tensor) { return tensor.first.ends_with(".running_mean"); });
}

bool WasTrainedBefore(const v1::FineTuneRequest& request) {
  return !request.untrained() &&
         (request.keep_head() || request.model().value().model().source().starts_with(kFineTuned));
}

std::string OutputOfEpoch(int epoch) { return absl::StrCat("epoch", epoch); }

// A long training ends its task now and then, so that a crash costs only the epochs since.
absl::Status RunEpochs(const v1::FineTuneRequest& request, TrainingRun& run, Trainer& trainer,
                       absl::FunctionRef<absl::Status(v1::Output&)> store, v1::Result& result,
                       Context& context) {
  const auto keep = [&](int epoch) {
    if (std::ranges::count(request.keep_epochs(), epoch) == 0) return absl::OkStatus();
    v1::Output& kept = *result.add_outputs();
    kept.set_name(OutputOfEpoch(epoch));
    kept.set_title(absl::StrCat("The model after epoch ", epoch));
    return store(kept);
  };
  TimedSharder* const task = TimedSharder::Of(context);
  const v1::Shard* const saved = task != nullptr ? task->SavedState() : nullptr;
  RETURN_IF_ERROR(saved != nullptr ? RestoreTraining(saved->chunks(), trainer.adam(), run.epochs,
                                                     result, context)
                                   : keep(0));
  if (task != nullptr) task->BeginSteps();
  for (int epoch = static_cast<int>(run.epochs.size()) + 1; epoch <= request.epochs(); ++epoch) {
    ASSIGN_OR_RETURN(run.epochs.emplace_back(),
                     RunEpoch(epoch, request.epochs(), run, trainer, context));
    RETURN_IF_ERROR(keep(epoch));
    if (epoch < request.epochs() && task != nullptr &&
        task->ShouldSave(SavedBytes(trainer.adam()))) {
      ASSIGN_OR_RETURN(const Chunks state,
                       SaveTraining(trainer.adam(), run.epochs, result, context));
      return task->Save(state);
    }
  }
  return absl::OkStatus();
}

// The model that training starts from has the layers of those that it would give.
absl::StatusOr<v1::Result> StandInModels(const v1::FineTuneRequest& request, Stimuli& images,
                                         Rehearsal& rehearsal, Context& context) {
  RETURN_IF_ERROR(StandInFeatures({}, images, "", rehearsal, context).status());
  rehearsal.Omit("The layers to train, and the memory for that, were not checked.");
  v1::Output output;
  *output.mutable_data() = request.model().value();
  output.mutable_data()->mutable_model()->set_revision(kStandIn);
  v1::Result result;
  *result.add_outputs() = output;
  for (const int epoch : std::set(request.keep_epochs().begin(), request.keep_epochs().end())) {
    output.set_name(OutputOfEpoch(epoch));
    *result.add_outputs() = output;
  }
  return result;
}

}  // namespace

absl::StatusOr<v1::Result> FineTune(const v1::FineTuneRequest& request, ModelCache& models,
                                    Context& context) {
  KeepWorkOnThisThread();
  RETURN_IF_ERROR(AtField("keep_epochs", CheckKeptEpochs(request)));
  ASSIGN_OR_RETURN(const v1::EmbedRequest embed, AsEmbedding(request));
  ASSIGN_OR_RETURN(Setup setup, SetUpImages(embed, models, context));
  const Network::Outline outline = setup.network->outline();
  if (outline.head_tensor.empty()) {
    return AtField(
        "model", BadInput("The model ", Quoted(request.model().label()), " (", outline.architecture,
                          ") has no place for a classifier. Fine-tune an AlexNet, VGG, "
                          "ResNet, ViT, DINOv2 or CLIP."));
  }
  ASSIGN_OR_RETURN(const Examples examples, SplitExamples(request, *setup.stimuli));
  if (Rehearsal* rehearsal = Rehearsal::Of(context)) {
    return StandInModels(request, *setup.stimuli, *rehearsal, context);
  }
  if (request.keep_head()) RETURN_IF_ERROR(AtField("keep_head", CheckOwnHead(outline, examples)));

  LoadOptions options;
  if (request.untrained()) options.untrained_seed = request.seed();
  ASSIGN_OR_RETURN(const Blueprint blueprint,
                   ReadBlueprint(request.model().value().model(), options, context));
  if (request.keep_head()) {
    RETURN_IF_ERROR(
        AtField("keep_head", CheckSameClasses(request, blueprint, examples.classes, context)));
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Learner> learner,
                   Learner::Load(blueprint,
                                 {outline.head_tensor, std::ssize(examples.classes), request.seed(),
                                  !request.keep_head()},
                                 context));
  ASSIGN_OR_RETURN(const Plan plan, PlanTraining(request.train_from(), *learner));
  const double usual_rate = plan.head_only ? kRateForHead : kRateForLayers;
  const Recipe recipe{request.batch_size(),
                      request.has_learning_rate() ? request.learning_rate() : usual_rate,
                      request.weight_decay(), request.dropout(), request.seed()};
  RETURN_IF_ERROR(context.RequireMemory(Trainer::Bytes(plan, recipe, examples, context.threads()),
                                        "Training these layers at this batch size"));
  std::vector<v1::Array> given;
  if (!plan.given.empty()) {
    ASSIGN_OR_RETURN(given, ExtractFeatures(*setup.network, plan.given, *setup.stimuli, context));
  }
  setup.network.reset();  // It may now make way for other jobs' models.

  v1::Result result;
  result.add_outputs()->set_title("The fine-tuned model");
  const auto store = [&](v1::Output& output) -> absl::Status {
    context.BeginStage("Storing the model", 0);
    ASSIGN_OR_RETURN(
        *output.mutable_data()->mutable_model(),
        StoreTrainedModel(request, blueprint, learner->tensors(), examples.classes, context));
    return absl::OkStatus();
  };
  TrainingRun run{setup.model,
                  request.train_from(),
                  request.keep_head(),
                  examples,
                  plan,
                  recipe,
                  HasBatchNorm(learner->tensors())};
  Trainer trainer(*learner, plan, recipe, examples, *setup.stimuli, given, context);
  RETURN_IF_ERROR(RunEpochs(request, run, trainer, store, result, context));
  RETURN_IF_ERROR(store(*result.mutable_outputs(0)));

  ReportTraining(run, result);
  setup.report(result);
  if (!examples.validation.empty() && WasTrainedBefore(request)) {
    result.add_notes(
        "The model had been trained before. Any validation image that it saw then flatters the "
        "accuracy. A random share is the same only with the same images, share and seed.");
  }
  if (run.has_batch_norm && request.untrained()) {
    result.add_notes(
        "Batch normalisation keeps its statistics, which in an untrained network normalise "
        "nothing. Such a network learns less well than it would in PyTorch's training mode.");
  }
  if (outline.architecture == "CLIP") {
    result.add_notes("The model has CLIP's image tower alone, and no longer takes texts.");
  }
  return result;
}

}  // namespace likeness::embedding
