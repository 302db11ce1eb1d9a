// What reading stimuli needs when they are texts, which must stay as they were written.
#pragma once

#include <span>

#include "services/store/formats/text/sheet.h"

namespace likeness::store {

// A file's whole text, with LF between its lines and no blank space at its ends.
absl::StatusOr<std::string> ReadTextStimulus(const v1::File& file, Importing& importing);

// Whether the first line of a sheet of one column is a heading such as "sentence". In a plain list,
// unlike a table, such a word is more likely one of the stimuli.
bool HasHeadingOverTexts(const Sheet& sheet, bool is_table, Importing& importing);

// Whether the first row of several columns is plainly like those below: "s1, A dog barks at night".
bool StartsWithText(const Sheet& sheet, Importing& importing);

// Refuses what would be misread: a title above a lone column's heading, and texts that are each
// split by a comma that lacks its quotes.
absl::Status CheckTextLayout(const Sheet& sheet, const Columned& columns,
                             const Importing& importing);

// Whether a table has texts, and nothing in its first column to serve as their ids.
bool TextsLackIds(const Sheet& sheet, const Columned& columns, std::span<const int> used);

// Undoes what typing did to the set's attributes that hold texts; `chosen` has their columns. Also
// keeps the texts that served as ids, if that altered them or they have a heading.
void KeepTextsAsWritten(const Sheet& sheet, const Columned& columns, std::span<const int> chosen,
                        int id_column, v1::StimulusSet& set);

}  // namespace likeness::store
