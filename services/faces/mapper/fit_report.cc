#include "services/faces/mapper/fit_report.h"

#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "common/data/table.h"
#include "common/data/table_builder.h"
#include "common/errors/option.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"
#include "common/models/origin.h"
#include "services/faces/mapper/origins.h"

namespace likeness::faces {
namespace {

constexpr int64_t kFewFaces = 200;
constexpr int64_t kFewHeldOut = 20;
constexpr char kLikelihood[] = "The mean log density of a face's jittered latent, in nats.";

struct Check {
  int step;
  CheckedFaces faces;
  double likelihood;
};

void AddLikelihoods(const FinishedFit& fit, v1::Result& result) {
  const auto& steps = fit.checkpoint.mapper.record.checked_steps();
  const at::Tensor gains = fit.checkpoint.gains.sum(2, /*keepdim=*/false, at::kDouble);
  std::vector<Check> checks;
  for (const CheckedFaces faces : {kTrainingFaces, kHeldOutFaces}) {
    if (fit.whitened.checked[faces].size() == 0) continue;
    const double start = StartingLikelihood(fit.whitened, fit.checkpoint, faces);
    for (int check = 0; check < steps.size(); ++check) {
      checks.push_back({steps[check], faces, start + gains[check][faces].item<double>()});
    }
  }
  TableBuilder<Check> table(result, "likelihood", "Likelihood during training", checks);
  table.Numbers("step", "The steps taken. At 0, the mapper is the ridge regression.",
                [](const Check& check) { return check.step; });
  table.Texts("faces", "training or held-out.", [](const Check& check) {
    return check.faces == kTrainingFaces ? "training" : "held-out";
  });
  table.Numbers("log_likelihood", kLikelihood, [](const Check& check) { return check.likelihood; });
  v1::Lines& lines = *table.output().mutable_figure()->mutable_lines();
  lines.set_x_column("step");
  lines.set_y_column("log_likelihood");
  lines.set_series_column("faces");
  lines.set_x_title("Step");
  lines.set_y_title("Log-likelihood of a face (nats)");
  lines.set_continuous(steps.size() > 2);
  if (fit.assessment) lines.set_baseline(fit.assessment->unconditional.log_likelihood);
  const auto counted = [&](CheckedFaces faces, std::string_view noun) {
    return Counted(fit.whitened.checked[faces].size(), noun);
  };
  lines.set_caption(absl::StrCat(
      "The mean over ", counted(kTrainingFaces, "training face"),
      fit.assessment ? absl::StrCat(" and over ", counted(kHeldOutFaces, "held-out face"),
                                    ". The level line is the held-out likelihood without features.")
                     : "."));
}

void AddHeldOut(const Assessment& assessment, int64_t faces, v1::Result& result) {
  using Row = std::pair<const char*, Prediction>;
  const Row rows[] = {{"mapper", assessment.mapper},
                      {"ridge regression alone", assessment.ridge},
                      {"mapper, given another face's features", assessment.mismatched},
                      {"no features", assessment.unconditional}};
  TableBuilder<Row> table(result, "held_out", "Held-out latents", rows);
  table.Texts("predictor", "What predicts the latents.", [](const Row& row) { return row.first; });
  table.Numbers("log_likelihood", kLikelihood,
                [](const Row& row) { return row.second.log_likelihood; });
  table.Numbers("gain", "That less the log-likelihood with no features.",
                [](const Row& row) { return row.second.gain; });
  table.Numbers("gain_sem", "The gain's standard error, over identities or else faces.",
                [](const Row& row) { return row.second.gain_error; });
  table.Numbers("variance_explained",
                "1 less the squared error at temperature 0 over that of the training faces' mean.",
                [](const Row& row) { return row.second.variance_explained; });
  table.Numbers("n", "The held-out faces.", [&](const Row&) { return faces; });
  table.listing().set_caption(
      "With no features, a latent is Gaussian about the training faces' mean. The held-out faces "
      "also chose among the mapper's weights, if it kept the best, which flatters it a little.");
}

std::string Finding(const FinishedFit& fit) {
  if (!fit.assessment) return "";
  const Assessment& found = *fit.assessment;
  const std::string figures = absl::StrFormat(
      "on %s, the mapper explains %s of their variance, and its log-likelihood is %.1f nats a face "
      "%s that without features (permutation test of the pairing, %s).",
      Counted(fit.pairs.held_out(), "held-out face"), Percent(found.mapper.variance_explained),
      std::abs(found.mapper.gain), found.mapper.gain < 0 ? "below" : "above", PValue(found.p));
  if (found.informative()) return "The features predict the latents: " + figures;
  return (found.groups < kLeastTestedGroups
              ? "Too little was held out to tell whether the features predict the latents: "
              : "The features tell nothing detectable about the latents: ") +
         figures;
}

std::string Methods(const FinishedFit& fit) {
  const v1::MapperRecord& record = fit.checkpoint.mapper.record;
  const v1::FitMapperRequest& options = record.options();
  const std::string held_out = absl::StrCat(
      Counted(fit.pairs.held_out(), "face"),
      options.identity_column().empty() ? ""
                                        : " of " + Counted(record.held_out_identities_size(),
                                                           "other identity", "other identities"));
  return Sentences(
      {absl::StrCat(
           record.rows() > 0 ? absl::StrCat("Each of the ", record.rows(), " rows of the latents")
                             : "The latents",
           IsKnown(record.generator()) ? " of " + Quoted(record.generator().model()) : "",
           record.rows() > 0 ? " was" : " were", " modelled, given the standardised features of ",
           NameOrigin(record.features()), ", by a ridge regression on ",
           Counted(record.ridge_components(), "principal component"),
           " and a conditional RealNVP flow (Dinh et al., 2017) on ", options.directions(),
           " of the residual's ", record.latent_units(), " principal directions, with ",
           options.couplings(), " affine couplings whose networks had two hidden layers of ",
           Counted(options.hidden_units(), "ReLU unit"), " and saw ",
           options.components() > 0 ? Counted(options.components(), "component") : "all features"),
       absl::StrCat("Training by maximum likelihood on ", Counted(fit.pairs.training, "face"),
                    ", with jitter of ", FormatNumber(options.jitter()),
                    " times the latents' deviation, took ", Counted(record.step(), "step"),
                    " of Adam (batch size ", options.batch_size(), ", learning rate ",
                    FormatNumber(options.learning_rate()),
                    record.step() > options.decay_step()
                        ? absl::StrCat(" and a tenth of that after step ", options.decay_step())
                        : "",
                    options.weight_decay() > 0
                        ? ", decoupled weight decay " + FormatNumber(options.weight_decay())
                        : "",
                    "; seed ", options.seed(), ")"),
       !fit.assessment ? ""
       : KeepsLast(options)
           ? absl::StrCat("The last weights were kept, and tested on ", held_out)
           : absl::StrCat("Each flow kept the weights with the best likelihood on ", held_out,
                          ", which were held out"),
       !fit.assessment
           ? ""
           : "The held-out latents' cosines with those that the ridge regression and the flows "
             "predict, at a step fixed in advance, were tested by permuting their pairing"});
}

std::vector<std::string> Notes(const FinishedFit& fit) {
  const v1::MapperRecord& record = fit.checkpoint.mapper.record;
  const v1::FitMapperRequest& options = record.options();
  std::vector<std::string> notes = fit.pairs.notes;
  const auto note = [&](bool holds, const auto&... pieces) {
    if (holds) notes.push_back(absl::StrCat(pieces...));
  };
  const bool chooses = !KeepsLast(options);
  note(!record.finished(), "Training is at step ", record.step(), " of ", options.steps(),
       ". To go on, give the checkpoint as ", Option("resume"), ".");
  note(record.finished() && record.step() < options.steps(), "Training ended at step ",
       record.step(), " of ", options.steps(),
       ", since the held-out likelihood had stopped rising.");
  note(
      chooses && record.checked_steps_size() > 1 &&
          BestChecks(fit.checkpoint).max().item<int64_t>() == 0,
      "No step of training raised the held-out likelihood, so the mapper is the ridge regression.");
  note(!fit.assessment, "No face was held out, so nothing shows whether the mapper works.");
  if (fit.assessment) {
    const Assessment& found = *fit.assessment;
    note(!found.informative() && found.groups >= kLeastTestedGroups,
         "Faces from this mapper need not resemble their originals. Check that the features and "
         "the latents with one id are of one face.");
    note(found.informative() && found.mapper.variance_explained <= 0,
         "This mapper's latents are no nearer to the held-out ones than the mean face is. Train on "
         "more faces.");
    note(!found.informative() && found.groups < kFewHeldOut, "Only ", found.groups,
         options.identity_column().empty() ? " faces" : " identities",
         " were held out, so the test of the features has little power",
         found.groups < kLeastTestedGroups
             ? absl::StrCat(". It needs ", kLeastTestedGroups, ": give more, or a larger ",
                            Option("held_out_share"), ".")
             : ".");
    note(
        !chooses && found.mapper.log_likelihood < found.ridge.log_likelihood,
        "The last weights predict the held-out latents worse than the ridge regression does. Leave "
        "out ",
        Option("keep_last"), ", or train on more faces.");
  }
  note(fit.pairs.training < kFewFaces, "The mapper has seen only ",
       Counted(fit.pairs.training, "face"), ". A good one needs hundreds or thousands.");
  note(record.features().model().empty(),
       "The features do not record which network they came from, so the mapper can refuse only "
       "those of another width. Name it with ",
       Option("features_model"), " and ", Option("features_layer"), ".");
  note(!IsKnown(record.generator()),
       "The latents do not record their generator, so the mapper cannot refuse another. Name it "
       "with ",
       Option("generator"), ".");
  return notes;
}

}  // namespace

void ReportFit(const FinishedFit& fit, v1::Result& result) {
  AddLikelihoods(fit, result);
  if (fit.assessment) AddHeldOut(*fit.assessment, fit.pairs.held_out(), result);
  result.set_finding(Finding(fit));
  result.set_methods(Methods(fit));
  for (const std::string& note : Notes(fit)) result.add_notes(note);
}

}  // namespace likeness::faces
