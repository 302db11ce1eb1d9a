#include "services/embedding/training/report.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "common/data/table.h"
#include "common/data/table_builder.h"
#include "common/errors/phrases.h"
#include "common/ops/adam_constants.h"

namespace likeness::embedding {
namespace {

// A row for each epoch of each set, and a line of one of its two measures.
void AddCurves(const TrainingRun& run, const char* measure, const char* title, const char* axis,
               v1::Result& result) {
  struct Row {
    const char* set;
    int epoch;
    const Score* score;
  };
  std::vector<Row> rows;
  for (int epoch = 1; const Epoch& each : run.epochs) {
    rows.push_back({"training", epoch++, &each.training});
  }
  for (int epoch = 1; const Epoch& each : run.epochs) {
    if (each.validation) rows.push_back({"validation", epoch, &*each.validation});
    ++epoch;
  }
  TableBuilder<Row> table(result, measure, title, rows);
  table.Texts("set", "The images: training or validation.", &Row::set);
  table.Numbers("epoch", "From 1.", &Row::epoch);
  table.Numbers("loss", "The mean cross-entropy, in nats.",
                [](const Row& row) { return row.score->loss; });
  table.Numbers("accuracy", "The share of images classified correctly.",
                [](const Row& row) { return row.score->accuracy; });
  table.Numbers("n", "The number of images.", [](const Row& row) { return row.score->images; });
  v1::Lines& lines = *table.output().mutable_figure()->mutable_lines();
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
  struct Row {
    int label, training = 0, validation = 0;
  };
  std::vector<Row> rows;
  for (int label = 0; label < std::ssize(examples.classes); ++label) rows.push_back({label});
  for (const int image : examples.training) ++rows[examples.labels[image]].training;
  for (const int image : examples.validation) ++rows[examples.labels[image]].validation;
  TableBuilder<Row> table(result, "classes", "The classes", rows);
  table.Numbers("unit", "Its unit in the head, from 0.", &Row::label);
  table.Texts("class", "Its name.", [&](const Row& row) { return examples.classes[row.label]; });
  table.Numbers("training", "Its training images.", &Row::training);
  table.Numbers("validation", "Its validation images.", &Row::validation);
  table.listing().set_details(true);
}

void AddPredictions(const Examples& examples, const Score& score, v1::Result& result) {
  struct Row {
    int image;
    int64_t predicted;
  };
  std::vector<Row> rows;
  for (size_t i = 0; i < examples.validation.size(); ++i) {
    rows.push_back({examples.validation[i], score.predictions[i]});
  }
  TableBuilder<Row> table(result, "validation", "The validation images", rows);
  table.Texts("stimulus", "The image's id.",
              [&](const Row& row) { return examples.ids[row.image]; });
  table.Texts("class", "Its class.",
              [&](const Row& row) { return examples.classes[examples.labels[row.image]]; });
  table.Texts("predicted", "The final model's choice.",
              [&](const Row& row) { return examples.classes[row.predicted]; });
  table.listing().set_details(true);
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
