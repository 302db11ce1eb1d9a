#include "services/statistics/recognition/false_alarms.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/errors/wording.h"
#include "services/statistics/analyses/phrases.h"

namespace likeness::statistics::recognition {
namespace {

constexpr size_t kMostFits = 700, kMostPredictors = 500;
constexpr char kChooseFits[] = " Say which terms to fit together in fits (--fit).";

std::vector<std::string> NamesOf(std::span<const Term> terms) {
  std::vector<std::string> names;
  for (const Term& term : terms) names.push_back(term.name);
  return names;
}

std::vector<Regression> DefaultSets(std::span<const Term> terms) {
  std::vector<std::vector<int>> sets;
  std::vector<int> categorical, attributes, all(terms.size());
  std::iota(all.begin(), all.end(), 0);
  for (const int term : all) {
    sets.push_back({term});
    if (terms[term].categorical()) categorical.push_back(term);
    if (!terms[term].is_distance) attributes.push_back(term);
  }
  for (const std::vector<int>& base : {categorical, attributes}) {
    sets.push_back(base);
    for (const int term : all) {
      if (std::ranges::count(base, term) == 0) sets.emplace_back(base).push_back(term);
    }
  }
  sets.push_back(all);
  std::vector<Regression> regressions;
  std::set<std::vector<int>> seen = {{}};
  for (std::vector<int>& set : sets) {
    std::ranges::sort(set);
    if (seen.insert(set).second) regressions.push_back({.terms = set});
  }
  return regressions;
}

// A term's own name may hold a "+", so the longest name that fits is taken.
absl::StatusOr<std::vector<int>> ParseSum(std::string_view text, std::span<const Term> terms) {
  const std::vector<std::string_view> pieces = absl::StrSplit(text, '+');
  std::set<int> found;
  for (auto first = pieces.begin(); first != pieces.end();) {
    auto last = pieces.end();
    for (; last != first; --last) {
      const std::string_view name = absl::StripAsciiWhitespace({first->begin(), (last - 1)->end()});
      auto term = std::ranges::find(terms, name, &Term::name);
      if (term == terms.end()) {
        term = std::ranges::find_if(
            terms, [&](const Term& each) { return absl::EqualsIgnoreCase(each.name, name); });
      }
      if (term == terms.end()) continue;
      found.insert(term - terms.begin());
      break;
    }
    if (last == first) {
      const std::string_view name = absl::StripAsciiWhitespace(*first);
      return BadInput(Quoted(name), " is not a term.", DidYouMean(name, NamesOf(terms)),
                      " The terms are ", QuotedList(NamesOf(terms), 30), ". A column becomes one ",
                      "through ", Option("numeric"), " or ", Option("categorical"), ".");
    }
    first = last;
  }
  return std::vector(found.begin(), found.end());
}

absl::StatusOr<std::vector<Regression>> SetsOf(const v1::MemoryRequest& request,
                                               std::span<const Term> terms) {
  if (request.fits_size() > kMostFits)
    return BadInput("There may be ", kMostFits, " fits at most.");
  std::vector<Regression> sets;
  if (request.fits().empty()) sets = DefaultSets(terms);
  for (const std::string& text : request.fits()) {
    if (std::ranges::count(text, '+') > kMostPredictors) {
      return BadInput(Quoted(text), " has over ", kMostPredictors, " terms.");
    }
    Regression& set = sets.emplace_back();
    absl::StatusOr<std::vector<int>> sum = ParseSum(text, terms);
    if (const size_t equals = text.find('='); !sum.ok() && equals != text.npos) {
      set.name = absl::StripAsciiWhitespace(text.substr(0, equals));
      sum = ParseSum(text.substr(equals + 1), terms);
    }
    ASSIGN_OR_RETURN(set.terms, std::move(sum));
  }
  std::set<std::string> names;
  for (Regression& set : sets) {
    if (set.name.empty()) {
      set.name = absl::StrJoin(set.terms, " + ",
                               [&](std::string* out, int term) { *out += terms[term].name; });
    }
    if (!names.insert(set.name).second)
      return BadInput("Two fits are called ", Quoted(set.name), ".");
  }
  return sets;
}

class Builder {
 public:
  Builder(const OldNewTrials& test, std::span<const Term> terms, FalseAlarms& found)
      : test_(test), terms_(terms), found_(found) {
    std::set<int> used;
    for (const Regression& regression : found.regressions) {
      used.insert(regression.terms.begin(), regression.terms.end());
    }
    used_.assign(used.begin(), used.end());
  }

