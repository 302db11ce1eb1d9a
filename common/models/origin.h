// Which network a set of features or latents belongs to.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "likeness/v1/data.pb.h"

namespace likeness {

// A SHA-256 of the model's architecture and of its files' contents. Its source, revision and
// licence, and the files' names, are no part of it. With a seed, it stands for the untrained
// network, whatever weights the model has.
std::string Fingerprint(const v1::Model& model, std::optional<int64_t> untrained_seed = {});

// `model` has its value. `layer` is "z", "w" or "w+" for a generator.
v1::Origin MakeOrigin(const v1::Input& model, std::string_view layer,
                      std::optional<int64_t> untrained_seed = {});

// That of the last dimension. It is empty for an array from another program.
const v1::Origin& OriginOf(const v1::Array& array);
inline bool IsKnown(const v1::Origin& origin) { return !origin.fingerprint().empty(); }

// Such as `"vgg16" at layer fc7 (align=box)`, or "an unknown network".
std::string DescribeOrigin(const v1::Origin& origin);

// How `found` differs from `expected`, in words that follow "They come from", such as
// `layer fc6 of "vgg16", and not from layer fc7`. Empty if it does not, or if either is unknown.
std::string OriginDifference(const v1::Origin& expected, const v1::Origin& found);
// The same, of the networks alone: for latents, which may be in any of a generator's spaces.
std::string NetworkDifference(const v1::Origin& expected, const v1::Origin& found);

}  // namespace likeness
