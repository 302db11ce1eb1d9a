// The images that are to be inverted.
#pragma once

#include <ATen/core/Tensor.h>

#include <string>
#include <vector>

#include "common/compute/context.h"
#include "common/errors/status.h"
#include "likeness/v1/data.pb.h"

namespace likeness::faces {

// They are indexed in the natural order of their ids. Thread-safe. The stimuli must outlive this.
class Targets {
 public:
  // Fails, naming them, unless all the images are square.
  static absl::StatusOr<Targets> Of(const v1::Input& stimuli, Context& context);

  int64_t count() const { return std::ssize(files_); }
  // With the ids and the attributes.
  const v1::Dimension& dimension() const { return dimension_; }
  // What reading the largest takes.
  double bytes() const { return bytes_; }

  // The image at each of these sides, as [y, x, channel] from -1 to 1.
  absl::StatusOr<std::vector<at::Tensor>> Read(int64_t index, const std::vector<int64_t>& sides,
                                               Context& context) const;
  // What an error calls it.
  const std::string& Name(int64_t index) const;

 private:
  v1::Dimension dimension_;
  std::vector<const v1::File*> files_;
  double bytes_ = 0;
};

}  // namespace likeness::faces
