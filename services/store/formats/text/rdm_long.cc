// RDMs whose text has a row for each pair: [participant,] a, b, dissimilarity.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "absl/strings/str_format.h"
#include "common/data/array.h"
#include "common/data/names.h"
#include "common/data/natural_order.h"
#include "common/data/spelling.h"
#include "common/errors/wording.h"
#include "services/store/formats/labels.h"
#include "services/store/formats/rdm_layout.h"
#include "services/store/formats/text/rdm_tables.h"

namespace likeness::store {
namespace {

constexpr size_t kMostIdColumns = 16;

struct Roles {
  std::vector<int> dimensions;
  std::vector<int> pair;
  int value = -1;
};

bool MayNameSimilarities(std::string_view name) {
  return NamesSimilarities(name) || NamesCoefficients(name) || NamesRatings(name);
}

bool NamesValues(std::string_view name) {
  return NamesDissimilarities(name) || MayNameSimilarities(name) || IsOneOf(name, "value");
}

bool EndsWith(const Columned& columns, std::span<const std::string_view> names) {
  return columns.names.size() >= names.size() &&
         std::ranges::equal(std::span(columns.names).last(names.size()), names);
}

// Such as "rock_a" and "rock_b".
bool AreTwins(std::string_view a, std::string_view b) {
  return a.size() == b.size() && std::inner_product(a.begin(), a.end(), b.begin(), 0, std::plus(),
                                                    std::not_equal_to()) == 1;
}

class RoleFinder {
 public:
  RoleFinder(const Sheet& sheet, const Columned& columns, const v1::ImportRequest& request)
      : sheet_(sheet), columns_(columns), request_(request) {
    for (int column = 0; column < sheet.width(); ++column) {
      const bool row_numbers = column == 0 && columns.first_row > 0 && name(0).empty();
      if (!row_numbers) free_.push_back(column);
    }
  }

  absl::StatusOr<Roles> Find() {
    RETURN_IF_ERROR(
        AtField("participant_column", TakeNamed(request_.participant_column(), roles_.dimensions)));
    for (const std::string& wanted : request_.pair_columns()) {
      RETURN_IF_ERROR(AtField("pair_columns", TakeNamed(wanted, roles_.pair)));
    }
    std::vector<int> value;
    RETURN_IF_ERROR(AtField("value_column", TakeNamed(request_.value_column(), value)));
    const std::vector<std::string>& names = columns_.names;
    const bool exported =
        EndsWith(columns_, kLongColumns) || EndsWith(columns_, kUnlabelledLongColumns);
    if (exported && roles_.pair.empty()) {
      roles_.pair = TakeAll(
          [&](int column) { return column == sheet_.width() - 3 || column == sheet_.width() - 2; });
    }
    if (value.empty()) {
      value = TakeAll([&](int column) {
        return NamesValues(name(column)) && !IsText(column) && !(exported && name(column) == "rdm");
      });
    }
    if (roles_.dimensions.empty())
      roles_.dimensions = TakeAll([&](int column) { return NamesParticipants(name(column)); });
    const bool value_guessed = value.empty();
    if (value.empty() && !free_.empty() &&
        free_.size() + roles_.pair.size() <= (columns_.first_row > 0 ? 3 : 4)) {
      value = TakeAll([last = free_.back()](int column) { return column == last; });
    }
    if (roles_.pair.empty()) FindPair();
    // Without a header, a fourth column is the participant only if it comes first and repeats.
    if (value_guessed && roles_.pair.size() == 2 && !free_.empty() &&
        (free_[0] != 0 || (sheet_.rows() > 3 && !Repeats({0, 1})))) {
      value.clear();
    }
    if (roles_.pair.size() != 2 || value.size() != 1) {
      return BadInput(
          "It seems to have a row for each pair, but which columns hold ",
          roles_.pair.size() != 2 ? "the two stimuli" : "the dissimilarity",
          " is not plain. Name them with "
          "--pair-columns (twice) and --value-column.",
          columns_.first_row > 0 ? " Its columns are " + QuotedList(names, 12) + "." : "");
    }
    roles_.value = value[0];
    FindDimensions(exported);
    return roles_;
  }

  const std::vector<int>& unused() const { return free_; }

  // Two columns of stimuli hold much the same ids, and no fractions.
  bool ShareIds(int a, int b) const {
    absl::flat_hash_set<std::string_view> ids[2];
    for (int row = columns_.first_row; row < sheet_.rows(); ++row) {
      for (const int side : {0, 1}) {
        const int column = side ? b : a;
        if (ids[side].insert(sheet_.at(row, column)).second && !sheet_.IsWhole(row, column) &&
            !IsText(column))
          return false;
      }
    }
    const size_t shared =
        std::ranges::count_if(ids[0], [&](std::string_view id) { return ids[1].contains(id); });
    return 3 * shared + 2 >= ids[0].size() + ids[1].size();
  }

