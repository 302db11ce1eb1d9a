// What --json prints: one line of ASCII, with every digit, and null for NaN and infinities.
#pragma once

#include <span>
#include <string>

#include "clients/cli/connection/jobs.h"
#include "likeness/v1/store.pb.h"

namespace likeness::cli {

// A list of rows, each an object.
std::string ToJson(const v1::Table& table);
std::string ToJson(const Operation& operation);
std::string ToJson(std::span<const Operation> operations);
std::string ToJson(std::span<const v1::Item> items);
std::string ToJson(const v1::Item& item, std::span<const v1::Item> versions);

// Arrays' elements are streamed into it, unless they have been written to `files`.
absl::Status PrintJson(Connection& connection, const v1::Result& result,
                       std::span<const std::string> files);

}  // namespace likeness::cli
