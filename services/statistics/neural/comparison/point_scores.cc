#include "services/statistics/neural/comparison/point_scores.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "common/compute/sharding.h"
#include "common/errors/wording.h"
#include "common/numerics/workspaces.h"
#include "services/statistics/analyses/phrases.h"

namespace likeness::statistics {
namespace {

constexpr int64_t kValuesInBlock = 1 << 14;
constexpr int64_t kBytesInRound = 8 << 20;

// What the notes say of some scores. It travels with them, as bytes.
struct Tally {
  struct Undefined {
    int64_t count = 0, point = 0;
    int32_t participant = 0, model = 0, pairs = 0, held = 0;  // Of the first.
  };

  void Add(const Score& score, int participant, int model, int64_t point) {
    if (score.cause == Score::kDefined) {
      fewest_pairs = std::min<int64_t>(fewest_pairs, score.pairs);
    } else if (Undefined& own = undefined[score.cause]; own.count++ == 0) {
      own = {1, point, participant, model, score.pairs, score.held};
    }
  }
  void Add(const Tally& later) {
    fewest_pairs = std::min(fewest_pairs, later.fewest_pairs);
    for (size_t cause = 0; cause < undefined.size(); ++cause) {
      if (undefined[cause].count == 0) {
        undefined[cause] = later.undefined[cause];
      } else {
        undefined[cause].count += later.undefined[cause].count;
      }
    }
  }

  int64_t fewest_pairs = std::numeric_limits<int64_t>::max();
  std::array<Undefined, Score::kSecondIsExplained + 1> undefined;
};
static_assert(sizeof(Tally) % sizeof(double) == 0);

// Whether a score is a dot product of two rows, over the root of their spreads.
bool IsDotProduct(const PointModels& models) {
  const Measure& measure = models.rdms.measure();
  return measure.space == Measure::kPairs && measure.product != Measure::kOfOrders &&
         !models.held.any();
}

bool HasRow(const Profile& profile) { return profile.whole_sample && profile.defined(); }

// Centred ranks are whole numbers, so their products are exact, and equal scores stay equal.
Matrix RowsOf(std::span<const Profile> profiles, const PairSample& sample) {
  Matrix rows(std::ssize(profiles), static_cast<int>(sample.size()));
  for (int i = 0; i < rows.rows(); ++i) {
    const Profile& profile = profiles[i];
    if (!HasRow(profile)) continue;
    if (profile.values.empty()) {
      std::ranges::transform(profile.ranks(), rows.row(i).begin(),
                             [mean = sample.total - 1](int32_t rank) { return rank - mean; });
    } else {
      std::ranges::copy(profile.values, rows.row(i).begin());
    }
  }
  return rows;
}

// Scores a block of one participant's points. Each thread needs its own.
class BlockScorer {
 public:
  BlockScorer(const NeuralInputs& inputs, const PointModels& models, const Matrix& model_rows)
      : inputs_(inputs),
        models_(models),
        model_rows_(model_rows),
        scorer_(models.rdms.measure()),
        partial_scorer_(models.rdms.measure(), models.held) {
    if (!models.held.any()) return;
    profiles_.assign(models.rdms.profiles().begin(), models.rdms.profiles().end());
    first_profile_ = std::ssize(profiles_);
  }

