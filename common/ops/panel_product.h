// Products of a few dozen rows with weights that do not fit in the cache. A library's kernel waits
// for each part of the weights, where this one fetches the next while it multiplies. A row's
// result does not depend on the other rows. Thread-safe.
#pragma once

#include <cstdint>

namespace likeness {

// Weights are laid out as [panel, depth, column of the panel].
inline constexpr int64_t kPanelColumns = 64;

// One panel, from `count` rows of a weight [output, input] that lie `stride` apart.
void PackPanel(const float* rows, int64_t stride, int64_t count, int64_t depth, float* panel);

// out[rows, columns] = left[rows, depth] × panels. The columns may end halfway through a panel.
struct PanelProduct {
  const float* left;
  int64_t rows;
  int64_t depth;
  const float* panels;
  int64_t columns;
  float* out;
  bool adds = false;          // To what `out` holds.
  int64_t left_step = depth;  // From one row to the next.
};

// It also fetches the panel that lies after the last.
void MultiplyByPanels(const PanelProduct& product);

}  // namespace likeness
