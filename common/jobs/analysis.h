// How a service offers an analysis: a request message, a plain function, and one MakeAnalysis.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "common/api/commands.h"
#include "common/compute/context.h"
#include "likeness/v1/result.pb.h"

namespace likeness {

// By the time `run` gets a request, its defaults are filled in and its field rules checked. Each
// Input that is set has a valid `value` of the kind that its field's content calls for (an Array,
// for features and RDMs), and a `label`. `run` may be called from several threads at once, and
// again after a crash. The store adds the outputs' digests and the provenance.
struct Analysis {
  const MethodDescriptor* method;
  std::string precision;  // For the provenance, such as "float64".
  std::function<absl::StatusOr<v1::Result>(const Message& request, Context& context)> run;
};

template <typename Request, typename Function>
Analysis MakeAnalysis(std::string_view precision, Function run) {
  return {&MethodTaking(*Request::descriptor()), std::string(precision),
          [run = std::move(run)](const Message& request, Context& context) {
            return run(google::protobuf::DownCastMessage<Request>(request), context);
          }};
}

// Lets a job run other jobs, in its own project. They are cancelled when it ends.
class Subjobs {
 public:
  virtual ~Subjobs() = default;
  // Fails as Start would for an Input with this name and content. From now on, the name means to
  // this job what it does now, even if it is reused or removed.
  virtual absl::Status Find(const std::string& name, v1::Content content) = 0;
  // Takes any job's request, as a client would send it, and returns its operation's name.
  virtual absl::StatusOr<std::string> Start(const Message& request) = 0;
  // Meanwhile the waiting job shows that job's progress, behind `step`.
  virtual absl::StatusOr<v1::Result> Wait(const std::string& operation, std::string_view step) = 0;
};

}  // namespace likeness
