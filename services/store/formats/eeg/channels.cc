#include "services/store/formats/eeg/channels.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "common/data/names.h"
#include "common/data/spelling.h"
#include "common/errors/wording.h"
#include "services/store/formats/eeg/channel_words.h"
#include "services/store/formats/labels.h"

namespace likeness::store {
namespace {

using Names = std::vector<std::string>;

Names NamesOf(std::span<const eeg::Channel> channels, bool lower_case = false) {
  Names names;
  for (const eeg::Channel& channel : channels) {
    names.push_back(lower_case ? absl::AsciiStrToLower(channel.name) : channel.name);
  }
  return names;
}

// What the tables say of a channel, beyond what an eeg::Channel keeps.
struct Stated {
  bool type = false;
  std::string unit;
};

// Each channel's row of the table, or -1. Channels that are only numbered take the rows' names.
absl::StatusOr<std::vector<int>> MatchRows(const v1::Table& table, EegSource& source,
                                           Importing& importing) {
  const v1::Column* column = FindColumnAmong(table.columns(), "name channel label ch_name column1");
  if (column == nullptr) {
    return BadInput("It needs a column \"name\", and has ",
                    QuotedList(ColumnNames(table.columns())), ".");
  }
  Names listed = TextsOf(*column);
  const Names own = NamesOf(source.channels);
  if (!AreDistinct(listed) || std::ranges::count(listed, "") > 0) {
    return BadInput("Its column ", Quoted(column->name()), " must name each channel once.");
  }
  // Letter case counts only where it tells two channels apart.
  Names lower = listed;
  for (std::string& name : lower) absl::AsciiStrToLower(&name);
  if (const Names own_lower = NamesOf(source.channels, true);
      AreDistinct(lower) && AreDistinct(own_lower)) {
    const std::vector<int> places = IndicesOf(lower, own_lower);
    for (size_t row = 0; row < places.size(); ++row) {
      if (places[row] >= 0) listed[row] = own[places[row]];
    }
  }
  const Names unknown = Lacking(listed, own);
  if (CountFrom(own, 1) && !unknown.empty()) {
    if (listed.size() != own.size()) {
      return BadInput("It lists ", listed.size(), " channels, and the array has ", own.size(),
                      ". Give a row for each, in the array's order.");
    }
    for (size_t i = 0; i < own.size(); ++i) source.channels[i].name = listed[i];
    return IndicesOf(listed, listed);
  }
  if (unknown.size() == listed.size()) {
    return BadInput("It lists none of the channels, which are ", QuotedList(own, 4), ".");
  }
  if (!unknown.empty()) {
    importing.Note("It lacks ", QuotedList(unknown), ", which its table of channels lists.",
                   DidYouMean(unknown[0], own));
  }
  return IndicesOf(own, listed);
}

std::string TypeOf(std::string_view typed, Importing& importing) {
  if (std::string type = TypeCalled(Folded(typed)); !type.empty()) return type;
  if (!IsOneOf(typed, "other ref")) {
    importing.Note(eeg::ChannelType(typed).status().message(),
                   " Such channels were typed \"misc\".");
  }
  return "misc";
}

absl::Status ApplyTable(const v1::Table& table, EegSource& source, std::span<Stated> stated,
                        Importing& importing) {
  ASSIGN_OR_RETURN(const std::vector<int> rows, MatchRows(table, source, importing));
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] < 0) continue;
    const auto cell = [&](std::string_view names) {
      const v1::Column* column = FindColumnAmong(table.columns(), names);
      return column != nullptr ? CellText(*column, rows[i]) : "";
    };
    eeg::Channel& channel = source.channels[i];
    if (const std::string type = cell("type"); !type.empty()) {
      channel.type = TypeOf(type, importing);
      stated[i].type = true;
    }
    if (const std::string unit = cell("units unit"); !unit.empty()) stated[i].unit = unit;
    const std::string status = cell("status bad");
    if (IsOneOf(status, "bad 1 true yes")) {
      source.bad_channels.push_back(channel.name);
    } else if (IsOneOf(status, "good 0 false no")) {
      std::erase(source.bad_channels, channel.name);
      channel.bad_in.clear();
    } else if (!status.empty()) {
      return BadInput("The status of ", Quoted(channel.name), " is ", Quoted(status),
                      ". Write good, bad or n/a.");
    }
  }
  return absl::OkStatus();
}

void RetypeByName(EegSource& source, std::span<const Stated> stated, Importing& importing) {
  std::map<std::string_view, Names> retyped;
  for (size_t i = 0; i < stated.size(); ++i) {
    eeg::Channel& channel = source.channels[i];
    const std::string_view type = TypeInName(channel.name);
    if (stated[i].type || channel.type != "eeg" || type.empty()) continue;
    channel.type = type;
    retyped[type].push_back(channel.name);
  }
  for (const auto& [type, names] : retyped) {
    importing.Note("Going by their names, these channels were typed ", type,
                   " and not eeg: ", QuotedList(names), ". A table of --channels overrules that.");
  }
}

