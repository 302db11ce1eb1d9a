// Experiments save the path by which they loaded an image, such as "img/" before each id.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"

namespace likeness {

// The folder, with its slash, without which some of `names` are ids. Empty if some already are.
// It is one that all names share, since "upright/a" and "inverted/a" are two stimuli.
std::string FolderBeforeIds(std::span<const std::string> names,
                            absl::FunctionRef<bool(const std::string&)> is_id);
// Takes that folder off each name, and returns it.
std::string DropFolderBeforeIds(std::vector<std::string>& names, std::span<const std::string> ids);

// Such as `The trials' names were matched to "images" without the "img/" before each.`
std::string DroppedFolderNote(std::string_view names, std::string_view stimuli,
                              std::string_view folder);

}  // namespace likeness
