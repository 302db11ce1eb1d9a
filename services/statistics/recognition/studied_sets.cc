#include "services/statistics/recognition/studied_sets.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/data/names.h"
#include "common/errors/wording.h"
#include "services/statistics/analyses/phrases.h"
#include "services/statistics/recognition/columns.h"
#include "services/statistics/trials/stimulus_spellings.h"

namespace likeness::statistics::recognition {
namespace {

using Lists = std::vector<std::vector<int>>;

// A column of the test, and the column of the studied lists that holds the same.
struct Key {
  std::string tested, studied;
};

bool HasColumn(const Trials& trials, const std::string& name) {
  return !name.empty() && name != kFileColumn && trials.Named(name, "").ok();
}

absl::StatusOr<std::vector<Key>> KeysOf(const OldNewTrials& test, const Trials& studied) {
  std::vector<Key> keys;
  for (const std::string& typed : test.request.studied_by()) {
    Key& key = keys.emplace_back();
    ASSIGN_OR_RETURN(key.tested, test.trials.Named(typed, "studied_by"));
    ASSIGN_OR_RETURN(key.studied, studied.Named(typed, "studied_by"));
  }
  if (!keys.empty()) return keys;
  ASSIGN_OR_RETURN(
      const std::optional<std::string> people,
      studied.Find(HasColumn(studied, test.participant_column) ? test.participant_column : "",
                   "studied_by", NamesParticipants));
  if (people) keys.push_back({test.participant_column, *people});
  if (!test.recording_column.empty()) {
    ASSIGN_OR_RETURN(
        const std::optional<std::string> recordings,
        studied.Find(HasColumn(studied, test.recording_column) ? test.recording_column : "",
                     "studied_by", [&](std::string_view name) {
                       return NamesRecordings(name) && NamesRecordings(test.recording_column);
                     }));
    if (recordings) keys.push_back({test.recording_column, *recordings});
  }
  if (!keys.empty() || studied.Files().size() == 1) return keys;
  return AtField("studied_by", BadInput("No column of ", studied.Name(), " says who studied which ",
                                        "list. Name one that the trials have too in ",
                                        Option("studied_by"), "."));
}

// Errors about rows advise `where`, which does not reach the studied lists.
template <typename T>
absl::StatusOr<T> OfStudied(absl::StatusOr<T> found) {
  if (found.ok()) return found;
  return AtField("studied",
                 BadInput(absl::StrReplaceAll(found.status().message(),
                                              {{Option("where"), Option("studied_where")}})));
}

// The test's own, unless the rows have nothing in it: one file may hold both phases side by side.
absl::StatusOr<std::string> StudiedColumn(const Trials& studied, OldNewTrials& test) {
  const bool has_own = HasColumn(studied, test.stimulus_column);
  const absl::StatusOr<std::string> usual =
      StimulusColumn(studied, has_own ? test.stimulus_column : "");
  if (usual.ok() && studied.CompleteLevels(*usual).ok()) return usual;
  std::vector<std::string> others;
  for (const std::string& name : studied.columns()) {
    if (name != usual.value_or("") && HoldsImageNames(studied, name)) others.push_back(name);
  }
  if (others.size() != 1) {
    if (usual.ok()) return usual;
    return BadInput("Give ", studied.Name(), " a column of stimuli called ",
                    Quoted(test.stimulus_column), ", as in the trials.");
  }
  if (usual.ok()) {
    ASSIGN_OR_RETURN(const Factor cells, studied.Levels(*usual));
    if (cells.size() > 0) {
      return AtField(
          "studied",
          BadInput("In ", studied.Name(), ", some rows name images in ", Quoted(*usual),
                   " and some in ", Quoted(others[0]), ". Choose those of the study phase with ",
                   Option("studied_where"), ", such as \"", others[0], "!=\"."));
    }
  }
  test.notes.push_back(absl::StrCat("The studied stimuli are those in ", Quoted(others[0]), "."));
  return others[0];
}

// For each row, a text that is equal where all the keys are.
absl::StatusOr<std::vector<std::string>> KeyTexts(const Trials& trials, std::span<const Key> keys,
                                                  std::string Key::* side) {
  std::vector<std::string> texts(trials.size());
  for (const Key& key : keys) {
    ASSIGN_OR_RETURN(const Factor values, trials.CompleteLevels(key.*side));
    for (int row = 0; row < trials.size(); ++row) {
      texts[row].append(values.levels[values.codes[row]]).push_back('\0');
    }
  }
  return texts;
}

// A list that serves several recordings, and has some stimuli more often than others, may be their
// own lists run together, for want of a known column that tells them apart.
absl::Status CheckShared(const Lists& lists, std::span<const int> list_of, const OldNewTrials& test,
                         const StudiedSets& found, const Trials& studied) {
  if (!test.request.studied_by().empty()) return absl::OkStatus();
  std::vector<int> users(lists.size());
  for (size_t recording = 0; recording < list_of.size(); ++recording) {
    if (++users[list_of[recording]] != 2) continue;
    std::map<int, int> counts;
    for (const int stimulus : lists[list_of[recording]]) ++counts[stimulus];
    const auto [least, most] =
        std::ranges::minmax_element(counts, {}, [](auto& n) { return n.second; });
    if (least->second == most->second) continue;
    return AtField(
        "studied_by",
        BadInput("The rows of ", studied.Name(), " that would serve ",
                 test.Describe(test.recordings[recording]), " and others have ",
                 Quoted(found.ids[most->first]), " more often than ",
                 Quoted(found.ids[least->first]),
                 ". If they are several lists, give the column that tells them apart its name in ",
                 "the trials, and name it in ", Option("studied_by"),
                 ". If they are one, list each stimulus once."));
  }
  return absl::OkStatus();
}

// Returns the lists, whose numbers `list_of` gets for each recording.
// Keeps only the note of a dropped folder: neither phase is expected to name every stimulus.
void NoteFolder(const TrialStimuli& named, std::string_view whose, OldNewTrials& test) {
  for (std::string_view note : named.notes) {
    if (absl::ConsumePrefix(&note, "The trials'")) test.notes.push_back(absl::StrCat(whose, note));
  }
}

absl::StatusOr<Lists> ReadLists(OldNewTrials& test, StudiedSets& found, std::vector<int>& list_of) {
  const v1::MemoryRequest& request = test.request;
  ASSIGN_OR_RETURN(Trials studied,
                   OfStudied(Trials::Stack(request.studied(), request.studied_where())));
  test.notes.insert(test.notes.end(), studied.notes().begin(), studied.notes().end());
  ASSIGN_OR_RETURN(const std::vector<Key> keys, KeysOf(test, studied));
  std::vector<std::string> key_names;
  for (const Key& key : keys) key_names.push_back(key.studied);
  const std::string matched = keys.empty() ? "" : " by " + QuotedList(key_names);
  test.notes.push_back(keys.empty() ? absl::StrCat("Everybody was taken to have studied all of ",
                                                   studied.Name(), ".")
                                    : absl::StrCat("Studied lists were matched", matched, "."));

  ASSIGN_OR_RETURN(const auto tested_keys, KeyTexts(test.trials, keys, &Key::tested));
  absl::flat_hash_map<std::string_view, int> numbers;
  for (const Recording& recording : test.recordings) {
    const std::string& key = tested_keys[recording.rows[0]];
    list_of.push_back(numbers.try_emplace(key, numbers.size()).first->second);
    for (const int row : recording.rows) {
      if (tested_keys[row] == key) continue;
      return BadInput(test.trials.Place(row), ": ", test.Describe(recording), " has a second ",
                      "studied list", matched, ". Name the column that tells such tests apart in ",
                      Option("recording_column"), ".");
    }
  }
  // The lists of recordings that `where` left out may name stimuli that nothing else knows.
  ASSIGN_OR_RETURN(const auto studied_keys, OfStudied(KeyTexts(studied, keys, &Key::studied)));
  std::vector<bool> wanted, has_rows(numbers.size());
  std::vector<int> list_of_row;
  for (const std::string& key : studied_keys) {
    const auto number = numbers.find(key);
    wanted.push_back(number != numbers.end());
    if (wanted.back()) has_rows[list_of_row.emplace_back(number->second)] = true;
  }
  for (size_t i = 0; i < list_of.size(); ++i) {
    if (has_rows[list_of[i]]) continue;
    return BadInput(studied.Name(), " has no list for ", test.Describe(test.recordings[i]),
                    ", matched", matched, ". Add it, leave those trials out with ", Option("where"),
                    ", or match by other columns with ", Option("studied_by"), ".");
  }
  if (const auto first = std::ranges::find(wanted, false); first != wanted.end()) {
    test.notes.push_back(absl::StrCat("Left out of ", studied.Name(),
                                      " for belonging to no test that was used: ",
                                      Counted(wanted.size() - list_of_row.size(), "row"),
                                      " (first at ", studied.Place(first - wanted.begin()), ")."));
  }
  studied.KeepRows(wanted);

  ASSIGN_OR_RETURN(const std::string column, StudiedColumn(studied, test));
  ASSIGN_OR_RETURN(const TrialStimuli named,
                   OfStudied(TrialStimuli::Read(studied, {&column, 1}, request.stimuli(),
                                                request.stimulus_key())));
  NoteFolder(test.stimuli, "The trials'", test);
  NoteFolder(named, "The studied lists'", test);
  absl::flat_hash_map<std::string, int> known;
  for (const std::string& id : found.ids) known.emplace(id, known.size());
  std::vector<int> places;
  for (const std::string& id : named.ids) {
    places.push_back(known.try_emplace(id, known.size()).first->second);
    if (known.size() > found.ids.size()) found.ids.push_back(id);
  }
  found.places.resize(found.ids.size());
  Lists lists(numbers.size());
  for (int row = 0; row < studied.size(); ++row) {
    const int stimulus = lists[list_of_row[row]].emplace_back(places[named.codes[0][row]]);
    if (found.places[stimulus].empty()) found.places[stimulus] = studied.Place(row);
  }
  StimulusSpellings spellings;
  for (size_t id = 0; id < found.ids.size() && !request.has_stimuli(); ++id) {
    RETURN_IF_ERROR(Within(found.places[id], spellings.Add(found.ids[id])));
  }
  RETURN_IF_ERROR(CheckShared(lists, list_of, test, found, studied));
  return lists;
}

// What `where` left out of a recording was studied all the same, or was no part of its test, as in
// a practice block. Only the user knows which.
absl::Status CheckNoOldTrialLeftOut(const OldNewTrials& test) {
  if (test.trials.left_out() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Trials all, Trials::Stack(test.request.trials(), {}));
  std::vector<Factor> keys;
  for (const std::string& column : {test.participant_column, test.recording_column}) {
    ASSIGN_OR_RETURN(keys.emplace_back(), column.empty()
                                              ? Factor{{""}, std::vector<int>(all.size())}
                                              : all.Levels(column));
  }
  ASSIGN_OR_RETURN(const Factor marks, all.Levels(test.old_column));
  ASSIGN_OR_RETURN(const Factor kept_marks, test.trials.Levels(test.old_column));
  absl::flat_hash_map<std::string_view, bool> is_old;
  for (int row = 0; row < test.trials.size(); ++row) {
    is_old[kept_marks.levels[kept_marks.codes[row]]] = test.old[row];
  }
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, int> olds;
  for (int row = 0; row < all.size(); ++row) {
    const int person = keys[0].codes[row], recording = keys[1].codes[row], mark = marks.codes[row];
    if (std::min({person, recording, mark}) == Factor::kMissing) continue;
    olds[{keys[0].levels[person], keys[1].levels[recording]}] += is_old[marks.levels[mark]];
  }
  for (const Recording& recording : test.recordings) {
    const int kept = std::ranges::count_if(recording.rows, [&](int row) { return test.old[row]; });
    if (kept == olds[{test.participants[recording.participant], recording.name}]) continue;
    return AtField(
        "all_studied_tested",
        BadInput(Option("where"), " left out old trials of ", test.Describe(recording),
                 ", so the rest may not list all that was studied. In place of ",
                 Option("all_studied_tested"), ", give the trials again in ", Option("studied"),
                 ", and choose the rows that were studied with ", Option("studied_where"),
                 ", such as the old ones in ", Quoted(test.old_column), "."));
  }
  return absl::OkStatus();
}

absl::Status SettleTruth(const StudiedSets& studied, OldNewTrials& test) {
  const bool stated = !test.old.empty();
  if (!stated) test.notes.emplace_back("A stimulus counted as old if it was in the studied list.");
  test.old.resize(test.trials.size());
  for (int row = 0; row < test.trials.size(); ++row) {
    const int recording = test.recording_of[row], stimulus = test.StimulusOf(row);
    const bool listed =
        std::ranges::binary_search(studied.sets[studied.set_of[recording]], stimulus);
    if (stated && test.old[row] != listed) {
      return BadInput(test.trials.Place(row), ": ", Quoted(studied.ids[stimulus]), " is marked as ",
                      listed ? "new, but is" : "old, but is not", " among the stimuli that ",
                      test.Describe(test.recordings[recording]), " studied. Correct one of the ",
                      "two, or check ", Option("recording_column"), " and ", Option("studied_by"),
                      ".");
    }
    test.old[row] = listed;
  }
  const int olds = std::ranges::count(test.old, true);
  if (stated || (olds > 0 && olds < test.trials.size())) return absl::OkStatus();
  return AtField("studied",
                 BadInput(olds == 0 ? "No" : "Every", " tested stimulus is in its studied list. ",
                          "Name the stimuli alike in both phases, and check ",
                          Option("studied_where"), " and ", Option("studied_by"), "."));
}

}  // namespace

absl::StatusOr<StudiedSets> StudiedSets::Read(OldNewTrials& test) {
  StudiedSets found{.ids = test.stimuli.ids,
                    .places = std::vector<std::string>(test.stimuli.size())};
  for (int row = 0; row < test.trials.size(); ++row) {
    std::string& place = found.places[test.StimulusOf(row)];
    if (place.empty()) place = test.trials.Place(row);
  }
  Lists lists;
  std::vector<int> list_of;
  if (!test.request.studied().empty()) {
    ASSIGN_OR_RETURN(lists, ReadLists(test, found, list_of));
  } else {
    RETURN_IF_ERROR(CheckNoOldTrialLeftOut(test));
    for (const Recording& recording : test.recordings) {
      list_of.push_back(lists.size());
      lists.emplace_back();
      for (const int row : recording.rows) {
        if (test.old[row]) lists.back().push_back(test.StimulusOf(row));
      }
    }
  }
  std::map<std::vector<int>, int> distinct;
  std::vector<int> set_of_list;
  for (std::vector<int>& list : lists) {
    std::ranges::sort(list);
    list.erase(std::unique(list.begin(), list.end()), list.end());
    set_of_list.push_back(distinct.try_emplace(list, distinct.size()).first->second);
    if (distinct.size() > found.sets.size()) found.sets.push_back(std::move(list));
  }
  for (const int list : list_of) found.set_of.push_back(set_of_list[list]);
  RETURN_IF_ERROR(SettleTruth(found, test));
  return found;
}

}  // namespace likeness::statistics::recognition
