// From what a request says of an input to the data it means.
#pragma once

#include "common/api/commands.h"
#include "likeness/v1/options.pb.h"
#include "services/store/catalog/catalog.h"
#include "services/store/disk/chunk_files.h"

namespace likeness::store {

// Where such data is kept, such as "arrays". Empty if any kind will do.
std::string_view CollectionFor(v1::Content content);

// Gives the input its value, of the kind that `content` calls for, and a label if it has a name.
// The lease holds the value's chunks. Returns its digest, or nothing for an inline value.
absl::StatusOr<std::string> LoadInput(Catalog& catalog, v1::Content content, v1::Input& input,
                                      ChunkLease& lease);

// As LoadInput, for a request that has been fixed and will only be serialised.
absl::Status LoadInputToSend(Catalog& catalog, v1::Content content, v1::Input& input,
                             ChunkLease& lease);

// Whether a job reads a model's weights. A study does not know until its step starts. A
// rehearsal needs a model that has weights to read, but fetches none.
enum class WeightsUse { kRead, kUnread, kUnknown, kRehearsed };
WeightsUse WeightsUseOf(const Message& request, const FieldDescriptor& field);

// Replaces the input by its digest, storing an inline value. A model that has yet to be pulled
// keeps a name, its published id.
absl::Status FixInput(Catalog& catalog, v1::Content content, v1::Input& input, ChunkLease& lease,
                      WeightsUse use);

}  // namespace likeness::store
