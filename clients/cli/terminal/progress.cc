#include "clients/cli/terminal/progress.h"

#include <algorithm>
#include <indicators/progress_bar.hpp>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "clients/cli/terminal/text.h"
#include "common/errors/wording.h"

namespace likeness::cli {
namespace {

constexpr int kBarWidth = 20;

// Drawn into a string, since the library pads its line to the width of standard output.
std::string Bar(int64_t done, int64_t total) {
  namespace option = indicators::option;
  std::ostringstream drawn;
  indicators::ProgressBar bar(option::BarWidth{kBarWidth}, option::ShowPercentage{true},
                              option::MaxProgress{total}, option::Stream{drawn});
  bar.set_progress(std::clamp<int64_t>(done, 0, total));
  return std::string(absl::StripAsciiWhitespace(drawn.view()));
}

std::string WholeSeconds(absl::Duration time) {
  return absl::FormatDuration(absl::Ceil(time, absl::Seconds(1)));
}

}  // namespace

ProgressBar::~ProgressBar() { Redraw(""); }

void ProgressBar::Show(std::string_view stage, int64_t done, int64_t total) {
  const absl::Time now = absl::Now();
  if (stage != stage_ || done < stage_done_) {
    stage_ = stage;
    stage_start_ = now;
    stage_done_ = done;
  }
  if (now < next_draw_ || !CanRedraw()) return;
  next_draw_ = now + absl::Milliseconds(80);

  const auto amount = [&](int64_t n) {
    return unit_ == Unit::kBytes ? HumanBytes(n) : absl::StrCat(n);
  };
  std::string line(stage);
  if (total > 0) {
    absl::StrAppend(&line, " ", Bar(done, total), "  ", amount(done), "/", amount(total));
    if (done > stage_done_ && done < total && now - stage_start_ > absl::Seconds(1)) {
      const double left = static_cast<double>(total - done) / (done - stage_done_);
      absl::StrAppend(&line, "  ", WholeSeconds((now - stage_start_) * left), " left");
    }
  } else {
    absl::StrAppend(&line, "...  ", done > 0 ? amount(done) + "  " : "",
                    WholeSeconds(now - start_));
  }
  Redraw(line);
}

}  // namespace likeness::cli
