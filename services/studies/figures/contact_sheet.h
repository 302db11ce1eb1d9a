// The figure kind ContactSheet.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/errors/status.h"
#include "likeness/v1/result.pb.h"
#include "services/studies/figures/thumbnails.h"

namespace likeness::studies {

struct Sheet {
  struct Cell {
    std::string id;
    std::string remark;
  };

  std::string title;
  std::string caption;
  std::string row_title;
  std::vector<Cell> cells;
  Thumbnails images;
  Thumbnails originals;  // Empty if there is no row of them.
};

using Shrink = absl::FunctionRef<absl::StatusOr<Thumbnails>(const v1::StimulusSet&)>;

// Of a large set, it takes the first images alone, and its caption says so.
absl::StatusOr<Sheet> ReadSheet(const v1::Output& output, const v1::Result& result, Shrink shrink);

// An SVG.
std::string DrawSheet(const Sheet& sheet, double width);

}  // namespace likeness::studies
