#include "services/decoding/preprocessing/ica/ica_report.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/data/table_builder.h"
#include "common/errors/phrases.h"
#include "common/numerics/vectors.h"
#include "services/decoding/preprocessing/plan/amplitudes.h"
#include "services/decoding/preprocessing/plan/rows.h"

namespace likeness::decoding::preprocessing {
namespace {

// Fewer samples than this many times the square of the components are commonly held too few.
constexpr double kSamplesPerWeight = 20;
// A larger share of the mean blink is seldom just the brain's activity at those times.
constexpr double kMostBlinkLeft = 0.2;
// A drawn blink has about this many samples in a second.
constexpr double kDrawnRate = 100;

std::string Numbered(std::span<const int> components) {
  return absl::StrJoin(components, ", ",
                       [](std::string* out, int index) { absl::StrAppend(out, index + 1); });
}

std::string Named(std::span<const int> components) {
  return absl::StrCat(components.size() > 1 ? "components " : "component ", Numbered(components));
}

// The tables of one participant. Each has a row for each of some numbers.
class Tables {
 public:
  Tables(const Plan& plan, const Subject& subject, const IcaOutcome& outcome, v1::Result& report)
      : plan_(plan), subject_(subject), outcome_(outcome), report_(report) {}

  void AddSummary() {
    const Decomposition& found = outcome_.decomposition;
    const MeanBlink& blink = outcome_.blink;
    auto table = Start("ica", "ICA", 1);
    const auto number = [&](std::string_view name, std::string_view description, double value) {
      table.Numbers(name, description, [&](int) { return value; });
    };
    number("channels", "The good brain channels", found.brain_count);
    number("rank", "The independent signals among them", found.rank);
    number("components", "The components that were fitted", found.size());
    number("samples", "The samples that they were fitted to", found.samples);
    number("iterations", "The steps of the fit", found.iterations);
    table.Texts("converged", "Whether the gradient fell below the tolerance",
                [&](int) { return converged() ? "yes" : "no"; });
    table.Texts("removed", "The components that were removed", [&](int) {
      return outcome_.removed.empty() ? "none" : Numbered(outcome_.removed);
    });
    number("blinks", "The blinks in the mean blink, looked for if a component is ocular",
           blink.count);
    number("blink_left", "The mean blink's peak after ICA, as a share of that before", BlinkLeft());
    table.listing().set_caption(
        "blink_left is the peak of the mean blink after ICA, as a share of that before. It is "
        "empty where no blink was found.");
  }

  void AddComponents() {
    const std::vector<EyeEvidence>& evidence = outcome_.eyes.components;
    auto table = Start("components", "Independent components", std::ssize(evidence));
    table.Numbers("component", "From 1, by variance", [](int row) { return row + 1; });
    table.Texts("removed", "Whether it was removed", [&](int row) {
      return std::ranges::count(outcome_.removed, row) > 0 ? "yes" : "no";
    });
    table.Numbers("variance", "Its share of the brain channels' variance in the fitted copy",
                  [&](int row) { return outcome_.decomposition.shares[row]; });
    table.Numbers("reach", "The share of its own variance that the brain channels explain",
                  [&](int row) { return outcome_.decomposition.reach[row]; });
    table.Texts("largest_at", "The channel in which it is largest", [&](int row) {
      const std::vector<double> weights = Weights(row);
      return NameAt(std::ranges::max_element(weights) - weights.begin());
    });
    table.Texts("eog", "The EOG signal that it is compared with",
                [&](int row) { return evidence[row].eog; });
    table.Numbers("r", "Its correlation with that", [&](int row) { return evidence[row].r; });
    table.Numbers("skew", "Its skewness", [&](int row) { return evidence[row].shape.skew; });
    table.Numbers("kurtosis", "Its excess kurtosis",
                  [&](int row) { return evidence[row].shape.kurtosis; });
    table.Numbers("eog_skew", "The EOG signal's skewness",
                  [&](int row) { return evidence[row].eog_shape.skew; });
    table.Numbers("eog_kurtosis", "The EOG signal's excess kurtosis",
                  [&](int row) { return evidence[row].eog_shape.kurtosis; });
    table.Numbers("eog_ratio", "Its size in the EOG, over its largest on the scalp",
                  [&](int row) { return evidence[row].ratio; });
    table.listing().set_details(true);
    table.listing().set_caption(
        "Correlations and shapes are from 1 to 10 Hz. eog_ratio is empty for an EOG signal that "
        "is on the scalp itself, or in another unit.");
  }

  void AddWeights() {
    const int channels = outcome_.decomposition.brain_count;
    std::vector<std::vector<double>> weights;
    for (const int component : outcome_.removed) weights.push_back(Weights(component));
    auto table = Start("weights", "The removed components", std::ssize(weights) * channels);
    table.Texts("component", "As in the table of components", [&](int row) {
      return absl::StrCat("component ", outcome_.removed[row / channels] + 1);
    });
    table.Texts("channel", "A good brain channel", [&](int row) { return NameAt(row % channels); });
    table.Numbers("weight", "The component's size there, as a share of its largest",
                  [&](int row) { return weights[row / channels][row % channels]; });
    v1::Lines& lines = Draw(table, "channel", "weight", "component");
    lines.set_x_title("Channel");
    lines.set_y_title("Weight");
    lines.set_caption(
        "How strongly each removed component shows in each channel. Blinks are "
        "largest at the front, and sideways movements change sign across it.");
  }

