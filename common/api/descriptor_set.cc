#include "common/api/commands.h"

namespace likeness {

std::string_view ApiDescriptorSet() {
  static constexpr unsigned char kBytes[] = {
#embed "likeness.binpb"
  };
  return {reinterpret_cast<const char*>(kBytes), sizeof kBytes};
}

}  // namespace likeness
