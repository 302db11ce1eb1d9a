// Asks the server what it makes of files, in the way in which a study would give them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "clients/cli/connection/connection.h"
#include "clients/cli/init/folder.h"
#include "clients/cli/init/source.h"
#include "likeness/v1/formats.pb.h"
#include "likeness/v1/result.pb.h"

namespace likeness::cli {

class Prober {
 public:
  // Of one source. More is not sent to the server merely to see what it is.
  static constexpr int64_t kMostBytes = 2'000'000'000;

  Prober(const Folder& folder, Connection& connection) : folder_(folder), connection_(connection) {}

  // Imports the source's paths as its content, and records what they hold. Where the server asks
  // for an option that only the user can give, that becomes a question among its settings.
  absl::Status Import(Source& source);
  // Imports each path by itself, as trials.
  absl::Status ImportEach(Source& source);
  // Runs the source's command on those, and records the RDMs that it gives. Questions are added as
  // above. `inputs` are further fields.
  using Inputs = std::multimap<std::string, v1::Input>;
  absl::Status Analyse(Source& source, const Inputs& inputs = {});

  // Not OK once a failure was not the file's, such as a lost connection. No probe runs after that.
  const absl::Status& status() const { return failure_; }

 private:
  absl::StatusOr<v1::Output> ImportOnce(const std::vector<std::string>& paths,
                                        const Source& source);
  absl::StatusOr<v1::Output> Run(Message& request, const Settings& settings);
  absl::Status Remember(const absl::Status& status);

  const Folder& folder_;
  Connection& connection_;
  absl::Status failure_;
  std::string notes_;  // Of the last job.
  std::map<std::string, google::protobuf::RepeatedPtrField<v1::File>> uploads_;
  int64_t uploaded_bytes_ = 0;
};

// The texts in double quotes within a message.
std::vector<std::string> QuotedIn(std::string_view message);

}  // namespace likeness::cli
