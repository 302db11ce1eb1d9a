// The arithmetic of networks for texts, on any number of tokens. A token's sums run in one order
// wherever it lies in its batch, which a library's kernels do not promise.
#pragma once

#include <cstdint>

#include "common/ops/ops.h"

namespace likeness {

// Adds the bias to sums[rows, kPanelColumns], and writes the first `columns` of each row, after the
// epilogue, to rows that lie `step` apart. With `adds_residual`, they hold it to begin with.
void FinishPanel(const float* sums, int64_t rows, int64_t columns, const float* bias,
                 Epilogue epilogue, float* output, int64_t step);

void NormalizeRows(const float* input, int64_t rows, int64_t width, const float* scale,
                   const float* shift, float epsilon, float* output);

// One head of one text. A token's K and V lie `width` and twice that after its Q.
struct AttentionHead {
  const float* queries;
  int64_t tokens;
  int64_t width;
  int64_t head_width;
  int64_t window;  // As in TextAttention.
  // Null, or what is added to a score, at [query - key].
  const float* bias;
  float* output;
};

int64_t AttentionScratchBytes(int64_t tokens, int64_t head_width);
void Attend(const AttentionHead& head, float* scratch);

}  // namespace likeness
