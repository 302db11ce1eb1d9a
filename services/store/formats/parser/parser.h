// Inside likeness-parse. The file is its standard input, and any failure ends the process.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "services/store/formats/parser/protocol.h"

namespace likeness::store {

inline constexpr char kInputPath[] = "/proc/self/fd/0";

[[noreturn]] void Fail(std::string_view message, int exit_status = kExitBadFile);

std::string_view MapInput();
void WriteAll(int descriptor, std::string_view bytes);
// The caller then writes `content_bytes` to standard output.
void BeginRecord(Record::Kind kind, std::string_view name, uint64_t content_bytes,
                 int container_axes = 0);
void WriteRemark(Record::Kind kind, std::string_view name, std::string_view remark);

// Each writes a record for every variable or sheet.
void ParseMatlab();
void ParseEeglab();
void ParseNpz();
void ParseHdf5();
void ParseXlsx();

void WriteHdf5();
void WriteMatlab5();
void WriteMatlab73();

}  // namespace likeness::store
