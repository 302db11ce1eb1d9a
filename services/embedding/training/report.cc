#include "services/embedding/training/report.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "common/data/table.h"
#include "common/errors/phrases.h"
#include "common/ops/adam_constants.h"
#include "services/embedding/analyses/columns.h"

namespace likeness::embedding {
namespace {

v1::Output& AddTable(const char* name, const char* title, v1::Result& result) {
  v1::Output& output = *result.add_outputs();
  output.set_name(name);
  output.set_title(title);
  return output;
}

v1::Column& AddColumn(const char* name, const char* description, v1::Output& output) {
  return embedding::AddColumn(*output.mutable_data()->mutable_table(), name, description);
}

// A row for each epoch of each set, and a line of one of its two measures.
void AddCurves(const TrainingRun& run, const char* measure, const char* title, const char* axis,
               v1::Result& result) {
  v1::Output& output = AddTable(measure, title, result);
  v1::Column& set = AddColumn("set", "The images: training or validation.", output);
  v1::Column& epoch = AddColumn("epoch", "From 1.", output);
  v1::Column& loss = AddColumn("loss", "The mean cross-entropy, in nats.", output);
  v1::Column& accuracy = AddColumn("accuracy", "The share of images classified correctly.", output);
  v1::Column& images = AddColumn("n", "The number of images.", output);
  for (const bool validation : {false, true}) {
    for (int index = 0; index < std::ssize(run.epochs); ++index) {
      const Epoch& each = run.epochs[index];
      if (validation && !each.validation) continue;
      const Score& score = validation ? *each.validation : each.training;
      set.add_texts(validation ? "validation" : "training");
      epoch.add_numbers(index + 1);
      loss.add_numbers(score.loss);
      accuracy.add_numbers(score.accuracy);
      images.add_numbers(static_cast<double>(score.predictions.size()));
    }
  }
  v1::Lines& lines = *output.mutable_figure()->mutable_lines();
  lines.set_x_column("epoch");
  lines.set_x_title("Epoch");
  lines.set_y_column(measure);
  lines.set_y_title(axis);
  lines.set_series_column("set");
  lines.set_caption(
      "Training images are scored just before their own step, with any dropout; validation images "
      "after the epoch.");
}

void AddClasses(const Examples& examples, v1::Result& result) {
  v1::Output& output = AddTable("classes", "The classes", result);
  v1::Column& unit = AddColumn("unit", "Its unit in the head, from 0.", output);
  v1::Column& name = AddColumn("class", "Its name.", output);
  for (int label = 0; label < std::ssize(examples.classes); ++label) {
    unit.add_numbers(label);
    name.add_texts(examples.classes[label]);
  }
  const auto count = [&](const std::vector<int>& side, v1::Column& column) {
    column.mutable_numbers()->Resize(name.texts_size(), 0);
    for (const int image : side) ++column.mutable_numbers()->at(examples.labels[image]);
  };
  count(examples.training, AddColumn("training", "Its training images.", output));
  count(examples.validation, AddColumn("validation", "Its validation images.", output));
  output.mutable_figure()->mutable_listing()->set_details(true);
}

void AddPredictions(const Examples& examples, const Score& score, v1::Result& result) {
  v1::Output& output = AddTable("validation", "The validation images", result);
  v1::Column& stimulus = AddColumn("stimulus", "The image's id.", output);
  v1::Column& actual = AddColumn("class", "Its class.", output);
  v1::Column& predicted = AddColumn("predicted", "The final model's choice.", output);
  for (size_t i = 0; i < examples.validation.size(); ++i) {
    const int image = examples.validation[i];
    stimulus.add_texts(examples.ids[image]);
    actual.add_texts(examples.classes[examples.labels[image]]);
    predicted.add_texts(examples.classes[score.predictions[i]]);
  }
  output.mutable_figure()->mutable_listing()->set_details(true);
}

std::string Finding(const TrainingRun& run) {
  const Examples& examples = run.examples;
  const Epoch& last = run.epochs.back();
  if (!last.validation) {
    return absl::StrCat("In epoch ", run.epochs.size(), " the model classified ",
                        Percent(last.training.accuracy), " of its ", examples.training.size(),
                        " training images correctly.");
  }
  std::vector<int64_t> counts(examples.classes.size());
  for (const int image : examples.validation) ++counts[examples.labels[image]];
  const auto images = static_cast<double>(examples.validation.size());
  return absl::StrCat("After ", Counted(std::ssize(run.epochs), "epoch"), " the model classified ",
                      std::lround(last.validation->accuracy * images), " of ",
                      Counted(std::ssize(examples.validation), "validation image"), " correctly (",
                      Percent(last.validation->accuracy),
                      "; always naming the commonest class would give ",
                      Percent(static_cast<double>(std::ranges::max(counts)) / images), ").");
}

std::string Methods(const TrainingRun& run) {
  const Plan& plan = run.plan;
  const Recipe& recipe = run.recipe;
  const Examples& examples = run.examples;
  std::string text = absl::StrCat(
      "The network ", run.model,
      run.kept_head ? " kept its head for " : " was given a new linear head for ",
      examples.classes.size(), " classes. ",
      plan.head_only             ? "The head alone was"
      : run.first_layer == "all" ? "All layers were"
                                 : "The layers from " + run.first_layer + " on were",
      " trained (", plan.trained_count, " parameters) on ",
      Counted(std::ssize(examples.training), "image"), " for ",
      Counted(std::ssize(run.epochs), "epoch"), ", in shuffled batches of ", recipe.batch_size,
      " without augmentation, to lower the cross-entropy with Adam (learning rate ",
      FormatNumber(recipe.learning_rate), "; β ", kAdamBeta1, " and ", kAdamBeta2);
  if (recipe.weight_decay > 0) {
    absl::StrAppend(&text, "; decoupled weight decay ", FormatNumber(recipe.weight_decay));
  }
  absl::StrAppend(&text, "; seed ", recipe.seed, ").");
  if (plan.has_dropout) {
    absl::StrAppend(&text, " Dropout before the trained fully connected layers that have it was ",
                    FormatNumber(recipe.dropout), ".");
  }
  if (run.has_batch_norm) text += " Batch normalisation kept its running statistics.";
  if (!examples.validation.empty()) {
    absl::StrAppend(&text, " Validation was on ",
                    Counted(std::ssize(examples.validation), "other image"), ", ", examples.split,
                    "; the model is that of the last epoch.");
  }
  return text;
}

}  // namespace

void ReportTraining(const TrainingRun& run, v1::Result& result) {
  const Epoch& last = run.epochs.back();
  AddCurves(run, "accuracy", "Accuracy by epoch", "Accuracy", result);
  AddCurves(run, "loss", "Loss by epoch", "Cross-entropy", result);
  AddClasses(run.examples, result);
  if (last.validation) AddPredictions(run.examples, *last.validation, result);
  result.set_finding(Finding(run));
  result.set_methods(Methods(run));
  for (const std::string& note : run.examples.notes) result.add_notes(note);
  if (const double guessing = std::log(run.examples.classes.size());
      last.training.loss >= guessing) {
    result.add_notes(absl::StrFormat(
        "The last epoch's training loss, %.3g, is no lower than that of guessing, %.3g. Try more "
        "epochs, or another learning rate.",
        last.training.loss, guessing));
  }
}

}  // namespace likeness::embedding
