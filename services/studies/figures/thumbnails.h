#pragma once

#include <map>
#include <string>

namespace likeness::studies {

// Small square JPEG files, by stimulus id.
using Thumbnails = std::map<std::string, std::string>;

}  // namespace likeness::studies