// Reconciles what another file says of a channel with what is known.
absl::Status Merge(const eeg::Channel& other, std::string_view path, eeg::Channel& channel,
                   Importing& importing) {
  if (!other.unit.empty() && !channel.unit.empty() && other.unit != channel.unit) {
    return BadInput(path, ": The channel ", Quoted(channel.name), " is in ", Quoted(other.unit),
                    ", and in the files before it in ", Quoted(channel.unit),
                    ". Import them apart.");
  }
  if (other.unit != channel.unit && channel.records_brain()) {
    importing.Note("Only some of the files name their channels' unit. Give the others' --unit.");
  }
  if (other.unit.empty()) channel.unit.clear();
  if (other.type != channel.type) {
    if (channel.records_brain()) channel.type = other.type;
    importing.Note("The files differ on the type of ", Quoted(channel.name),
                   ", which was taken for ", channel.type, ".");
  }
  for (std::string& id : Lacking(other.bad_in, channel.bad_in)) channel.bad_in.push_back(id);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<double>> SettleChannels(EegSource& source, const EegDataFile& file,
                                                   Importing& importing) {
  const v1::ImportRequest& request = importing.request;
  if (!request.unit().empty() && !UnitCalled(request.unit())) {
    return AtField("unit", BadInput("--unit is one of V, mV, uV, nV, T, pT, fT, T/m and fT/cm, and "
                                    "not ",
                                    Quoted(request.unit()), "."));
  }
  std::vector<Stated> stated(source.channels.size(), {source.is_exported, request.unit()});
  if (file.channels != nullptr) {
    ASSIGN_OR_RETURN(const v1::Table table, ReadBidsTable(*file.channels, importing));
    RETURN_IF_ERROR(Within(file.channels->path(), ApplyTable(table, source, stated, importing)));
  }
  if (request.has_channels()) {
    const absl::Status status =
        ApplyTable(request.channels().value().table(), source, stated, importing);
    RETURN_IF_ERROR(AtField("channels", Within(request.channels().label(), status)));
  }
  RetypeByName(source, stated, importing);
  std::vector<double> scales(stated.size(), 1);
  bool is_needed = false;
  for (size_t i = 0; i < stated.size(); ++i) {
    eeg::Channel& channel = source.channels[i];
    if (!channel.unit.empty() || channel.type == "stim") continue;
    is_needed = true;
    const std::optional<ChannelUnit> unit = UnitCalled(stated[i].unit);
    channel.unit = unit ? unit->si : stated[i].unit;
    if (unit) scales[i] = unit->scale;
  }
  if (!request.unit().empty() && !is_needed) {
    importing.Note("It names its own units, so --unit was not applied.");
  }
  return scales;
}

absl::StatusOr<JoinedChannels> JoinChannels(std::span<const EegSource> sources,
                                            Importing& importing) {
  // One lab's "CZ" is another's "Cz".
  const bool any_case = std::ranges::all_of(
      sources, [](const EegSource& source) { return AreDistinct(NamesOf(source.channels, true)); });
  JoinedChannels joined = {sources[0].channels};
  for (const EegSource& source : sources.subspan(1)) {
    const Names known = NamesOf(joined.channels, any_case),
                own = NamesOf(source.channels, any_case);
    if (Lacking(own, known).size() == own.size() ||
        (own.size() != known.size() && (CountFrom(own, 1) || CountFrom(known, 1)))) {
      return BadInput("The ", sources[0].channels.size(), " channels of ", sources[0].path,
                      " and the ", own.size(), " of ", source.path,
                      " cannot be matched by name. Import them apart, or name them alike.");
    }
    const std::vector<int> places = IndicesOf(own, known);
    for (size_t i = 0; i < own.size(); ++i) {
      if (places[i] < 0) {
        joined.channels.push_back(source.channels[i]);
      } else {
        RETURN_IF_ERROR(
            Merge(source.channels[i], source.path, joined.channels[places[i]], importing));
      }
    }
  }
  for (const EegSource& source : sources) {
    const std::vector<int>& places = joined.places.emplace_back(
        IndicesOf(NamesOf(joined.channels, any_case), NamesOf(source.channels, any_case)));
    const Names participants = ParticipantsOf(source);
    Names lacking;
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] >= 0) continue;
      eeg::Channel& channel = joined.channels[i];
      lacking.push_back(channel.name);
      for (std::string& id : Lacking(participants, channel.bad_in)) channel.bad_in.push_back(id);
    }
    if (lacking.empty()) continue;
    importing.Note(source.path, ": It lacks ", QuotedList(lacking),
                   ", which other files have. There they are zero, and marked bad in ",
                   QuotedList(participants, 3), ".");
  }
  return joined;
}

}  // namespace likeness::store
