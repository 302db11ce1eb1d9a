#include <algorithm>

#include "common/data/table.h"
#include "common/errors/wording.h"
#include "services/statistics/analyses/analyses.h"
#include "services/statistics/analyses/choices.h"
#include "services/statistics/analyses/evaluation_result.h"
#include "services/statistics/analyses/table_builder.h"

namespace likeness::statistics {
namespace {

EvaluationOptions OptionsOf(const v1::EvaluateRequest& request, int stimuli) {
  const bool both = request.bootstrap() == v1::BOOTSTRAP_BOTH;
  return {.bootstrap = {.participants = both || request.bootstrap() == v1::BOOTSTRAP_PARTICIPANTS,
                        .stimuli = both || request.bootstrap() == v1::BOOTSTRAP_STIMULI,
                        .resamples = request.resamples(),
                        .seed = request.seed()},
          .permutations = {stimuli, request.permutations(), request.seed()},
          .alpha = request.alpha(),
          .two_tails = request.tails() == v1::TAILS_TWO,
          .fisher_z = request.fisher_z(),
          .correction = Chosen(kCorrections, request.correction()),
          .pair_correction =
              Chosen(kCorrections,
                     request.pair_correction() ? request.pair_correction() : request.correction())};
}

absl::Status CheckDesign(const v1::EvaluateRequest& request, const Measure& measure,
                         int64_t participants, int64_t models) {
  if (request.fisher_z() && !measure.is_correlation()) {
    return AtField("fisher_z", BadInput("Fisher's z is for correlations, which ", measure.name,
                                        " is not. Leave it out, or choose another measure."));
  }
  if (request.bootstrap() == v1::BOOTSTRAP_PARTICIPANTS && participants == 1) {
    return AtField("bootstrap", BadInput(Quoted(request.data().label()),
                                         " is one RDM, so there are no participants to resample. "
                                         "Bootstrap stimuli instead."));
  }
  RETURN_IF_ERROR(CheckRowCount(PairCount(models), "pairs of models"));
  return CheckRowCount(participants * models, "scores of participants");
}

// Such a model is scored on other pairs than its rivals and the ceiling are.
void NoteModelsWithGaps(const Evaluated& e, const RdmSet& rdms, v1::Result& result) {
  std::vector<std::string> names;
  for (size_t m = 0; m < e.models.size(); ++m) {
    if (!rdms[e.participants.size() + m].whole_sample) names.push_back(e.models[m].name);
  }
  if (names.empty()) return;
  result.add_notes(absl::StrCat("Pairs that participants have are missing from ", QuotedList(names),
                                ". Each model is scored on the pairs that it has, so differences "
                                "from other models and from the ceiling may be due to the pairs."));
}

absl::Status AddHeatMaps(const Evaluated& e, const RdmInputs& inputs, v1::Result& result,
                         Context& context) {
  std::vector<std::string> names = {e.participants.size() == 1 ? e.participants[0].name
                                                               : "participants' mean"};
  while (std::ranges::count(e.models, names[0], &NamedRdm::name) > 0) names[0] += " (data)";
  for (const ModelEvaluation& model : e.found.models) names.push_back(e.NameOf(model));
  const v1::Dimension dimensions[] = {MakeDimension("rdm", names.size(), names),
                                      MakePairDimension(e.stimuli, inputs.join().ids)};
  ArrayWriter<double> writer(dimensions, context);
  Buffer<double> pairs(PairCount(e.stimuli));
  RdmMean mean(pairs.size());
  for (const NamedRdm& participant : e.participants) {
    RETURN_IF_ERROR(inputs.Read(participant, pairs));
    mean.Add(pairs);
  }
  mean.Get(pairs);
  RETURN_IF_ERROR(writer.Append(pairs));
  for (const ModelEvaluation& model : e.found.models) {
    RETURN_IF_ERROR(inputs.Read(e.models[model.model], pairs));
    RETURN_IF_ERROR(writer.Append(pairs));
  }
  v1::Output& output = *result.add_outputs();
  output.set_name("rdms");
  output.set_title("The RDMs compared");
  output.mutable_figure()->mutable_heat_maps()->set_caption(
      absl::StrCat(e.participants.size() == 1 ? "The group RDM" : "The participants' mean RDM",
                   ", and each model's RDM, best first. Each is in its own unit."));
  ASSIGN_OR_RETURN(*output.mutable_data()->mutable_array(), writer.Finish());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::Result> Evaluate(const v1::EvaluateRequest& request, Context& context) {
  std::vector<const v1::Input*> given = {&request.data()};
  given.insert(given.end(), request.models().pointer_begin(), request.models().pointer_end());
  ASSIGN_OR_RETURN(RdmInputs inputs,
                   RdmInputs::Join(given, request.stimuli(), request.common_stimuli(), context));
  const std::vector<std::string> averaged = ToVector(request.average_over());
  ASSIGN_OR_RETURN(const std::vector<NamedRdm> participants, inputs.Participants(0, averaged));
  const std::vector<NamedRdm> models = inputs.EachRdm(1);
  const Measure& measure = Chosen(kMeasures, request.measure());
  const int people = participants.size(), stimuli = inputs.join().size();
  RETURN_IF_ERROR(CheckDesign(request, measure, people, models.size()));

  RdmSet rdms(measure, stimuli);
  RETURN_IF_ERROR(rdms.Load(
      people + models.size(), [&](int index) { return index < people; },
      [&](int index, std::span<double> pairs) {
        return inputs.Read(index < people ? participants[index] : models[index - people], pairs);
      },
      context));
  const EvaluationOptions options = OptionsOf(request, stimuli);
  ASSIGN_OR_RETURN(const Evaluation found,
                   EvaluateModels(rdms, people, models.size(), options, context));

  const Evaluated evaluated{measure, stimuli, participants, models, options, found};
  v1::Result result;
  result.set_finding(Finding(evaluated));
  result.set_methods(absl::StrCat(
      averaged.empty() ? "" : "The data were averaged over " + QuotedList(averaged) + ". ",
      Methods(evaluated)));
  for (const std::string& note : inputs.notes()) result.add_notes(note);
  for (const std::string& note : Notes(evaluated)) result.add_notes(note);
  NoteModelsWithGaps(evaluated, rdms, result);
  AddTables(evaluated, result);
  if (request.heat_maps()) RETURN_IF_ERROR(AddHeatMaps(evaluated, inputs, result, context));
  return result;
}

}  // namespace likeness::statistics
