#include "services/embedding/analyses/captions.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "common/api/commands.h"
#include "common/data/array.h"
#include "common/data/natural_order.h"
#include "common/data/table.h"
#include "common/data/table_builder.h"
#include "common/data/text_columns.h"
#include "common/errors/wording.h"
#include "services/embedding/analyses/caption_table.h"
#include "services/embedding/analyses/embed.h"

namespace likeness::embedding {
namespace {

// Mean distances that differ by less are within the rounding of float32 features.
constexpr double kTie = 1e-6;

struct Medoid {
  int64_t index;
  double mean_distance;  // To the other captions.
  bool tied;             // With a caption that reads otherwise.
};

// Between unit vectors, one's summed cosine distance is n less its product with the sum of all.
absl::StatusOr<Medoid> FindMedoid(const std::vector<std::string>& captions,
                                  std::span<const float> features) {
  const int64_t count = std::ssize(captions), units = std::ssize(features) / count;
  if (count == 1) return Medoid{0, NAN, false};
  std::vector<double> lengths(count), sum(units), distances(count);
  for (int64_t i = 0; i < count; ++i) {
    const std::span<const float> row = features.subspan(i * units, units);
    for (const double value : row) lengths[i] += value * value;
    lengths[i] = std::sqrt(lengths[i]);
    if (lengths[i] == 0) {
      return BadInput("The features of ", Quoted(captions[i]),
                      " are all zero, and have no cosine distance. Choose another layer.");
    }
    for (int64_t unit = 0; unit < units; ++unit) sum[unit] += row[unit] / lengths[i];
  }
  for (int64_t i = 0; i < count; ++i) {
    const double product = std::inner_product(sum.begin(), sum.end(), &features[i * units], 0.0);
    distances[i] = std::max(count - product / lengths[i], 0.0) / (count - 1);
  }
  const double limit = std::ranges::min(distances) + kTie;
  const int64_t first =
      std::ranges::find_if(distances, [&](double each) { return each <= limit; }) -
      distances.begin();
  Medoid medoid = {first, distances[first], false};
  for (int64_t i = first; i < count; ++i) {
    medoid.tied |= distances[i] <= limit && captions[i] != captions[first];
  }
  return medoid;
}

std::string CaptionId(const CaptionTable::Stimulus& stimulus, size_t index) {
  return absl::StrCat(stimulus.id, ", caption ", index + 1);
}

absl::StatusOr<v1::Result> EmbedAll(const v1::ChooseCaptionsRequest& request,
                                    const CaptionTable& table, ModelCache& models,
                                    Context& context) {
  if (request.layer() == "all") return AtField("layer", BadInput("Give one layer."));
  v1::EmbedRequest embed;
  *embed.mutable_model() = request.model();
  if (!request.layer().empty()) embed.add_layers(request.layer());
  embed.set_text_column(kTextColumn);
  embed.set_prefix(request.prefix());
  embed.set_truncate(request.truncate());
  embed.set_untrained(request.untrained());
  embed.set_seed(request.seed());
  v1::StimulusSet& set = *embed.mutable_stimuli()->mutable_value()->mutable_stimulus_set();
  v1::Column& texts = *set.add_attributes();
  texts.set_name(kTextColumn);
  std::map<std::string, const std::string*, decltype(&NaturalLess)> by_id(NaturalLess);
  for (const CaptionTable::Stimulus& stimulus : table.stimuli) {
    for (size_t i = 0; i < stimulus.captions.size(); ++i) {
      by_id[CaptionId(stimulus, i)] = &stimulus.captions[i];
    }
  }
  for (const auto& [id, caption] : by_id) {
    set.add_ids(id);
    texts.add_texts(*caption);
  }
  RETURN_IF_ERROR(ApplyFieldRules(embed));
  return Embed(embed, models, context);
}

struct Choice {
  const CaptionTable::Stimulus* stimulus;
  Medoid medoid;
};

void AddChosen(std::span<const Choice> rows, v1::Result& result) {
  TableBuilder<Choice> table(result, "chosen", "Medoid captions", rows);
  table.Texts("stimulus", "", [](const Choice& row) { return row.stimulus->id; });
  table.Texts(kTextColumn, "Its medoid caption",
              [](const Choice& row) { return row.stimulus->captions[row.medoid.index]; });
  table.Numbers("number", "The medoid's place among its captions, from 1",
                [](const Choice& row) { return row.medoid.index + 1; });
  table.Numbers("n", "How many captions it has",
                [](const Choice& row) { return row.stimulus->captions.size(); });
  table.Numbers("mean_distance", "From the medoid to the other captions, if there are any",
                [](const Choice& row) { return row.medoid.mean_distance; });
  table.listing().set_details(true);
}

}  // namespace

absl::StatusOr<v1::Result> ChooseCaptions(const v1::ChooseCaptionsRequest& request,
                                          ModelCache& models, Context& context) {
  const absl::StatusOr<CaptionTable> table = ReadCaptionTable(request);
  RETURN_IF_ERROR(Within(request.captions().label(), table.status()));
  ASSIGN_OR_RETURN(const v1::Result embedded, EmbedAll(request, *table, models, context));
  const v1::Array& all = embedded.outputs(0).data().array();
  const ArrayReader reader(all, context.chunks());
  const int64_t units = all.dimensions(1).size();
  std::map<std::string_view, int64_t> rows;
  for (const std::string& id : all.dimensions(0).labels()) rows.emplace(id, rows.size());

  std::vector<Choice> chosen;
  std::vector<float> features, medoids;
  std::vector<std::string> ids, tied, lone;
  RETURN_IF_ERROR(context.RequireMemory(8.0 * table->stimuli.size() * units, "The result"));
  for (const CaptionTable::Stimulus& stimulus : table->stimuli) {
    const size_t count = stimulus.captions.size();
    RETURN_IF_ERROR(context.KeepGoing());
    RETURN_IF_ERROR(context.RequireMemory(4.0 * count * units, Quoted(stimulus.id)));
    features.resize(count * units);
    for (size_t i = 0; i < count; ++i) {
      RETURN_IF_ERROR(reader.Read(rows.at(CaptionId(stimulus, i)) * units,
                                  std::span(features).subspan(i * units, units)));
    }
    ASSIGN_OR_RETURN(const Medoid medoid, FindMedoid(stimulus.captions, features));
    std::copy_n(&features[medoid.index * units], units, std::back_inserter(medoids));
    ids.push_back(stimulus.id);
    chosen.push_back({&stimulus, medoid});
    if (medoid.tied) tied.push_back(stimulus.id);
    if (count == 1) lone.push_back(stimulus.id);
  }

  v1::Result result;
  v1::Output& main = *result.add_outputs();
  main.set_title("Features of the medoid captions");
  ASSIGN_OR_RETURN(*main.mutable_data()->mutable_array(),
                   WriteArray<float>(
                       {MakeDimension(kStimulusDimension, std::ssize(ids), ids), all.dimensions(1)},
                       medoids, context));
  AddChosen(chosen, result);
  result.set_methods(absl::StrCat(
      "Each stimulus was represented by its medoid caption: the one with the least summed cosine "
      "distance to its other captions, and of equals the first listed. ",
      embedded.methods()));
  result.mutable_notes()->Add(table->notes.begin(), table->notes.end());
  result.mutable_notes()->MergeFrom(embedded.notes());
  if (!tied.empty()) {
    result.add_notes(absl::StrCat("For ", QuotedList(tied), ", captions tied (as two always do), ",
                                  "and the first listed was chosen."));
  }
  if (!lone.empty())
    result.add_notes(absl::StrCat("There is only one caption for ", QuotedList(lone), "."));
  return result;
}

}  // namespace likeness::embedding
