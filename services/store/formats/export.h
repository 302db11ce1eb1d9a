#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"
#include "common/compute/context.h"
#include "likeness/v1/formats.pb.h"

namespace likeness::store {

// Takes the next bytes, of any length, of the file with that suffix (see ExportResponse).
using ExportSink = absl::FunctionRef<absl::Status(std::string_view suffix, std::string_view bytes)>;

// `request.data()` has its value and label. Nothing reaches the sink if the request is refused.
absl::Status Export(const v1::ExportRequest& request, ExportSink sink, Context& context);

}  // namespace likeness::store
