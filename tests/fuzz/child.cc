// Both sides of likeness-parse, each by itself and without the process between them.
#include <fcntl.h>
#include <unistd.h>
#include <zip.h>

#include <filesystem>

#include "services/store/formats/arrays/child_process.h"
#include "services/store/formats/parser/parser.h"
#include "tests/fuzz/case.h"

namespace likeness::store {
namespace {

struct Failure {};
constexpr uint64_t kMostBytes = 32 << 20;

std::string_view mapped;
uint64_t written = 0, announced = 0;

bool Parses(void (*parse)()) {
  written = announced = 0;
  const int first_free = dup(STDERR_FILENO);
  bool parsed = true;
  try {
    parse();
    fuzz::Expect(written == announced, "A record has another size than it states.");
  } catch (const Failure&) {
    parsed = false;
  }
  // The real one's exit closes what a failure left open.
  for (int descriptor = first_free; close(descriptor) == 0;) ++descriptor;
  return parsed;
}

}  // namespace

// The store's side. A library's fault may make the child write anything, so the file says what.
absl::StatusOr<ChildOutput> RunChild(std::string_view, const Bytes& input_bytes, Context&) {
  constexpr std::string_view kMark = "\n--records\n";
  const auto file = std::make_shared<std::string>(input_bytes.size, '\0');
  RETURN_IF_ERROR(input_bytes.read(0, *file));
  const size_t mark = file->find(kMark);
  if (mark == file->npos) return BadInput("It has no records.");
  return ChildOutput{std::string_view(*file).substr(mark + kMark.size()), file};
}

// The child's side.
void Fail(std::string_view, int) { throw Failure(); }

std::string_view MapInput() { return mapped; }

void WriteAll(int descriptor, std::string_view bytes) {
  if (descriptor != STDOUT_FILENO) {
    if (write(descriptor, bytes.data(), bytes.size()) < 0) Fail("");
    return;
  }
  const std::string checked(bytes);  // The sanitizer sees each byte read.
  written += checked.size();
  if (written > kMostBytes) Fail("");
}

void BeginRecord(Record::Kind, std::string_view, uint64_t content_bytes, int) {
  announced += content_bytes;
}

void WriteRemark(Record::Kind, std::string_view, std::string_view) {}

}  // namespace likeness::store

namespace likeness::fuzz {

bool FuzzMatlab(std::string_view input) {
  // Version 7.3 is the HDF5 library's to parse, and its reader gives up the opening of files.
  if (input.substr(0, 128).ends_with("\2IM")) return false;
  store::mapped = input;
  return store::Parses(store::ParseMatlab) && store::Parses(store::ParseEeglab);
}

// The files are a workbook's parts. Zipped here, they pass its checksums.
bool FuzzXlsx(std::string_view input) {
  const std::string path =
      std::filesystem::temp_directory_path() / absl::StrCat("likeness-fuzz-", getpid());
  zip_t* archive = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  for (const auto& [name, bytes] : Case(input).files) {
    zip_source_t* source = zip_source_buffer(archive, bytes.data(), bytes.size(), 0);
    const zip_int64_t index = zip_file_add(archive, std::string(name).c_str(), source, 0);
    if (index < 0) zip_source_free(source);
    zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  }
  Expect(zip_close(archive) == 0, "The workbook cannot be written.");
  const int file = open(path.c_str(), O_RDONLY);
  if (file < 0) return false;  // An archive of nothing is not written.
  dup2(file, STDIN_FILENO);
  close(file);
  unlink(path.c_str());
  return store::Parses(store::ParseXlsx);
}

}  // namespace likeness::fuzz
