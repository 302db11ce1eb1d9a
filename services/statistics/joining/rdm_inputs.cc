#include "services/statistics/joining/rdm_inputs.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "common/data/kinds.h"
#include "common/data/natural_order.h"
#include "common/data/square_rdm.h"
#include "common/data/table.h"
#include "common/errors/wording.h"
#include "common/numerics/vectors.h"
#include "services/statistics/comparison/rdm.h"

namespace likeness::statistics {
namespace {

constexpr int64_t kMostRdms = 100'000;

absl::StatusOr<StimulusAxis> AxisOf(const v1::Input& input) {
  const v1::Array& array = input.value().array();
  const int rank = array.dimensions_size();
  const v1::Dimension& last = array.dimensions(rank - 1);
  if (HoldsRdms(array)) {
    return StimulusAxis{input.label(), StimuliForPairs(last.size()), ToVector(last.labels()),
                        &last};
  }
  if (rank < 2 || array.dimensions(rank - 2).size() != last.size() ||
      last.name() == kUnitDimension) {
    return BadInput(Quoted(input.label()), " is ", Summarise(input.value()),
                    ", but RDMs are [..., pair] or square. To get an RDM from features, use the "
                    "rdm command.");
  }
  const auto &rows = array.dimensions(rank - 2).labels(), &columns = last.labels();
  if (!rows.empty() && !columns.empty() && !std::ranges::equal(rows, columns)) {
    return BadInput("The rows and the columns of ", Quoted(input.label()),
                    " have different labels. Give both the same ids, in the same order.");
  }
  return StimulusAxis{input.label(), last.size(), ToVector(rows.empty() ? columns : rows)};
}

}  // namespace

void RdmMean::Add(std::span<const double> rdm) {
  for (size_t pair = 0; pair < rdm.size(); ++pair) {
    if (std::isnan(rdm[pair])) continue;
    sums_[pair] += rdm[pair];
    ++counts_[pair];
  }
}

void RdmMean::Get(std::span<double> mean) const {
  for (size_t pair = 0; pair < mean.size(); ++pair) {
    mean[pair] = counts_[pair] > 0 ? sums_[pair] / counts_[pair] : kUndefined;
  }
}

void SelectPairs(std::span<const double> pairs, int64_t stimuli, std::span<const int> places,
                 std::span<double> out) {
  double* next = out.data();
  for (size_t a = 0; a < places.size(); ++a) {
    for (size_t b = a + 1; b < places.size(); ++b) {
      const auto [low, high] = std::minmax(places[a], places[b]);
      *next++ = pairs[PairIndex(low, high, stimuli)];
    }
  }
}

absl::StatusOr<RdmInputs> RdmInputs::Join(std::span<const v1::Input* const> inputs,
                                          const v1::Input& stimuli, bool common_only,
                                          Context& context, bool compared) {
  RdmInputs joined;
  std::vector<StimulusAxis> axes;
  int64_t rdms = 0;
  for (const v1::Input* input : inputs) {
    ASSIGN_OR_RETURN(const StimulusAxis axis, AxisOf(*input));
    if (axis.size > kMostStimuli) {
      return BadInput(Quoted(input->label()), " has ", axis.size, " stimuli. At most ",
                      kMostStimuli, " can be compared.");
    }
    // The square, its pairs and their copy in the joined order.
    RETURN_IF_ERROR(context.RequireMemory(4.0 * PairCount(axis.size) * sizeof(double),
                                          "Reading " + Quoted(input->label())));
    const v1::Array& array = input->value().array();
    joined.sources_.push_back(
        {*input, axis, {array, HoldsRdms(array) ? 1 : 2}, {array, context.chunks()}});
    axes.push_back(axis);
    rdms += joined.sources_.back().leading.count();
    if (rdms > kMostRdms) {
      return BadInput("A request may hold at most ", kMostRdms, " RDMs. With ",
                      Quoted(input->label()), " there are ", rdms, ".");
    }
  }
  ASSIGN_OR_RETURN(joined.join_, JoinStimuli(std::move(axes), stimuli, common_only));
  if (compared && joined.join_.size() < 3) {
    return BadInput("Comparing RDMs needs at least 3 stimuli, and there are 2 in ",
                    Quoted(joined.sources_.front().axis.input), ".");
  }
  return joined;
}

std::vector<NamedRdm> RdmInputs::EachRdm(int first_input,
                                         std::span<const std::string> average_over) {
  std::vector<NamedRdm> rdms;
  std::map<std::string, int> uses;
  for (int input = first_input; input < std::ssize(sources_); ++input) {
    const Source& source = sources_[input];
    std::map<std::string, size_t> means;
    for (int64_t index = 0; index < source.leading.count(); ++index) {
      std::string name = source.leading.LabelOf(index, average_over);
      if (const auto [mean, is_new] = means.try_emplace(name, rdms.size());
          !is_new && !average_over.empty()) {
        rdms[mean->second].indices.push_back(index);
        continue;
      }
      // A bare number would say nothing.
      if (name.find_first_not_of("0123456789/") == name.npos) {
        name = absl::StrCat(source.axis.input, name.empty() ? "" : "/", name);
      }
      ++uses[name];
      rdms.push_back({name, input, {index}});
    }
  }
  std::set<std::string> taken;
  for (const auto& [name, count] : uses) {
    if (count == 1) taken.insert(name);
  }
  std::map<std::string, int> copies;
  std::vector<std::string> renamed;
  for (NamedRdm& rdm : rdms) {
    if (uses[rdm.name] == 1) continue;
    const std::string& input = sources_[rdm.input].axis.input;
    const std::string stem =
        (rdm.name + "/").starts_with(input + "/") ? rdm.name : input + "/" + rdm.name;
    for (rdm.name = stem; !taken.insert(rdm.name).second;) {
      rdm.name = absl::StrCat(stem, " (", ++copies[stem] + 1, ")");
    }
    renamed.push_back(rdm.name);
  }
  if (!renamed.empty()) {
    join_.notes.push_back(absl::StrCat("Some RDMs had the same name. In the order given, they are ",
                                       QuotedList(renamed), "."));
  }
  return rdms;
}

absl::StatusOr<std::vector<NamedRdm>> RdmInputs::EachMean(
    std::span<const std::string> average_over) {
  std::set<std::string> distinct;
  for (const Source& source : sources_) {
    const v1::Array& array = source.input.value().array();
    for (int d = 0; d < array.dimensions_size() - (HoldsRdms(array) ? 1 : 2); ++d) {
      distinct.insert(array.dimensions(d).name());
    }
  }
  const std::vector<std::string> names(distinct.begin(), distinct.end());
  for (const std::string& name : average_over) {
    if (distinct.contains(name)) continue;
    return AtField(
        "average_over",
        BadInput("No input has a leading dimension ", Quoted(name), ". They have ",
                 names.empty() ? "none" : QuotedList(names), ".", DidYouMean(name, names)));
  }
  std::vector<NamedRdm> rdms = EachRdm(0, average_over);
  // So that no bit of a mean depends on the order of its RDMs.
  for (NamedRdm& rdm : rdms) {
    std::ranges::sort(rdm.indices, NaturalLess,
                      [&](int64_t index) { return sources_[rdm.input].leading.LabelOf(index); });
  }
  return rdms;
}

absl::StatusOr<std::vector<NamedRdm>> RdmInputs::Participants(
    int input, std::span<const std::string> average_over) {
  const Source& source = sources_[input];
  const std::string label = Quoted(source.axis.input);
  std::vector<std::string> kept = source.leading.names();
  const auto& dimensions = source.input.value().array().dimensions();
  const auto leading_end = dimensions.end() - (HoldsRdms(source.input.value().array()) ? 1 : 2);
  for (const std::string& name : average_over) {
    if (std::ranges::find(dimensions.begin(), leading_end, name, &v1::Dimension::name) ==
        leading_end) {
      return AtField("average_over",
                     BadInput(label, " has no leading dimension ", Quoted(name), ". It is ",
                              Summarise(source.input.value()), ".", DidYouMean(name, kept)));
    }
    std::erase(kept, name);
  }
  if (kept.size() > 1) {
    return AtField("data", BadInput(label, " has RDMs along ", QuotedList(kept),
                                    ", and only different people are independent. Name the "
                                    "dimensions that are not people in average_over "
                                    "(--average-over), to average each person's RDMs."));
  }
  if (!kept.empty() && kept[0] != kParticipantDimension && kept[0] != "rdm") {
    join_.notes.push_back(absl::StrCat("Each RDM along ", Quoted(kept[0]), " in ", label,
                                       " was counted as a different participant."));
  }

  std::vector<std::string> labels;
  for (int64_t i = 0; i < source.leading.count(); ++i) labels.push_back(source.leading.LabelOf(i));
  std::map<std::string, std::vector<int64_t>, decltype(&NaturalLess)> people(NaturalLess);
  for (const int i : NaturalOrder(labels))
    people[source.leading.LabelOf(i, average_over)].push_back(i);
  std::vector<NamedRdm> participants;
  for (auto& [name, indices] : people) {
    participants.push_back({name.empty() ? source.axis.input : name, input, std::move(indices)});
  }
  return participants;
}

absl::Status RdmInputs::ReadAsStored(const Source& source, int64_t index,
                                     std::span<double> pairs) const {
  if (HoldsRdms(source.input.value().array())) {
    return source.reader.Read(index * pairs.size(), pairs);
  }
  Buffer<double> square(source.axis.size * source.axis.size);
  RETURN_IF_ERROR(source.reader.Read<double>(index * square.size(), square));
  return CondenseRdm(square, source.axis.size, source.axis.ids, pairs).status();
}

absl::Status RdmInputs::ReadJoined(int input, int64_t index, std::span<double> pairs) const {
  const Source& source = sources_[input];
  const std::vector<int>& places = join_.places[input];
  const int stimuli = places.size();
  if (stimuli == source.axis.size && std::ranges::is_sorted(places)) {
    RETURN_IF_ERROR(ReadAsStored(source, index, pairs));
  } else {
    Buffer<double> stored(PairCount(source.axis.size));
    RETURN_IF_ERROR(ReadAsStored(source, index, stored));
    SelectPairs(stored, source.axis.size, places, pairs);
  }
  if (std::isfinite(LargestMagnitude(pairs))) return absl::OkStatus();
  const int64_t pair =
      std::ranges::find_if(pairs, [](double d) { return std::isinf(d); }) - pairs.begin();
  int a = 0;
  while (PairIndex(a, stimuli - 1, stimuli) < pair) ++a;
  return BadInput("The dissimilarity of ", join_.NameOf(a), " and ",
                  join_.NameOf(a + 1 + pair - PairIndex(a, a + 1, stimuli)),
                  " is infinite. Give a finite value, or NaN for a missing pair.");
}

absl::Status RdmInputs::Read(const NamedRdm& rdm, std::span<double> pairs) const {
  const Source& source = sources_[rdm.input];
  const auto read = [&](int64_t index) {
    const std::string label = source.leading.LabelOf(index);
    return Within(Quoted(source.axis.input) + (label.empty() ? "" : ", RDM " + Quoted(label)),
                  ReadJoined(rdm.input, index, pairs));
  };
  if (rdm.indices.size() == 1) return read(rdm.indices[0]);
  RdmMean mean(pairs.size());
  for (const int64_t index : rdm.indices) {
    RETURN_IF_ERROR(read(index));
    mean.Add(pairs);
  }
  mean.Get(pairs);
  return absl::OkStatus();
}

}  // namespace likeness::statistics
