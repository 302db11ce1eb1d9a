// Rules for the options of an RDM of features. They need no features, so a study can apply them
// before it runs a network.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/data/table.h"
#include "common/errors/status.h"

namespace likeness {

// Refuses a parameter outside 0 to 1.
absl::Status CheckShare(double value, std::string_view name, std::string_view field);

// A request's `pca` and `components` (0 if unset), for a matrix of at most so many rows.
absl::Status CheckPca(std::optional<double> share, int count, int64_t rows);

// The attribute that a user typed, in any letter case, or an error that lists those of the input
// called `owner`. The error is tied to `field`.
absl::StatusOr<const v1::Column*> AttributeNamed(const Columns& attributes, std::string_view typed,
                                                 std::string_view owner, std::string_view field);

// The attribute that names each face's person: the one typed in `field`, or else "identity" or
// "subfolder". Empty if there is neither, or "none" was typed.
absl::StatusOr<std::string> IdentityColumn(const Columns& attributes, std::string_view typed,
                                           std::string_view owner, std::string_view field);
// The note for one that was not typed.
std::string TakenForPeople(std::string_view column, std::string_view field);

// Refuses stimuli that have no attribute at all to give their classes.
absl::Status CheckForClasses(const Columns& attributes, std::string_view group_by,
                             std::string_view owner);

}  // namespace likeness