  // Beyond this, the squares in a fit overflow or vanish.
  static absl::Status CheckScale(const Term& term, std::span<const int> rows) {
    double largest = 0;
    for (const int row : rows) largest = std::max(largest, std::abs(term.values[row]));
    if (largest == 0 || (largest >= 1e-100 && largest <= 1e100)) return absl::OkStatus();
    return BadInput("The values of ", Quoted(term.name), " reach ", largest,
                    ", and must reach from 1e-100 to 1e100. Give them in another unit.");
  }

  absl::Status ChooseRows() {
    std::vector<int>& rows = found_.rows;
    for (int row = 0; row < test_.trials.size(); ++row) {
      if (!test_.old[row] && !std::isnan(test_.said_old[row])) rows.push_back(row);
    }
    for (const int term : used_) {
      const auto lacks = [&](int row) { return std::isnan(terms_[term].values[row]); };
      const auto first = std::ranges::find_if(rows, lacks);
      if (first == rows.end()) continue;
      const std::string place = test_.trials.Place(*first), name = Quoted(terms_[term].name);
      const int left_out = std::erase_if(rows, lacks);
      if (rows.empty()) return BadInput("No new trial is left that has a value of ", name, ".");
      found_.notes.push_back(absl::StrCat("Left out of every regression for lacking ", name, ": ",
                                          Counted(left_out, "trial"), " (first at ", place, ")."));
    }
    if (rows.empty()) return BadInput("No new trial was answered, so there is nothing to regress.");
    for (const int term : used_) RETURN_IF_ERROR(CheckScale(terms_[term], rows));
    NumberKinds();
    std::vector<int64_t> keys(test_.trials.size());
    for (const int row : rows) {
      keys[row] =
          2 * (test_.StimulusOf(row) * std::ssize(test_.recordings) + test_.recording_of[row]) +
          (test_.said_old[row] == 1);
    }
    // Rows that tie on all of this are interchangeable.
    std::ranges::sort(rows, [&](int a, int b) {
      if (keys[a] != keys[b]) return keys[a] < keys[b];
      return std::ranges::lexicographical_compare(
          used_, used_, {}, [&](int term) { return terms_[term].values[a]; },
          [&](int term) { return terms_[term].values[b]; });
    });
    return absl::OkStatus();
  }

  absl::Status GroupTrials() {
    const std::vector<int>& rows = found_.rows;
    BinaryTrials& trials = found_.trials;
    std::vector<int> patterns(rows.size(), -1);  // For each kind.
    std::vector<std::vector<int>> participants(test_.participants.size());
    for (int i = 0; i < std::ssize(rows); ++i) {
      if (i == 0 || test_.StimulusOf(rows[i]) != test_.StimulusOf(rows[i - 1])) {
        trials.items.emplace_back();
      }
      int& pattern = patterns[kinds_[rows[i]]];
      if (pattern < 0) {
        pattern = trials.patterns.size();
        trials.patterns.push_back({int(trials.items.size()) - 1, i});
      }
      trials.pattern_of.push_back(pattern);
      trials.patterns[pattern].trials += 1;
      trials.patterns[pattern].alarms += test_.said_old[rows[i]];
      trials.items.back().push_back(i);
      trials.outcome.push_back(test_.said_old[rows[i]]);
      trials.participant_of.push_back(test_.recordings[test_.recording_of[rows[i]]].participant);
      participants[trials.participant_of.back()].push_back(i);
    }
    std::erase_if(participants, [](const std::vector<int>& own) { return own.empty(); });
    trials.participants = std::move(participants);
    for (const std::vector<int>& item : trials.items) {
      double alarms = 0;
      for (const int i : item) alarms += trials.outcome[i];
      found_.probabilities.push_back(alarms / item.size());
    }
    const auto [least, most] = std::ranges::minmax(found_.probabilities);
    if (least < most) return absl::OkStatus();
    return AtField("trials", BadInput("Every new stimulus has a false-alarm rate of ", least,
                                      ", so there is nothing for a regression to explain."));
  }

