#include "services/faces/inversion/report.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/str_format.h"
#include "common/data/table_builder.h"
#include "common/errors/option.h"
#include "common/errors/phrases.h"
#include "common/errors/wording.h"

namespace likeness::faces {
namespace {

constexpr size_t kMostNamed = 20;

// It leaves over half of the image's variance, and more than rounding does.
bool IsBad(const Fit& fit) {
  return fit.error_after > 1 && 2 * fit.error_after * fit.error_after > fit.contrast * fit.contrast;
}

std::string MeanOf(std::span<const Fit> fits, float Fit::* error) {
  double sum = 0;
  for (const Fit& fit : fits) sum += fit.*error;
  return absl::StrFormat("%.1f", sum / fits.size());
}

void AddErrors(const Projection& projection, v1::Result& result) {
  const std::span<const Fit> fits = projection.fits;
  TableBuilder<Fit> table(result, "errors", "How well each image is drawn", fits);
  table.Texts("stimulus", "The image's id.",
              [&](const Fit& fit) { return projection.ids[&fit - fits.data()]; });
  table.Numbers("error_before", "The root mean square error of its start, in grey levels.",
                &Fit::error_before);
  table.Numbers("error_after", "The same, of the latent that was kept.", &Fit::error_after);
  table.Numbers("contrast", "The same, of the image's mean colour.", &Fit::contrast);
  table.Numbers("step", "The step at which that latent was found. The start is 0.", &Fit::step);
  table.listing().set_details(true);
  table.listing().set_caption(
      absl::StrCat("Root mean square differences from each image, in levels from 0 to 255, at ",
                   projection.compared_side, " × ", projection.compared_side, " pixels."));
}

std::string Methods(const Projection& projection) {
  const auto& [request, encoder, options, side, ids, fits] = projection;
  const std::string start = encoder == nullptr
                                ? "started at the mean of W"
                                : absl::StrCat("was estimated by the ", encoder->name(),
                                               " encoder ", Quoted(request.encoder().label()),
                                               encoder->has_deltas ? " (Tov et al., 2021)"
                                                                   : " (Richardson et al., 2021)");
  std::string text = absl::StrCat("Each image's W+ latent in the StyleGAN2 generator ",
                                  Quoted(request.generator().label()), " ", start);
  if (options.steps == 0) return text + ".";
  return absl::StrCat(
      text, ", and was refined by ", Counted(options.steps, "step"), " of Adam (learning rate ",
      options.learning_rate,
      " standard deviations of W) on the squared differences of pixels and of their "
      "gradients, at all scales up to ",
      side, " × ", side, ", with a pull of ", options.pull, " towards its start.");
}

}  // namespace

void Report(const Projection& projection, v1::Result& result) {
  const auto& [request, encoder, options, side, ids, fits] = projection;
  AddErrors(projection, result);
  result.set_methods(Methods(projection));
  result.set_finding(absl::StrCat(
      "The generator draws the ", Counted(fits.size(), "image"), " with a mean error of ",
      MeanOf(fits, &Fit::error_after), " grey levels",
      options.steps > 0 ? absl::StrCat(", from ", MeanOf(fits, &Fit::error_before), " at the start")
                        : "",
      "."));
  std::vector<std::string> bad, unmoved;
  for (size_t i = 0; i < fits.size(); ++i) {
    if (IsBad(fits[i])) bad.push_back(ids[i]);
    if (options.steps > 0 && fits[i].step == 0) unmoved.push_back(ids[i]);
  }
  if (!bad.empty()) {
    result.add_notes(absl::StrCat(
        "The generator's image explains less than half of the variance of ",
        Counted(bad.size(), "image"), " (", QuotedList(bad, kMostNamed),
        "). Look at the alignment and the reconstructions, and try more ", Option("steps"), "."));
  }
  if (!unmoved.empty()) {
    result.add_notes(absl::StrCat("No step improved on the start for ",
                                  QuotedList(unmoved, kMostNamed), ", so it was kept. A lower ",
                                  Option("learning_rate"), " may do better."));
  }
}

}  // namespace likeness::faces
