#include "services/embedding/stimuli/stored_faces.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "common/data/columns.h"
#include "common/data/names.h"
#include "common/data/spelling.h"
#include "common/errors/wording.h"

namespace likeness::embedding {
namespace {

constexpr int kDlibPoints = 68;
// Those of dlib's points, first and count, whose mean is each of our five.
constexpr std::pair<int, int> kDlibRuns[] = {{36, 6}, {42, 6}, {30, 1}, {48, 1}, {54, 1}};

// The columns whose mean is one coordinate.
using Coordinate = std::vector<const v1::Column*>;

// Letter case, spaces and underscores do not count, but a name in lower case goes first: OpenFace
// has pixels under x_0, and millimetres under X_0.
class NamedColumns {
 public:
  explicit NamedColumns(const v1::Table& table) {
    for (const v1::Column& column : table.columns()) {
      const bool lower = column.name() == absl::AsciiStrToLower(column.name());
      if (lower || !Find(column.name())) by_key_[Key(column.name())] = &column;
    }
  }
  const v1::Column* Find(std::string_view name) const {
    const auto found = by_key_.find(Key(name));
    return found == by_key_.end() ? nullptr : found->second;
  }
  absl::StatusOr<const v1::Column*> Require(std::string_view name) const {
    if (const v1::Column* column = Find(name)) return column;
    return BadInput("It has no column ", Quoted(name),
                    ". Give the table that `detect` writes, or dlib's 68 landmarks in the columns "
                    "x0, y0 … x67, y67.");
  }

 private:
  static std::string Key(std::string_view name) {
    return absl::StrReplaceAll(absl::AsciiStrToLower(name), {{"_", ""}, {" ", ""}});
  }
  std::map<std::string, const v1::Column*> by_key_;
};

// The x and y of each landmark, and then any sides of the box.
absl::StatusOr<std::vector<Coordinate>> FindCoordinates(const NamedColumns& columns, bool is_dlib,
                                                        bool needs_boxes) {
  const int origin = columns.Find("x0") ? 0 : 1;
  if (is_dlib && columns.Find(absl::StrCat("x", origin + kDlibPoints))) {
    return BadInput("It has more than dlib's 68 landmarks, so their order is not known.");
  }
  if (is_dlib) RETURN_IF_ERROR(columns.Require(absl::StrCat("x", origin + 67)).status());
  std::vector<Coordinate> coordinates;
  for (size_t i = 0; i < kLandmarkNames.size(); ++i) {
    for (const char* axis : {"x", "y"}) {
      Coordinate& coordinate = coordinates.emplace_back();
      for (int point = 0; point < (is_dlib ? kDlibRuns[i].second : 1); ++point) {
        const std::string name = is_dlib ? absl::StrCat(axis, origin + kDlibRuns[i].first + point)
                                         : absl::StrCat(kLandmarkNames[i], "_", axis);
        ASSIGN_OR_RETURN(coordinate.emplace_back(), columns.Require(name));
      }
    }
  }
  if (!needs_boxes) return coordinates;
  for (const char* side : {"left", "top", "right", "bottom"}) {
    if (!columns.Find(side)) {
      return BadInput("It has no column ", Quoted(side),
                      ", so it gives no boxes. Align by ffhq or by landmarks.");
    }
    coordinates.push_back({columns.Find(side)});
  }
  return coordinates;
}

// Nothing, if the row is empty.
absl::StatusOr<std::optional<Face>> ReadFace(const std::vector<Coordinate>& coordinates, int row) {
  constexpr double kFarthest = 1e6;
  const auto is_empty = [&](const Coordinate& each) { return CellText(*each[0], row).empty(); };
  if (std::ranges::all_of(coordinates, is_empty)) return std::nullopt;
  float values[14] = {};
  for (size_t i = 0; i < coordinates.size(); ++i) {
    double sum = 0;
    for (const v1::Column* column : coordinates[i]) {
      const std::string text = CellText(*column, row);
      double value;
      if (!absl::SimpleAtod(text, &value) || !(std::abs(value) < kFarthest)) {
        return BadInput("The column ", Quoted(column->name()), " has ",
                        text.empty() ? "nothing" : Quoted(text),
                        " in place of a pixel's position.");
      }
      sum += value;
    }
    values[i] = sum / coordinates[i].size();
  }
  Face face = {.box = {values[10], values[11], values[12], values[13]}};
  for (int i = 0; i < 5; ++i) face.landmarks[i] = {values[2 * i], values[2 * i + 1]};
  return face;
}

// Finds a stimulus by its id or its file's name. A spreadsheet may have dropped leading zeros.
class IdFinder {
 public:
  explicit IdFinder(const v1::StimulusSet& stimuli)
      : ids_(stimuli.ids().begin(), stimuli.ids().end()) {
    for (const std::string& id : ids_) {
      const auto [entry, is_new] = by_number_.emplace(WithoutZeros(id), id);
      if (!is_new) entry->second.clear();
    }
  }
  // Empty if the cell names none.
  std::string Find(const v1::Column& column, int row) const {
    const std::string cell = CellText(column, row), id = StimulusId(cell);
    if (ids_.contains(cell)) return cell;
    if (ids_.contains(id)) return id;
    const auto found = column.texts().empty() ? by_number_.find(id) : by_number_.end();
    return found == by_number_.end() ? "" : found->second;
  }

