#include "services/faces/flows/recipe.h"

#include "common/compute/random.h"

namespace likeness::faces {

std::vector<float> DrawJitterPool(int64_t seed, int64_t length) {
  RandomStream random(seed, RandomPurpose::kFlowJitter, 0);
  std::vector<float> pool(kJitterStarts + length);
  for (float& number : pool) number = random.Normal();
  return pool;
}

Batch Recipe::BatchAt(int64_t step, int64_t faces) const {
  RandomStream random(seed, RandomPurpose::kFlowBatches, step);
  Batch batch;
  for (int64_t place = 0; place < batch_size; ++place) {
    batch.faces.push_back(random.Below(faces));
    batch.jitter_starts.push_back(random.Below(kJitterStarts));
  }
  return batch;
}

}  // namespace likeness::faces
