// The figure kind Scatter.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "likeness/v1/result.pb.h"
#include "services/studies/figures/thumbnails.h"

namespace likeness::studies {

// An SVG. A point that has a thumbnail is drawn as that, in a frame of its group's colour.
absl::StatusOr<std::string> DrawScatter(const v1::Output& output, const Thumbnails& thumbnails,
                                        double width);

}  // namespace likeness::studies
