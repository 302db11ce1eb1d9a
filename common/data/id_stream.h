#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/compute/random.h"
#include "common/data/digest.h"

namespace likeness {

// A stream that goes by a stimulus's id, so that its draws do not depend on what else is in its
// set. Published numbers depend on the index: the first 60 bits of the id's digest.
inline RandomStream StreamOfId(int64_t seed, RandomPurpose purpose, std::string_view id) {
  return {seed, purpose, std::stoll(DigestOf(id).substr(0, 15), nullptr, 16)};
}

}  // namespace likeness
