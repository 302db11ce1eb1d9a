#include "services/studies/figures/heat_map.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "common/data/array.h"
#include "common/data/label_at.h"
#include "services/studies/figures/colour_scale.h"
#include "services/studies/figures/svg.h"

namespace likeness::studies {
namespace {

constexpr int kMostCells = 500;    // Along a side.
constexpr int kLeastPixels = 600;  // Viewers blur an image that they have to enlarge.
constexpr double kLabelSize = 7.5;
constexpr double kMostLabelWidth = 64;

int64_t StimulusCount(const v1::Array& rdms) {
  return StimuliForPairs(rdms.dimensions().rbegin()->size());
}

int64_t StimuliPerCell(const v1::Array& rdms) {
  return (StimulusCount(rdms) + kMostCells - 1) / kMostCells;
}

struct Cells {
  int side;
  std::vector<uint8_t> shades;
  double least = std::numeric_limits<double>::infinity();
  double greatest = -least;
};

absl::StatusOr<Cells> ShadeCells(const v1::Array& rdms, std::span<const int64_t> indices,
                                 Context& context) {
  const int64_t stimuli = StimulusCount(rdms);
  const int64_t block = StimuliPerCell(rdms);
  const int side = (stimuli + block - 1) / block;
  std::vector<double> sums(side * side);
  std::vector<int> counts(side * side);
  const ArrayReader reader(rdms, context.chunks());
  std::vector<double> row;
  for (int64_t turn = 0; turn < std::ssize(indices) * (stimuli - 1); ++turn) {
    const int64_t index = indices[turn / (stimuli - 1)], a = turn % (stimuli - 1);
    RETURN_IF_ERROR(context.KeepGoing());
    row.resize(stimuli - a - 1);
    RETURN_IF_ERROR(
        reader.Read(index * PairCount(stimuli) + PairIndex(a, a + 1, stimuli), std::span(row)));
    for (int64_t b = a + 1; b < stimuli;) {
      const int64_t cell = a / block * side + b / block;
      for (const int64_t end = std::min(stimuli, (b / block + 1) * block); b < end; ++b) {
        if (!std::isfinite(row[b - a - 1])) continue;
        sums[cell] += row[b - a - 1];
        ++counts[cell];
      }
    }
  }
  Cells cells{side, std::vector<uint8_t>(side * side, kMissingShade)};
  for (int cell = 0; cell < side * side; ++cell) {
    if (counts[cell] == 0) continue;
    cells.least = std::min(cells.least, sums[cell] / counts[cell]);
    cells.greatest = std::max(cells.greatest, sums[cell] / counts[cell]);
  }
  for (int a = 0; a < side; ++a) {
    // A block of one stimulus has no pair with itself.
    if (block == 1 || a * block + 1 == stimuli) cells.shades[a * side + a] = kBlankShade;
    for (int b = a; b < side; ++b) {
      const int cell = a * side + b;
      if (counts[cell] == 0) continue;
      const double position =
          (sums[cell] / counts[cell] - cells.least) / (cells.greatest - cells.least);
      cells.shades[cell] = cells.shades[b * side + a] =
          std::isfinite(position) ? std::lround(position * (kShades - 1)) : 0;
    }
  }
  return cells;
}

absl::StatusOr<std::string> ToPng(const Cells& cells) {
  const int zoom = std::max(1, kLeastPixels / cells.side);
  const int width = cells.side * zoom;
  std::vector<uint8_t> pixels(width * width);
  for (int y = 0; y < width; ++y) {
    for (int x = 0; x < width; ++x) {
      pixels[y * width + x] = cells.shades[y / zoom * cells.side + x / zoom];
    }
  }
  return ShadesToPng(pixels, width, Palette::kRising);
}

// All the stimuli if there is room, else the first and every 2nd, 5th, 10th, 20th and so on.
std::vector<int64_t> LabelledStimuli(int64_t stimuli) {
  constexpr int kRoomForAll = 30;
  constexpr int kMostWhenThinned = 20;
  int64_t stride = 1;
  for (int step = 0; stimuli > kRoomForAll && stimuli > stride * kMostWhenThinned; ++step) {
    stride = step % 3 == 1 ? stride * 5 / 2 : stride * 2;
  }
  std::vector<int64_t> labelled;
  if (stride > 2) labelled.push_back(0);
  for (int64_t i = stride - 1; i < stimuli; i += stride) labelled.push_back(i);
  return labelled;
}

absl::Status DrawScale(const Cells& cells, double left, double top, double width, Svg& svg) {
  const TextStyle style{.size = kLabelSize, .colour = kFaintInk};
  if (std::ranges::count(cells.shades, kMissingShade) > 0) {
    width -= 46;
    svg.Rectangle(left + width + 9, top, 6, 6, kMissingColour);
    svg.Text(left + width + 18, top + 3, "missing", style);
  }
  if (cells.least > cells.greatest) return absl::OkStatus();
  if (cells.least == cells.greatest) {
    svg.Text(left, top + 3, "Every dissimilarity is " + FigureNumber(cells.least, 3), style);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::string png, RampPng(Palette::kRising));
  svg.Image(left, top, width, 6, png);
  int digits = 3;
  while (digits < 9 && FigureNumber(cells.least, digits) == FigureNumber(cells.greatest, digits)) {
    ++digits;
  }
  svg.Text(left, top + 13, FigureNumber(cells.least, digits), style);
  svg.Text(left + width / 2, top + 13, "Dissimilarity",
           {kLabelSize, TextStyle::kMiddle, kFaintInk});
  svg.Text(left + width, top + 13, FigureNumber(cells.greatest, digits),
           {kLabelSize, TextStyle::kEnd, kFaintInk});
  return absl::OkStatus();
}

}  // namespace

std::string HeatMapKey(const v1::Array& rdms) {
  const int64_t block = StimuliPerCell(rdms);
  // An RDM does not say whether its rows are stimuli or conditions.
  return absl::StrCat("Each RDM has ", StimulusCount(rdms), " rows and columns. ",
                      block == 1
                          ? ""
                          : absl::StrCat("A cell is the mean of the pairs present in a block of ",
                                         block, " by ", block, ". "),
                      "Each map has its own linear scale, from its least to its greatest cell.");
}

absl::StatusOr<std::string> DrawHeatMap(const v1::Array& rdms, std::span<const int64_t> indices,
                                        std::string_view title, Context& context) {
  ASSIGN_OR_RETURN(const Cells cells, ShadeCells(rdms, indices, context));
  ASSIGN_OR_RETURN(const std::string png, ToPng(cells));
  const std::vector<int64_t> labelled = LabelledStimuli(StimulusCount(rdms));
  const double size = labelled.size() > 22 ? 6 : kLabelSize;
  std::vector<std::string> labels;
  double label_width = 0;
  for (const int64_t stimulus : labelled) {
    const std::string label = LabelAt(*rdms.dimensions().rbegin(), stimulus);
    labels.push_back(WrapText(label, size, kMostLabelWidth, 1).front());
    label_width = std::max(label_width, TextWidth(labels.back(), size));
  }

  Svg svg;
  const double left = kMargin + label_width + 4;
  const double side = kOneColumn - left - kMargin;
  double top = kMargin;
  for (const std::string& line : WrapText(title, 11, side, 3)) {
    svg.Text(left, top + 5, line, {.size = 10, .bold = true});
    top += 12;
  }
  top += 3;
  svg.Image(left, top, side, side, png);
  const double bottom = top + side;
  for (size_t i = 0; i < labelled.size(); ++i) {
    const double offset = (labelled[i] + 0.5) * side / (cells.side * StimuliPerCell(rdms));
    svg.Line(left - 2, top + offset, left, top + offset, kFaintInk, 0.4);
    svg.Line(left + offset, bottom, left + offset, bottom + 2, kFaintInk, 0.4);
    svg.Text(left - 4, top + offset, labels[i], {size, TextStyle::kEnd, kFaintInk});
    svg.Text(left + offset, bottom + 4, labels[i],
             {.size = size, .anchor = TextStyle::kEnd, .colour = kFaintInk, .upright = true});
  }
  const double scale_top = bottom + label_width + 10;
  RETURN_IF_ERROR(DrawScale(cells, left, scale_top, side, svg));
  return svg.Finish(kOneColumn, scale_top + 17 + kMargin, title, HeatMapKey(rdms));
}

}  // namespace likeness::studies