 private:
  const std::string& name(int column) const { return columns_.names[column]; }
  bool IsText(int column) const {
    return sheet_.IsLabel(columns_.first_row, column) || sheet_.IsLabel(sheet_.rows() - 1, column);
  }

  template <typename Test>
  std::vector<int> TakeAll(Test test) {
    const auto taken = std::ranges::stable_partition(free_, std::not_fn(test));
    std::vector<int> columns(taken.begin(), taken.end());
    free_.erase(taken.begin(), taken.end());
    return columns;
  }

  absl::Status TakeNamed(const std::string& wanted, std::vector<int>& role) {
    if (wanted.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(role.emplace_back(), ColumnNamed(columns_, wanted));
    if (std::erase(free_, role.back()) == 0)
      return BadInput("The column ", Quoted(wanted), " cannot serve twice.");
    return absl::OkStatus();
  }

  // Whether two rows agree in all these columns.
  bool Repeats(const std::vector<int>& columns) const {
    absl::flat_hash_set<size_t> seen;
    for (int row = columns_.first_row; row < sheet_.rows(); ++row) {
      size_t hash = 0;
      for (const int column : columns) hash = absl::HashOf(hash, sheet_.at(row, column));
      if (!seen.insert(hash).second) return true;
    }
    return false;
  }

  // Besides the participant, a column is a dimension only if pairs would repeat without it.
  void FindDimensions(bool exported) {
    std::vector<int>& dimensions = roles_.dimensions;
    const int participant = dimensions.empty() ? -1 : dimensions[0];
    for (const int column : TakeAll([&](int column) {
           if (column >= int{kMostIdColumns}) return false;
           if (IsOneOf(name(column), "id")) return participant < 0 && Repeats({column});
           if (exported) return !IsOneOf(name(column), "trial trial_index trial_number index rt");
           return participant < 0 &&
                  (columns_.first_row == 0 || IsOneOf(name(column), "model layer rdm name"));
         })) {
      dimensions.push_back(column);
    }
    if (request_.participant_column().empty()) std::ranges::sort(dimensions);
    for (size_t i = dimensions.size(); i-- > 0;) {
      // A table without a header has the participant first, even if there is only one.
      if (dimensions[i] == participant || (columns_.first_row == 0 && dimensions[i] == 0)) continue;
      std::vector<int> others = dimensions;
      others.erase(others.begin() + i);
      others.insert(others.end(), roles_.pair.begin(), roles_.pair.end());
      if (Repeats(others)) continue;
      free_.push_back(dimensions[i]);
      dimensions.erase(dimensions.begin() + i);
    }
    std::ranges::sort(free_);
  }

  void FindPair() {
    std::vector<std::vector<int>> pairs, twins;
    const size_t count = std::min(free_.size(), kMostIdColumns);
    for (size_t i = 0; i < count; ++i) {
      for (size_t j = i + 1; j < count; ++j) {
        const int a = free_[i], b = free_[j];
        if (count > 2 && !ShareIds(a, b)) continue;
        pairs.push_back({a, b});
        // Without a header, the participant comes first.
        if (columns_.first_row > 0 ? AreTwins(name(a), name(b)) : i + 2 == count)
          twins.push_back({a, b});
      }
    }
    if (pairs.size() > 1) pairs = twins;
    if (pairs.size() != 1) return;
    roles_.pair =
        TakeAll([&](int column) { return column == pairs[0][0] || column == pairs[0][1]; });
  }

  const Sheet& sheet_;
  const Columned& columns_;
  const v1::ImportRequest& request_;
  std::vector<int> free_;
  Roles roles_;
};

// The distinct labels of some columns in natural order, and each cell's index among them.
struct Coded {
  std::vector<std::string> labels;
  std::vector<int> codes;  // Row by row.
};

absl::StatusOr<Coded> Encode(const Sheet& sheet, int first_row, const std::vector<int>& columns,
                             bool stimuli) {
  Coded coded;
  std::vector<std::string> seen, as_integers;
  absl::flat_hash_map<std::string_view, int> code_of;
  for (int row = first_row; row < sheet.rows(); ++row) {
    for (const int column : columns) {
      const auto [entry, added] = code_of.try_emplace(sheet.at(row, column), seen.size());
      if (added) {
        if (entry->first.empty())
          return BadInput("In line ", sheet.line(row), ", column ", column + 1, " is empty.");
        seen.push_back(stimuli ? StimulusId(sheet.Text(row, column)) : sheet.Text(row, column));
        if (sheet.IsWhole(row, column)) {
          const bool as_float = entry->first.find_first_of(".,") != std::string_view::npos;
          as_integers.push_back(as_float ? absl::StrFormat("%.0f", *sheet.Number(row, column))
                                         : seen.back());
        }
      }
      coded.codes.push_back(entry->second);
    }
  }
  // NumPy writes the id 1 as 1.000e+00.
  if (as_integers.size() == seen.size()) seen = std::move(as_integers);
  coded.labels = seen;
  std::ranges::sort(coded.labels, NaturalLess);
  coded.labels.erase(std::ranges::unique(coded.labels).begin(), coded.labels.end());
  const std::vector<int> sorted = IndicesOf(seen, coded.labels);
  for (int& code : coded.codes) code = sorted[code];
  return coded;
}

// Puts the labels in the order in which they first occur.
void KeepOrderOfRows(Coded& coded) {
  const std::vector<std::string> sorted = std::exchange(coded.labels, {});
  std::vector<int> places(sorted.size(), -1);
  for (int& code : coded.codes) {
    if (places[code] < 0) {
      places[code] = coded.labels.size();
      coded.labels.push_back(sorted[code]);
    }
    code = places[code];
  }
}

// "Cat" and "cat" are two stimuli only if a row compares them, as one would the letters A and a.
absl::Status CheckLetterCase(const Coded& pairs) {
  std::vector<std::string> lower = pairs.labels;
  for (std::string& id : lower) id = Folded(id);
  const std::vector<int> first = IndicesOf(lower, lower);
  for (size_t i = 0; i < pairs.codes.size(); i += 2) {
    const int a = pairs.codes[i], b = pairs.codes[i + 1];
    if (a != b && first[a] == first[b]) return absl::OkStatus();
  }
  for (int i = 0; i < std::ssize(first); ++i) {
    if (first[i] == i) continue;
    return BadInput("The ids ", Quoted(pairs.labels[first[i]]), " and ", Quoted(pairs.labels[i]),
                    " differ only in letter case, letter width or a full stop. Spell them alike "
                    "or, if they are two stimuli, "
                    "give their pair a row.");
  }
  return absl::OkStatus();
}

// A mistyped id would otherwise pass for one more stimulus, with missing pairs.
void NoteRareStimulus(const Coded& pairs, Importing& importing) {
  std::vector<int64_t> rows(pairs.labels.size());
  for (const int code : pairs.codes) ++rows[code];
  const auto [rarest, commonest] = std::ranges::minmax_element(rows);
  if (*rarest * 3 > *commonest) return;
  std::vector<std::string> others = pairs.labels;
  const std::string id = others[rarest - rows.begin()];
  std::erase(others, id);
  importing.Note("The stimulus ", Quoted(id), " is in only ", *rarest,
                 " of the rows, where another is in ", *commonest, ".", DidYouMean(id, others));
}

// Each row fills a cell of a square matrix, so both orders of a pair meet the usual checks.
absl::StatusOr<LabelledTensor> FillSquares(const Sheet& sheet, const Columned& columns,
                                           const Roles& roles, Importing& importing) {
  Context& context = importing.context;
  const int first_row = columns.first_row;
  ASSIGN_OR_RETURN(const std::vector<double> values,
                   ReadNumbers(sheet, first_row, {roles.value}, context));
  LabelledTensor rdms;
  std::vector<int64_t> shape, cells(values.size());
  double elements = 1;
  ASSIGN_OR_RETURN(const Coded pairs, Encode(sheet, first_row, roles.pair, true));
  const int64_t stimuli = std::ssize(pairs.labels);
  if (stimuli < 2) return BadInput("It names fewer than two stimuli.");
  RETURN_IF_ERROR(CheckLetterCase(pairs));
  NoteRareStimulus(pairs, importing);
  const auto add_axis = [&](int64_t size, const int* codes, int step) {
    shape.push_back(size);
    RETURN_IF_ERROR(
        context.RequireMemory((elements *= size) * (sizeof(double) + sizeof(int)), "Its matrices"));
    for (size_t i = 0; i < cells.size(); ++i) cells[i] = cells[i] * size + codes[i * step];
    return absl::OkStatus();
  };
  for (const int column : roles.dimensions) {
    ASSIGN_OR_RETURN(Coded coded, Encode(sheet, first_row, {column}, false));
    // The names of layers need not sort as the network has them.
    const bool layers = IsOneOf(columns.names[column], "layer");
    if (layers) KeepOrderOfRows(coded);
    RETURN_IF_ERROR(add_axis(std::ssize(coded.labels), coded.codes.data(), 1));
    const std::string name = layers ? "layer" : columns.names[column];
    const bool participants = !layers && shape.size() == 1 &&
                              (name.empty() || NamesParticipants(name) || IsOneOf(name, "id") ||
                               columns.names.back() != kLongColumns[2]);
    rdms.dimensions.push_back(
        MakeDimension(participants ? kParticipantDimension : name, shape.back(), coded.labels));
  }
  for (const int side : {0, 1}) RETURN_IF_ERROR(add_axis(stimuli, pairs.codes.data() + side, 2));
  rdms.dimensions.push_back(MakePairDimension(stimuli, pairs.labels));
  if (EndsWith(columns, kUnlabelledLongColumns) && CountFrom(pairs.labels, 1)) {
    rdms.dimensions.back().clear_labels();
  }
  rdms.name = columns.names[roles.value];

  std::vector<double> squares(elements, NAN);
  std::vector<int> row_of(elements, -1);
  for (int i = 0; i < std::ssize(cells); ++i) {
    const int64_t a = pairs.codes[2 * i], b = pairs.codes[2 * i + 1];
    if (const int earlier = std::exchange(row_of[cells[i]], i); earlier >= 0) {
      return BadInput(
          "Lines ", sheet.line(first_row + earlier), " and ", sheet.line(first_row + i),
          " both give the pair ", Quoted(pairs.labels[a]), ", ", Quoted(pairs.labels[b]),
          ". Average repeated trials first (`likeness ratings` does), or name the column "
          "that tells them apart with --participant-column.");
    }
    if (std::isnan(values[i])) continue;
    squares[cells[i]] = values[i];
    if (double& mirror = squares[cells[i] + (b - a) * (stimuli - 1)]; std::isnan(mirror))
      mirror = values[i];
  }
  rdms.tensor = TensorOf(std::move(squares), std::move(shape));
  return rdms;
}

}  // namespace

absl::StatusOr<std::optional<LabelledTensor>> ReadLongRdms(const Sheet& sheet,
                                                           Importing& importing) {
  const v1::ImportRequest& request = importing.request;
  const bool asked = request.layout() == v1::RDM_LAYOUT_LONG || !request.pair_columns().empty() ||
                     !request.value_column().empty() || !request.participant_column().empty();
  if (!asked && (request.layout() || sheet.width() < 3)) return std::nullopt;
  const int last = sheet.rows() - 1;
  if (last == 0 && (request.header() == v1::HEADER_YES || !sheet.Number(0, sheet.width() - 1)))
    return BadInput("It has a header, but no values.");
  int label_columns = 0, value_columns = 0;
  bool has_header = request.header() == v1::HEADER_YES;
  for (int column = 0; column < sheet.width(); ++column) {
    label_columns += sheet.IsLabel(last, column);
    has_header |= !request.header() && !sheet.Number(0, column) && sheet.Number(last, column);
    value_columns += sheet.at(0, column).size() > 3 && NamesValues(sheet.at(0, column)) &&
                     !(sheet.IsLabel(last, column) && sheet.Number(0, sheet.width() - 1));
  }
  // Columns such as rdm1 to rdm9 leave no room for a pair.
  const bool names_values = value_columns > 0 && value_columns + 2 <= sheet.width();
  has_header |= !request.header() && names_values;
  // Whole numbers for ids make a long table look like a matrix. It must then prove itself.
  const bool tall = sheet.rows() - has_header > sheet.width();
  const bool certain =
      asked || (label_columns >= 2 && (tall || label_columns + 1 >= sheet.width() || names_values));
  if (!certain && !names_values && !(tall && sheet.width() <= 4 + sheet.at(0, 0).empty()))
    return std::nullopt;
  const absl::StatusOr<Columned> columns = NameColumns(sheet, has_header);
  if (!columns.ok() && !certain && !(tall && names_values)) return std::nullopt;
  RETURN_IF_ERROR(columns.status());

  if (sheet.rows() == columns->first_row) return std::nullopt;
  RoleFinder finder(sheet, *columns, request);
  const absl::StatusOr<Roles> roles = finder.Find();
  if (!certain && !(tall && names_values) &&
      (!roles.ok() || !finder.ShareIds(roles->pair[0], roles->pair[1]))) {
    return std::nullopt;
  }
  RETURN_IF_ERROR(roles.status());

  const std::string& value_name = columns->names[roles->value];
  if (MayNameSimilarities(value_name) && !request.dissimilarities() &&
      !request.has_highest_similarity()) {
    return MayBeSimilarities(value_name);
  }
  std::vector<std::string> unused;
  for (const int column : finder.unused()) {
    const std::string& name = columns->names[column];
    unused.push_back(name.empty() ? absl::StrCat("column ", column + 1) : name);
  }
  if (!unused.empty()) importing.Note("These columns were left out: ", QuotedList(unused), ".");
  return FillSquares(sheet, *columns, *roles, importing);
}

}  // namespace likeness::store
