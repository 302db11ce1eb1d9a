// RDMs, [participant, ..., pair], from one file of any format or from several, joined by id.
#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "absl/strings/match.h"
#include "common/data/array.h"
#include "common/data/names.h"
#include "common/data/natural_order.h"
#include "common/eeg/layout.h"
#include "common/errors/wording.h"
#include "services/store/formats/arrays/matlab_import.h"
#include "services/store/formats/arrays/npy.h"
#include "services/store/formats/arrays/rsatoolbox.h"
#include "services/store/formats/arrays/variables.h"
#include "services/store/formats/labels.h"
#include "services/store/formats/rdm_layout.h"
#include "services/store/formats/text/rdm_tables.h"

namespace likeness::store {
namespace {

// A file, or one of its variables.
struct Source {
  const v1::Dimension& pairs() const { return rdms.dimensions.back(); }
  std::span<const v1::Dimension> leading() const {
    return std::span(rdms.dimensions).first(rdms.dimensions.size() - 1);
  }

  LabelledTensor rdms;
  std::string name;  // As a participant.
  std::string path;  // For messages.
};

absl::StatusOr<std::vector<Source>> FromVariables(const v1::File& file, FileFormat format,
                                                  Importing& importing) {
  ASSIGN_OR_RETURN(const std::vector<Variable> variables,
                   ReadVariables(file, format, importing.context));
  ASSIGN_OR_RETURN(std::optional<LabelledTensor> object, ReadExportedArray(variables, importing));
  if (!object) {
    ASSIGN_OR_RETURN(object, ReadRsatoolboxRdms(variables, importing));
  }
  if (object) return std::vector{Source{*std::move(object)}};
  const auto fits = [](const Variable& v) { return MayHoldRdms(*v.tensor, v.container_axes); };
  ASSIGN_OR_RETURN(const auto all_chosen, ChooseVariables(variables, fits, true, importing));
  std::vector<Source> sources;
  for (const ChosenVariable& chosen : all_chosen) {
    const Variable& variable = *chosen.variable;
    absl::StatusOr<LabelledTensor> rdms =
        ArrangeRdms(*variable.tensor, variable.container_axes, importing);
    RETURN_IF_ERROR(Within("Variable " + Quoted(variable.name), rdms.status()));
    rdms->name = variable.name;
    const std::span dimensions = std::span(rdms->dimensions);
    ASSIGN_OR_RETURN(
        const auto ids,
        FindStimulusIds(variables, chosen, std::array{LabelCount(dimensions.back())}, importing));
    dimensions.back().mutable_labels()->Add(ids.begin(), ids.end());
    RETURN_IF_ERROR(LabelLeadingDimensions(variables, variable,
                                           dimensions.first(dimensions.size() - 1), importing));
    sources.push_back({*std::move(rdms), chosen.wildcard});
  }
  return sources;
}

absl::StatusOr<LabelledTensor> FromNpy(const DataFile& file, Importing& importing) {
  ASSIGN_OR_RETURN(LabelledTensor npy, ReadNpy(file, importing));
  if (npy.dimensions.empty()) return ArrangeRdms(std::move(npy.tensor), 0, importing);
  if (npy.dimensions.back().name() == kPairDimension) return npy;
  return BadInput("It holds features, not RDMs, as ", file.sidecar->path(),
                  " says. Compute their RDM with `likeness rdm`.");
}

// Without a zero diagonal, only names tell similarities from dissimilarities.
absl::Status CheckNotSimilarities(const LabelledTensor& rdms, std::string_view path,
                                  const v1::ImportRequest& request) {
  if (request.has_highest_similarity() || request.dissimilarities() ||
      NamesDissimilarities(rdms.name)) {
    return absl::OkStatus();
  }
  const bool by_own_name = NamesSimilarities(rdms.name) || NamesCoefficients(rdms.name);
  if (!by_own_name && !NamesSimilarities(WithoutExtension(BaseName(path)))) return absl::OkStatus();
  // MATLAB's squareform gives even similarities a zero diagonal, so the full word outweighs one.
  if (rdms.tensor.rank() > std::ssize(rdms.dimensions) &&
      !absl::StrContainsIgnoreCase(rdms.name, "similarit")) {
    std::vector<double> row(rdms.tensor.shape.back());
    RETURN_IF_ERROR(TensorReader<double>(rdms.tensor, row.size() * sizeof(double)).Read(0, row));
    if (std::abs(row[0]) <= 1e-6) return absl::OkStatus();
  }
  return MayBeSimilarities(by_own_name ? rdms.name : BaseName(path));
}

absl::StatusOr<std::vector<Source>> ReadSources(const DataFile& file, Importing& importing) {
  ASSIGN_OR_RETURN(const FileFormat format, FormatOf(*file.file, importing.context));
  std::vector<Source> sources(1);
  if (format == FileFormat::kText) {
    ASSIGN_OR_RETURN(sources[0].rdms, ReadRdmTable(*file.file, importing));
  } else if (format == FileFormat::kNpy) {
    ASSIGN_OR_RETURN(sources[0].rdms, FromNpy(file, importing));
  } else {
    ASSIGN_OR_RETURN(sources, FromVariables(*file.file, format, importing));
  }
  for (Source& source : sources) {
    source.path = file.file->path();
    if (!file.sidecar) {
      RETURN_IF_ERROR(CheckNotSimilarities(source.rdms, source.path, importing.request));
    }
    if (!source.name.empty()) absl::StrAppend(&source.path, " (", source.name, ")");
    if (source.name.empty()) source.name = WithoutExtension(source.path);
    RETURN_IF_ERROR(LabelStimuli(source.rdms.dimensions.back(), importing));
  }
  return sources;
}

// The pair dimension of all sources together, in natural order.
absl::StatusOr<v1::Dimension> JoinStimuli(const std::vector<Source>& sources,
                                          Importing& importing) {
  const Source& first = sources[0];
  std::set<std::string> all;
  for (const Source& source : sources) {
    if (source.pairs().labels().empty() != first.pairs().labels().empty()) {
      return BadInput("Only one of ", first.path, " and ", source.path,
                      " names its stimuli. Give the other's order with --stimuli.");
    }
    if (first.pairs().labels().empty() && source.pairs().size() != first.pairs().size()) {
      return BadInput(first.path, " has ", LabelCount(first.pairs()), " stimuli, but ", source.path,
                      " has ", LabelCount(source.pairs()), ". Without ids they cannot be joined.");
    }
    all.insert(source.pairs().labels().begin(), source.pairs().labels().end());
  }
  if (all.empty()) {
    if (sources.size() > 1)
      importing.Note("The files name no stimuli, and were joined by position.");
    return first.pairs();
  }
  const std::vector<std::string> ids(all.begin(), all.end());
  for (const Source& source : sources) {
    if (importing.request.allow_missing_stimuli() ||
        source.pairs().labels_size() == std::ssize(ids))
      continue;
    return BadInput(source.path, " lacks the stimuli ",
                    QuotedList(Lacking(ids, ToVector(source.pairs().labels()))),
                    ", which other files have. Correct the ids, or use --allow-missing-stimuli.");
  }
  v1::Dimension pairs = MakePairDimension(std::ssize(ids), ids);
  *pairs.mutable_attributes() =
      SelectRows(first.pairs().attributes(), IndicesOf(ids, ToVector(first.pairs().labels())));
  SortByLabels(pairs);
  return pairs;
}

// Where the RDMs at one index of the first dimension come from.
struct Origin {
  int source;
  int64_t index;
};

struct Stack {
  std::vector<v1::Dimension> dimensions;
  std::vector<Origin> origins;
};

// Files that name their own participants are concatenated. Any others are one participant each.
absl::StatusOr<Stack> StackSources(const std::vector<Source>& sources) {
  std::vector<std::string> names;
  Stack stack;
  bool concatenate = true;
  for (int i = 0; i < std::ssize(sources) && concatenate; ++i) {
    const v1::Dimension& outer = sources[i].rdms.dimensions[0];
    concatenate =
        !sources[i].leading().empty() &&
        (sources.size() == 1 || (outer.name() == kParticipantDimension && !outer.labels().empty()));
    names.insert(names.end(), outer.labels().begin(), outer.labels().end());
    for (int64_t index = 0; concatenate && index < outer.size(); ++index)
      stack.origins.push_back({i, index});
  }
  concatenate = concatenate && AreDistinct(names);
  if (!concatenate) {
    names.clear();
    stack.origins.clear();
    for (int i = 0; i < std::ssize(sources); ++i) {
      names.push_back(sources[i].name);
      stack.origins.push_back({i, 0});
    }
    if (sources.size() == 1) return stack;
  }
  const std::span inner = sources[0].leading().subspan(concatenate);
  for (size_t i = 0; i < sources.size(); ++i) {
    const auto same = [](const v1::Dimension& a, const v1::Dimension& b) {
      return eeg::SameTimes(a, b) && std::ranges::equal(a.labels(), b.labels());
    };
    if (!std::ranges::equal(sources[i].leading().subspan(concatenate), inner, same)) {
      return BadInput(
          sources[0].path, " and ", sources[i].path,
          " differ in the number, names or times of their RDMs. Import each by itself.");
    }
  }
  if (!AreDistinct(names)) {
    const std::vector<int> first = IndicesOf(names, names);
    int twin = 0;
    while (first[twin] == twin) ++twin;
    return BadInput(sources[first[twin]].path, " and ", sources[twin].path,
                    " would both be participant ", Quoted(names[twin]), ". Rename or remove one.");
  }
  stack.dimensions.push_back(concatenate && sources.size() == 1
                                 ? sources[0].leading()[0]
                                 : MakeDimension(kParticipantDimension, std::ssize(names), names));
  for (v1::Dimension dimension : inner) {
    if (!concatenate && dimension.name() == kParticipantDimension) dimension.set_name("rdm");
    stack.dimensions.push_back(std::move(dimension));
  }
  if (stack.dimensions[0].name() == kParticipantDimension) {
    // RDMs that one file merely names may be a network's layers, whose names do not tell their
    // order.
    if (sources.size() == 1 && stack.dimensions[0].attributes().empty() &&
        !std::ranges::is_sorted(names, NaturalLess)) {
      KeepRowNumbers(1, stack.dimensions[0]);
    }
    const std::vector<int> order = SortByLabels(stack.dimensions[0]);
    const std::vector<Origin> unsorted = stack.origins;
    for (size_t i = 0; i < order.size(); ++i) stack.origins[i] = unsorted[order[i]];
  }
  return stack;
}

// `positions` gives each stimulus's index among the `stimuli` of `pairs`, or -1.
void Reorder(std::span<const double> pairs, int64_t stimuli, std::span<const int> positions,
             std::vector<double>& out) {
  out.resize(PairCount(std::ssize(positions)));
  double* next = out.data();
  for (size_t a = 0; a < positions.size(); ++a) {
    for (size_t b = a + 1; b < positions.size(); ++b) {
      const auto [low, high] = std::minmax(positions[a], positions[b]);
      *next++ = low < 0 ? NAN : pairs[PairIndex(low, high, stimuli)];
    }
  }
}

absl::StatusOr<v1::Array> WriteRdms(const std::vector<Source>& sources, const Stack& stack,
                                    Importing& importing) {
  Context& context = importing.context;
  const v1::Dimension& pairs = stack.dimensions.back();
  RETURN_IF_ERROR(context.RequireMemory(pairs.size() * sizeof(double), "One RDM"));
  int64_t per_origin = 1;
  for (size_t i = 1; i + 1 < stack.dimensions.size(); ++i) per_origin *= stack.dimensions[i].size();
  context.BeginStage("Reading RDMs", std::ssize(stack.origins) * per_origin);

  ArrayWriter<double> writer(stack.dimensions, context);
  std::optional<RdmReader> reader;
  const Source* source = nullptr;
  std::vector<int> positions;
  std::vector<double> reordered;
  for (const Origin& origin : stack.origins) {
    if (source != &sources[origin.source]) {
      source = &sources[origin.source];
      reader.emplace(source->rdms, context.memory_budget() / 4, importing);
      positions = IndicesOf(ToVector(pairs.labels()), ToVector(source->pairs().labels()));
      if (std::ranges::equal(pairs.labels(), source->pairs().labels())) positions.clear();
    }
    for (int64_t i = 0; i < per_origin; ++i) {
      RETURN_IF_ERROR(context.KeepGoing());
      ASSIGN_OR_RETURN(const std::span<const double> read, importing.InFile(source->path, [&] {
        return reader->Read(origin.index * per_origin + i);
      }));
      if (!positions.empty()) Reorder(read, LabelCount(source->pairs()), positions, reordered);
      RETURN_IF_ERROR(writer.Append(positions.empty() ? read : std::span<const double>(reordered)));
      context.Advance();
    }
  }
  return writer.Finish();
}

}  // namespace

absl::StatusOr<v1::Data> ImportRdms(Importing& importing) {
  if (!std::isfinite(importing.request.highest_similarity())) {
    return AtField("highest_similarity", BadInput("--highest-similarity must be finite."));
  }
  if (importing.request.has_highest_similarity() && importing.request.dissimilarities()) {
    return BadInput("Give --highest-similarity or --dissimilarities, not both.");
  }
  ASSIGN_OR_RETURN(const std::vector<DataFile> files, DataFiles(importing));
  std::vector<Source> sources;
  double held = 0;
  importing.context.BeginStage("Reading files", std::ssize(files));
  for (const DataFile& file : files) {
    RETURN_IF_ERROR(importing.context.KeepGoing());
    ASSIGN_OR_RETURN(std::vector<Source> read, importing.InFile(file.file->path(), [&] {
      return ReadSources(file, importing);
    }));
    for (Source& source : read) {
      if (!source.rdms.tensor.bytes.chunks) held += source.rdms.tensor.bytes.size;
      sources.push_back(std::move(source));
    }
    RETURN_IF_ERROR(importing.context.RequireMemory(held, "Holding these files' RDMs"));
    importing.context.Advance();
  }
  ASSIGN_OR_RETURN(v1::Dimension pairs, JoinStimuli(sources, importing));
  ASSIGN_OR_RETURN(Stack stack, StackSources(sources));
  stack.dimensions.push_back(std::move(pairs));
  v1::Data data;
  ASSIGN_OR_RETURN(*data.mutable_array(), WriteRdms(sources, stack, importing));
  return data;
}

}  // namespace likeness::store