  absl::Status ListPredictors() {
    found_.predictors = {{-1, "(intercept)"}};
    codes_ = {NAN};
    for (const int index : used_) {
      const Term& term = terms_[index];
      if (!term.categorical()) {
        found_.predictors.push_back({index, term.name});
        codes_.push_back(NAN);
        continue;
      }
      ASSIGN_OR_RETURN(const std::set<double> codes, LevelsOfItems(term));
      const std::string& reference = term.levels[*codes.begin()];
      if (codes.size() == 1) {
        return BadInput("The term ", Quoted(term.name), " has only one level among the new ",
                        "stimuli, ", Quoted(reference), ".", kChooseFits);
      }
      for (auto code = std::next(codes.begin()); code != codes.end(); ++code) {
        found_.predictors.push_back({index, term.name, term.levels[*code] + " - " + reference});
        codes_.push_back(*code);
      }
      if (codes_.size() <= kMostPredictors) continue;
      return BadInput("With the ", codes.size(), " levels of ", Quoted(term.name),
                      " there are over ", kMostPredictors, " predictors.", kChooseFits);
    }
    for (Regression& regression : found_.regressions) {
      for (int p = 0; p < std::ssize(codes_); ++p) {
        if (p == 0 || std::ranges::binary_search(regression.terms, found_.predictors[p].term)) {
          regression.predictors.push_back(p);
        }
      }
    }
    return absl::OkStatus();
  }

  void AverageItems() {
    const auto& items = found_.trials.items;
    found_.item_predictors = Matrix(codes_.size(), items.size());
    for (const BinaryTrials::Pattern& pattern : found_.trials.patterns) {
      const std::vector<int>& item = items[pattern.item];
      for (size_t p = 0; p < codes_.size(); ++p) {
        // From the first value, so that the mean of equal values is that value.
        const double first = Value(p, item[0]);
        found_.item_predictors(p, pattern.item) +=
            pattern.first_trial == item[0]
                ? first
                : (Value(p, pattern.first_trial) - first) * (pattern.trials / item.size());
      }
    }
  }

  absl::Status FitItems(Regression& regression) const {
    const int count = regression.predictors.size(), items = found_.probabilities.size();
    if (count >= items) {
      return BadInput("The fit ", Quoted(regression.name), " has ", count, " coefficients, which ",
                      "is too many for ", Counted(items, "new stimulus", "new stimuli"), ".",
                      kChooseFits);
    }
    Matrix predictors(count, items);
    for (int j = 0; j < count; ++j) {
      std::ranges::copy(found_.item_predictors.row(regression.predictors[j]),
                        predictors.row(j).begin());
    }
    const LeastSquares squares(std::move(predictors));
    std::vector<std::string> collinear;
    for (const int j : squares.collinear()) {
      if (j > 0) collinear.push_back(found_.predictors[regression.predictors[j]].name);
    }
    collinear.erase(std::unique(collinear.begin(), collinear.end()), collinear.end());
    if (collinear.size() == 1) {
      return BadInput("The term ", Quoted(collinear[0]), " is the same for every new stimulus, ",
                      "so it predicts nothing. Leave it out.");
    }
    if (!collinear.empty()) {
      return BadInput("The terms ", QuotedList(collinear), " are collinear over the new stimuli, ",
                      "so one fit cannot tell them apart.", kChooseFits);
    }
    regression.linear = FitLinear(squares, found_.probabilities);
    return absl::OkStatus();
  }

