// What files and tables call the units and types of channels.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace likeness::store {

struct ChannelUnit {
  std::string_view si;  // "V", "T" or "T/m".
  double scale;         // 1e-6, for "µV" or "uV".
};

std::optional<ChannelUnit> UnitCalled(std::string_view word);
// The scale of a unit of voltage.
std::optional<double> VoltsIn(std::string_view word);

// Such as "ecg" for "EKG", or "mag" for BIDS's "MEGMAG". Empty if it stands for none.
std::string TypeCalled(std::string_view word);
// The type that a channel's name plainly says, or nothing.
std::string_view TypeInName(std::string_view name);

}  // namespace likeness::store