  void AddBlink() {
    const MeanBlink& blink = outcome_.blink;
    if (blink.count == 0) return;
    const eeg::Channel& channel = plan_.cohort.channels[blink.channel];
    const ShownUnit unit(channel.unit);
    const int half = std::ssize(blink.before) / 2;
    const int step = std::max<int>(plan_.cohort.rate / kDrawnRate, 1), drawn = half / step * 2 + 1;
    const auto lag = [&](int row) { return (row % drawn - drawn / 2) * step; };
    auto table = Start("blink", "The mean blink", 2 * drawn);
    table.Texts("stage", "Before or after ICA",
                [&](int row) { return row < drawn ? "before ICA" : "after ICA"; });
    table.Numbers("time", "Seconds from the peak",
                  [&](int row) { return lag(row) / plan_.cohort.rate; });
    table.Numbers("amplitude", "The mean, less that of its first tenth", [&](int row) {
      return (row < drawn ? blink.before : blink.after)[half + lag(row)] / unit.size;
    });
    table.Texts("unit", "Of the amplitude", [&](int) { return unit.name; });
    table.Texts("channel", "Where the blink is largest", [&](int) { return channel.name; });
    v1::Lines& lines = Draw(table, "time", "amplitude", "stage");
    lines.set_continuous(true);
    lines.set_x_title("Time from the peak (s)");
    const bool one_unit = std::ranges::all_of(plan_.cohort.channels, [&](const eeg::Channel& each) {
      return !each.records_brain() || each.unit == channel.unit;
    });
    lines.set_y_title(one_unit && !unit.name.empty() ? "Amplitude (" + unit.name + ")"
                                                     : "Amplitude");
    lines.set_caption("The mean around the peaks of the EOG, in the channel where it is largest.");
  }

  void AddNotes() {
    const Decomposition& found = outcome_.decomposition;
    if (!converged()) {
      report_.add_notes(absl::StrFormat(
          "ICA had not converged after %s (its gradient was %.2g). Look at the mean blink, or "
          "raise --ica-iterations or --ica-tolerance.",
          Counted(found.iterations, "iteration"), found.gradient));
    }
    if (found.samples < kSamplesPerWeight * found.size() * found.size()) {
      report_.add_notes(absl::StrCat("ICA had only ", Counted(found.samples, "sample"), " for ",
                                     found.size(),
                                     " components. Consider fewer --ica-components."));
    }
    if (BlinkLeft() > kMostBlinkLeft) {
      report_.add_notes(absl::StrCat("ICA left ", Percent(BlinkLeft()),
                                     " of the mean blink. Look at the components, and choose "
                                     "others with --remove-component."));
    }
    if (!outcome_.without_eog.empty()) {
      report_.add_notes(absl::StrCat(
          "Unmixed without the EOG, whose drift would have entered the brain channels: ",
          Named(outcome_.without_eog),
          ". A frontal response may then go with the eyes. Give --high-pass, which filters both."));
    }
    if (!outcome_.locked.empty()) {
      report_.add_notes(absl::StrCat(
          "Removed, and time-locked to the events: ", Named(outcome_.locked),
          ". Either the eyes follow the events, or an evoked response at the front went with them. "
          "Look at the weights; --keep-component overrules the choice."));
    }
    std::vector<int> spared;
    for (int component = 0; component < found.size(); ++component) {
      const EyeEvidence& evidence = outcome_.eyes.components[component];
      if (!evidence.ocular && found.reach[component] >= kLeastReach &&
          std::abs(evidence.r) >= plan_.request.eog_correlation() &&
          std::ranges::count(outcome_.removed, component) == 0) {
        spared.push_back(component);
      }
    }
    if (outcome_.removed.empty()) report_.add_notes("ICA removed no component.");
    if (spared.empty()) return;
    report_.add_notes(absl::StrCat(
        "Kept, although correlated with the EOG, for lacking the shape or size of blinks and eye ",
        "movements: ", Named(spared), ". --remove-component overrules that."));
  }

 private:
  bool converged() const {
    return outcome_.decomposition.gradient <= plan_.request.ica_tolerance();
  }

  double BlinkLeft() const {
    const MeanBlink& blink = outcome_.blink;
    return blink.count > 0 ? LargestMagnitude(blink.after) / LargestMagnitude(blink.before) : NAN;
  }

  const std::string& NameAt(int place) const {
    return plan_.cohort.channels[outcome_.decomposition.channels[place]].name;
  }

  std::vector<double> Weights(int component) const {
    std::vector<double> weights(outcome_.decomposition.brain_count);
    std::ranges::transform(outcome_.decomposition.patterns.row(component).first(weights.size()),
                           outcome_.decomposition.scales, weights.begin(), std::divides());
    ShiftAndScale(weights, 0, 1 / LargestMagnitude(weights), weights);
    return weights;
  }

  TableBuilder<int> Start(std::string_view name, std::string_view title, int rows) {
    rows_ = RowsFrom(0, rows);
    TableBuilder<int> table(report_, name, title, rows_);
    table.Texts(eeg::kParticipantAttribute, "", [&](int) { return subject_.id; });
    return table;
  }

  static v1::Lines& Draw(TableBuilder<int>& table, std::string_view x, std::string_view y,
                         std::string_view series) {
    v1::Lines& lines = *table.output().mutable_figure()->mutable_lines();
    lines.set_x_column(x);
    lines.set_y_column(y);
    lines.set_series_column(series);
    lines.set_panel_column(eeg::kParticipantAttribute);
    lines.set_baseline(0);
    return lines;
  }

  const Plan& plan_;
  const Subject& subject_;
  const IcaOutcome& outcome_;
  v1::Result& report_;
  std::vector<int> rows_;
};

}  // namespace

void ReportIca(const Plan& plan, const Subject& subject, const IcaOutcome& outcome,
               v1::Result& report) {
  Tables tables(plan, subject, outcome, report);
  tables.AddSummary();
  tables.AddComponents();
  tables.AddWeights();
  tables.AddBlink();
  tables.AddNotes();
}

}  // namespace likeness::decoding::preprocessing