 private:
  std::set<std::string> ids_;
  std::map<std::string, std::string> by_number_;
};

// Of those whose name suits, the one that names the most stimuli.
absl::StatusOr<const v1::Column*> FindIdColumn(const v1::Table& table, const IdFinder& ids,
                                               const std::string& example) {
  const v1::Column* best = nullptr;
  int most = -1;
  for (const v1::Column& column : table.columns()) {
    if (!NamesStimuli(column.name()) && !IsOneOf(column.name(), "path photo")) continue;
    int named = 0;
    for (int row = 0; row < RowCount(column); ++row) named += !ids.Find(column, row).empty();
    if (named <= most) continue;
    best = &column;
    most = named;
  }
  if (most > 0) return best;
  if (best == nullptr) return BadInput("It needs a column \"stimulus\" with the images' ids.");
  if (RowCount(table) == 0) return BadInput("It has no rows.");
  return BadInput("Its column ", Quoted(best->name()), " names none of the images: it has ",
                  Quoted(CellText(*best, 0)), ", where their ids are such as ", Quoted(example),
                  ".");
}

absl::StatusOr<std::map<std::string, Face>> Join(const v1::Table& table, const v1::Column* chosen,
                                                 const std::vector<Coordinate>& coordinates,
                                                 const v1::StimulusSet& stimuli) {
  const IdFinder ids(stimuli);
  ASSIGN_OR_RETURN(const v1::Column* id_column, FindIdColumn(table, ids, stimuli.ids(0)));
  struct Candidates {
    std::vector<Face> all, marked;
  };
  std::map<std::string, Candidates> by_id;
  for (int row = 0; row < RowCount(table); ++row) {
    const std::string id = ids.Find(*id_column, row);
    if (id.empty()) continue;
    const absl::StatusOr<std::optional<Face>> face = ReadFace(coordinates, row);
    RETURN_IF_ERROR(Within("The row of " + Quoted(id), face.status()));
    if (!face->has_value()) continue;
    by_id[id].all.push_back(**face);
    if (chosen && IsOneOf(CellText(*chosen, row), "1 true")) by_id[id].marked.push_back(**face);
  }
  std::map<std::string, Face> faces;
  std::vector<std::string> unclear;
  for (const auto& [id, candidates] : by_id) {
    const auto& [all, marked] = candidates;
    if (marked.size() == 1 || all.size() == 1) {
      faces[id] = marked.empty() ? all[0] : marked[0];
    } else {
      unclear.push_back(id);
    }
  }
  if (unclear.empty()) return faces;
  return BadInput("It has several faces for ", QuotedList(unclear, 20),
                  ". Keep one row for each image, or mark one with 1 in a column \"chosen\".");
}

}  // namespace

absl::StatusOr<StoredFaces> StoredFaces::Read(const v1::Input& table,
                                              const v1::StimulusSet& stimuli, bool needs_boxes) {
  const NamedColumns columns(table.value().table());
  const bool is_dlib = !columns.Find("left_eye_x") && columns.Find("x1");
  ASSIGN_OR_RETURN(const auto coordinates, FindCoordinates(columns, is_dlib, needs_boxes));
  StoredFaces stored;
  ASSIGN_OR_RETURN(stored.faces_,
                   Join(table.value().table(), columns.Find("chosen"), coordinates, stimuli));
  stored.methods_ = absl::StrCat(
      "Each face's landmarks were taken from the table ", Quoted(table.label()),
      is_dlib ? " (68 points, of which the six of each eye were averaged)." : " (five points).");
  return stored;
}

absl::StatusOr<const Face*> StoredFaces::Find(const std::string& id, Size upright) const {
  const auto found = faces_.find(id);
  if (found == faces_.end()) return nullptr;
  const Landmarks& points = found->second.landmarks;
  // Within the image, or beyond it by no more than this share of its longer side.
  const auto within = [&](double share) {
    const double slack = share * std::max(upright.width, upright.height);
    return [=](Point point) {
      return point.x >= -slack && point.x <= upright.width + slack && point.y >= -slack &&
             point.y <= upright.height + slack;
    };
  };
  if (std::ranges::none_of(points, within(0)) || !std::ranges::all_of(points, within(0.5))) {
    return BadInput("Its landmarks lie outside its ", upright.width, " × ", upright.height,
                    " pixels. Give those of this image, upright and at this size.");
  }
  if (std::hypot(points[3].x - points[0].x, points[3].y - points[0].y) < 1) {
    return BadInput("Its eyes and mouth lie within one pixel. Give the landmarks in pixels.");
  }
  // FFHQ's frame would come out turned at random.
  const Point &left = points[0], &right = points[1];
  if ((right.x - left.x) * (points[3].y + points[4].y - 2 * left.y) <=
      (right.y - left.y) * (points[3].x + points[4].x - 2 * left.x)) {
    return BadInput(
        "Its landmarks are those of a mirror image. Left and right must be the image's, not the "
        "person's, and y must count from the top.");
  }
  return &found->second;
}

}  // namespace likeness::embedding