  absl::Status FitTrials(Regression& regression, const Context& context) const {
    Matrix predictors(found_.trials.patterns.size(), regression.predictors.size());
    for (int i = 0; i < predictors.rows(); ++i) {
      for (int j = 0; j < predictors.columns(); ++j) {
        predictors(i, j) = Value(regression.predictors[j], found_.trials.patterns[i].first_trial);
      }
    }
    ASSIGN_OR_RETURN(regression.binomial,
                     FitLogistic(std::move(predictors), found_.trials, context));
    return absl::OkStatus();
  }

 private:
  // Before the rows are sorted, which would scatter the reading of each term.
  void NumberKinds() {
    absl::flat_hash_map<std::vector<double>, int> kinds;
    std::vector<double> values;
    kinds_.resize(test_.trials.size());
    for (const int row : found_.rows) {
      values.assign(1, test_.StimulusOf(row));
      for (const int term : used_) values.push_back(terms_[term].values[row]);
      kinds_[row] = kinds.try_emplace(values, kinds.size()).first->second;
    }
  }

  double Value(int predictor, int trial) const {
    if (predictor == 0) return 1;
    const double value = terms_[found_.predictors[predictor].term].values[found_.rows[trial]];
    return std::isnan(codes_[predictor]) ? value : value == codes_[predictor];
  }

  absl::StatusOr<std::set<double>> LevelsOfItems(const Term& term) const {
    std::set<double> codes;
    for (const std::vector<int>& item : found_.trials.items) {
      const int first = found_.rows[item[0]];
      codes.insert(term.values[first]);
      for (const int i : item) {
        const int row = found_.rows[i];
        if (term.values[row] == term.values[first]) continue;
        return BadInput(
            test_.trials.Place(row), ": ", Quoted(test_.stimuli.ids[test_.StimulusOf(row)]),
            " has the ", Quoted(term.name), " ", Quoted(term.levels[term.values[row]]), ", but at ",
            test_.trials.Place(first), " it has ", Quoted(term.levels[term.values[first]]),
            ". A stimulus needs one level. If ", "these are two stimuli, tell them apart with ",
            Option("stimulus_column"), ".");
      }
    }
    return codes;
  }

  const OldNewTrials& test_;
  const std::span<const Term> terms_;
  FalseAlarms& found_;
  std::vector<int> used_;      // The terms of any regression.
  std::vector<int> kinds_;     // For each trial. Equal where the stimulus and all terms are.
  std::vector<double> codes_;  // For each predictor: its level, if it has one.
};

}  // namespace

absl::StatusOr<FalseAlarms> FalseAlarms::Regress(const OldNewTrials& test,
                                                 std::span<const Term> terms, Context& context) {
  absl::StatusOr<std::vector<Regression>> sets = SetsOf(test.request, terms);
  RETURN_IF_ERROR(AtField("fits", sets.status()));
  FalseAlarms found{.regressions = *std::move(sets)};
  Builder builder(test, terms, found);
  RETURN_IF_ERROR(builder.ChooseRows());
  RETURN_IF_ERROR(builder.GroupTrials());
  RETURN_IF_ERROR(builder.ListPredictors());
  // Each fit keeps five covariances, and while it runs has four copies of its predictors.
  double kept = 1.0 * found.predictors.size() * found.probabilities.size(), widest = 0;
  for (const Regression& regression : found.regressions) {
    const double count = regression.predictors.size();
    kept += 5 * count * count;
    widest = std::max(widest, count);
  }
  RETURN_IF_ERROR(context.RequireMemory(
      (kept + 4 * widest * found.rows.size() * context.threads()) * sizeof(double),
      "The regressions"));
  builder.AverageItems();
  context.BeginStage("Fitting regressions", found.regressions.size());
  RETURN_IF_ERROR(context.ParallelFor(found.regressions.size(), [&](int64_t index, int) {
    return builder.FitItems(found.regressions[index]);
  }));
  RETURN_IF_ERROR(context.ParallelFor(found.regressions.size(), [&](int64_t index, int) {
    const absl::Status status = builder.FitTrials(found.regressions[index], context);
    context.Advance();
    return status;
  }));
  return found;
}

}  // namespace likeness::statistics::recognition
