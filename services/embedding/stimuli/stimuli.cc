#include "services/embedding/stimuli/stimuli.h"

#include "common/data/array.h"
#include "common/data/columns.h"
#include "common/data/natural_order.h"
#include "common/data/table.h"

namespace likeness::embedding {

Stimuli::Stimuli(const v1::StimulusSet& set)
    : set_(set), order_(NaturalOrder(ToVector(set.ids()))), traits_(order_.size()) {}

v1::Dimension Stimuli::StimulusDimension() const {
  v1::Dimension dimension = MakeDimension(kStimulusDimension, count());
  for (const int from : order_) dimension.add_labels(set_.ids(from));
  *dimension.mutable_attributes() = SelectRows(set_.attributes(), order_);
  return dimension;
}

}  // namespace likeness::embedding