  // `out` is the participant's [model, point].
  absl::Status Run(int participant, ItemRange points, std::span<double> out, Tally& tally) {
    const int count = static_cast<int>(points.size());
    RETURN_IF_ERROR(Prepare(participant, points));
    scores_.resize(int64_t{models_.scored} * count);
    if (models_.held.any()) {
      partial_scorer_.Compare(profiles_, IndicesFrom(first_profile_, count),
                              IndicesFrom(0, models_.scored), scores_);
    } else {
      CompareEach();
    }
    const Score* score = scores_.data();
    for (int model = 0; model < models_.scored; ++model) {
      double* const course = &out[model * inputs_.axes().points()];
      for (int64_t point = points.begin; point < points.end; ++point, ++score) {
        course[point] = score->value;
        tally.Add(*score, participant, model, point);
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Prepare(int participant, ItemRange points) {
    const int64_t pairs = inputs_.pairs();
    values_.resize(points.size() * pairs);
    RETURN_IF_ERROR(inputs_.Read(participant, points.begin, values_));
    rdms_.resize(points.size());
    profiles_.resize(first_profile_ + points.size());
    for (int64_t i = 0; i < points.size(); ++i) {
      rdms_[i] = Rdm::For(scorer_.measure(), std::span(values_).subspan(i * pairs, pairs), keys_);
      // The models lead, and so are sorted once for Kendall's tau.
      scorer_.Restrict(rdms_[i], models_.rdms.sample(), false, profiles_[first_profile_ + i]);
    }
    return absl::OkStatus();
  }

  void CompareEach() {
    const PairSample& sample = models_.rdms.sample();
    const auto pairs = static_cast<int32_t>(sample.size());
    const bool multiplies = IsDotProduct(models_);
    Matrix products;
    if (multiplies) products = RowProducts(model_rows_, RowsOf(profiles_, sample));
    spreads_.clear();
    for (const Profile& data : profiles_) spreads_.push_back(HasRow(data) ? data.spread : 0);
    Score* score = scores_.data();
    for (int m = 0; m < models_.scored; ++m) {
      const Profile& model = models_.rdms[m];
      const bool has_products = multiplies && HasRow(model);
      for (int i = 0; i < std::ssize(profiles_); ++i, ++score) {
        if (has_products && spreads_[i] > 0) {
          const double value = products(m, i) / std::sqrt(spreads_[i] * model.spread);
          *score = {std::clamp(value, -1.0, 1.0), pairs, Score::kDefined};
        } else {
          *score = scorer_.Compare(profiles_[i], model);
        }
      }
    }
  }

  const NeuralInputs& inputs_;
  const PointModels& models_;
  const Matrix& model_rows_;
  Scorer scorer_;
  PartialScorer partial_scorer_;
  Buffer<double> values_;
  Buffer<uint64_t> keys_;
  std::vector<Rdm> rdms_;
  std::vector<Profile> profiles_;  // The points', after the models' if any are held constant.
  int first_profile_ = 0;
  std::vector<double> spreads_;
  std::vector<Score> scores_;
};

absl::StatusOr<std::vector<std::string>> NotesOn(const Tally& tally, const NeuralInputs& inputs,
                                                 const PointModels& models) {
  const int64_t all = inputs.axes().points() * inputs.participants() * models.scored;
  std::vector<std::string> notes;
  for (size_t cause = 0; cause < tally.undefined.size(); ++cause) {
    const Tally::Undefined& first = tally.undefined[cause];
    if (first.count == 0) continue;
    const Score score = {kUndefined, first.pairs, static_cast<Score::Cause>(cause), first.held};
    const std::string why =
        Sentences({WhyUndefined(score, models.rdms.measure(),
                                inputs.axes().NameOf(first.participant, first.point),
                                Quoted(models.named[first.model].name)),
                   cause == Score::kFirstIsFlat
                       ? "Accuracies tie, most often at 1; a distance such as crossnobis does not"
                       : ""});
    if (tally.fewest_pairs > inputs.pairs())
      return AtField("data", BadInput("No score is defined. ", why));
    notes.push_back(absl::StrCat("Of ", Counted(all, "score"), ", ", first.count,
                                 first.count == 1 ? " is" : " are",
                                 " undefined (NaN) for this reason or its like, and left out of "
                                 "means and tests. ",
                                 why));
  }
  if (tally.fewest_pairs < inputs.pairs()) {
    notes.push_back(
        absl::StrCat("Some RDMs lack pairs. Each score is taken on the pairs that its "
                     "RDMs share: at least ",
                     tally.fewest_pairs, " of ", inputs.pairs(), "."));
  }
  return notes;
}

}  // namespace

absl::Status LoadModels(const NeuralInputs& inputs, std::span<const NamedRdm> named, RdmSet& rdms,
                        Context& context) {
  return rdms.Load(
      static_cast<int>(named.size()), [](int) { return true; },
      [&](int index, std::span<double> pairs) { return inputs.rdms().Read(named[index], pairs); },
      context);
}

absl::StatusOr<std::vector<std::string>> ScorePoints(
    const NeuralInputs& inputs, const PointModels& models,
    absl::FunctionRef<void(std::span<const double>)> take, Context& context) {
  const int64_t points = inputs.axes().points(), pairs = inputs.pairs();
  const int64_t block = std::clamp<int64_t>(kValuesInBlock / pairs, 8, 256);
  const int64_t blocks = (points + block - 1) / block;
  // A participant's bytes are their scores, and then their tally.
  const int64_t scores = points * models.scored, stride = scores + sizeof(Tally) / sizeof(double);
  const int64_t most = std::max<int64_t>(kBytesInRound / sizeof(double) / stride, 1);
  const MemoryNeed need = {
      "Comparing these RDMs",
      models.rdms.bytes() + sizeof(double) * (1.0 * most * stride + 1.0 * models.scored * pairs),
      models.rdms.profile_bytes() +
          PartialScorer::WorkspaceBytes(models.held, models.scored, pairs) +
          1.0 * block *
              (pairs * Scorer::BytesPerPair(models.rdms.measure()) +
               models.scored * (sizeof(Score) + sizeof(double)))};
  RETURN_IF_ERROR(context.RequireMemory(need.shared_bytes + need.workspace_bytes, need.what));
  const Matrix model_rows =
      IsDotProduct(models)
          ? RowsOf(models.rdms.profiles().first(models.scored), models.rdms.sample())
          : Matrix();

  Buffer<double> round;
  const auto compute = [&](ItemRange range) -> absl::StatusOr<std::string_view> {
    round.resize(range.size() * stride);
    std::vector<Tally> tallies(range.size() * blocks);
    std::vector<absl::Status> statuses(tallies.size());
    RETURN_IF_ERROR(ForEachWithWorkspace(
        std::ssize(tallies), need, context, [&] { return BlockScorer(inputs, models, model_rows); },
        [&](int64_t index, BlockScorer& scorer) {
          const int64_t own = index / blocks, first = index % blocks * block;
          statuses[index] = scorer.Run(
              static_cast<int>(range.begin + own), {first, std::min(first + block, points)},
              std::span(round).subspan(own * stride, scores), tallies[index]);
        }));
    for (const absl::Status& status : statuses) RETURN_IF_ERROR(status);
    for (int64_t own = 0; own < range.size(); ++own) {
      Tally tally;
      for (const Tally& part : std::span(tallies).subspan(own * blocks, blocks)) tally.Add(part);
      std::memcpy(&round[own * stride + scores], &tally, sizeof tally);
    }
    context.Advance(range.size());
    return BytesOf<double>(round);
  };
  Tally total;
  const auto collect = [&](ItemRange range, std::string_view bytes) {
    for (int64_t own = 0; own < range.size(); ++own) {
      const std::span<const double> numbers = NumbersIn<double>(bytes).subspan(own * stride);
      take(numbers.first(scores));
      Tally tally;
      std::memcpy(static_cast<void*>(&tally), &numbers[scores], sizeof tally);
      total.Add(tally);
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(RunSharded({.stage = "Comparing participants with models",
                              .items = inputs.participants(),
                              .most = most,
                              .compute = compute,
                              .collect = collect},
                             context));
  return NotesOn(total, inputs, models);
}

}  // namespace likeness::statistics
