#include "services/studies/figures/contact_sheet.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/ascii.h"
#include "common/data/table.h"
#include "services/studies/figures/figure_columns.h"
#include "services/studies/figures/svg.h"

namespace likeness::studies {
namespace {

constexpr int kMostCells = 100;
constexpr double kLeastPitch = 46;
constexpr double kGap = 2;
constexpr double kLabelSize = 6;
constexpr double kLabelHeight = 7.5;

// Those of the images that the cells show.
v1::StimulusSet Shown(const v1::StimulusSet& all, const std::vector<Sheet::Cell>& cells) {
  std::set<std::string_view> wanted;
  for (const Sheet::Cell& cell : cells) wanted.insert(cell.id);
  v1::StimulusSet shown;
  for (int i = 0; i < all.images_size(); ++i) {
    if (!wanted.contains(all.ids(i))) continue;
    shown.add_ids(all.ids(i));
    *shown.add_images() = all.images(i);
  }
  return shown;
}

std::string Remark(const v1::Column& column, int row) {
  if (!column.texts().empty()) return column.texts(row);
  const double number = column.numbers(row);
  if (std::isnan(number)) return "";
  const bool whole = number == std::round(number);
  return absl::StrCat(column.name(), " ", whole ? FormatNumber(number) : FigureNumber(number, 3));
}

void Label(Svg& svg, double x, double y, double room, std::string_view text, TextStyle style) {
  style.anchor = TextStyle::kMiddle;
  for (const std::string& line : WrapText(text, style.size, room, 1)) svg.Text(x, y, line, style);
}

}  // namespace

absl::StatusOr<Sheet> ReadSheet(const v1::Output& output, const v1::Result& result, Shrink shrink) {
  const v1::ContactSheet& figure = output.figure().contact_sheet();
  const v1::StimulusSet& set = output.data().stimulus_set();
  const v1::Column* remarks = FindColumn(set.attributes(), figure.remark_column());
  if (remarks == nullptr && !figure.remark_column().empty()) {
    return Lacks("column", figure.remark_column());
  }
  Sheet sheet{output.title(), figure.caption(), figure.row_title()};
  for (int i = 0; i < std::min(set.ids_size(), kMostCells); ++i) {
    sheet.cells.push_back({set.ids(i), remarks == nullptr ? "" : Remark(*remarks, i)});
  }
  if (set.ids_size() > kMostCells) {
    absl::StrAppend(&sheet.caption, " The first ", kMostCells, " of ", set.ids_size(),
                    " are shown.");
    absl::StripAsciiWhitespace(&sheet.caption);
  }
  ASSIGN_OR_RETURN(sheet.images, shrink(Shown(set, sheet.cells)));
  if (!figure.originals_output().empty()) {
    ASSIGN_OR_RETURN(const v1::Output* originals, OutputNamed(result, figure.originals_output()));
    ASSIGN_OR_RETURN(sheet.originals, shrink(Shown(originals->data().stimulus_set(), sheet.cells)));
  }
  return sheet;
}

std::string DrawSheet(const Sheet& sheet, double width) {
  struct Row {
    std::string_view title;
    const Thumbnails& images;
  };
  std::vector<Row> rows;
  if (!sheet.originals.empty()) rows.push_back({"Original", sheet.originals});
  rows.push_back({sheet.row_title, sheet.images});

  const double left = kMargin + kLineHeight;
  const int count = sheet.cells.size();
  const int fitting = (width - left - kMargin) / kLeastPitch;
  const int columns = std::clamp(count, (fitting + 1) / 2, fitting);  // A few are drawn larger.
  const double pitch = (width - left - kMargin) / columns, side = pitch - kGap;
  const bool has_remarks = std::ranges::any_of(
      sheet.cells, [](const Sheet::Cell& cell) { return !cell.remark.empty(); });
  const double band = rows.size() * pitch + (has_remarks ? 2 : 1) * kLabelHeight + 2 * kGap;

  Svg svg;
  for (int i = 0; i < count; ++i) {
    const auto& [id, remark] = sheet.cells[i];
    const int line = i / columns;
    const double x = left + i % columns * pitch;
    double y = kMargin + line * band;
    svg.BeginGroup(id);
    for (const Row& row : rows) {
      if (i % columns == 0) {
        Label(svg, left - kLineHeight / 2, y + side / 2, pitch, row.title,
              {.size = kLabelSize, .colour = kFaintInk, .upright = true});
      }
      if (const auto image = row.images.find(id); image != row.images.end()) {
        svg.Photograph(x, y, side, image->second);
      }
      y += pitch;
    }
    Label(svg, x + side / 2, y + kLabelSize / 2, side - kGap, id, {kLabelSize});
    Label(svg, x + side / 2, y + kLabelSize / 2 + kLabelHeight, side - kGap, remark,
          {.size = kLabelSize, .colour = kFaintInk});
    svg.EndGroup();
  }
  const int lines = (count + columns - 1) / columns;
  return svg.Finish(width, 2 * kMargin + lines * band, sheet.title, sheet.caption);
}

}  // namespace likeness::studies
