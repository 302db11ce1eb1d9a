#include "services/store/formats/text/decoding.h"

#include <glib.h>
#include <utf8_validity.h>
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_replace.h"
#include "common/errors/wording.h"

namespace likeness::store {
namespace {

constexpr size_t kBlockBytes = 1 << 20;
constexpr int kGzipWindowBits = MAX_WBITS + 16;

absl::StatusOr<std::string> ToUtf8(std::string_view bytes, const std::string& encoding,
                                   Context& context) {
  RETURN_IF_ERROR(context.RequireMemory(4.0 * bytes.size(), "Converting this text to UTF-8"));
  gsize size = 0;
  g_autoptr(GError) error = nullptr;
  const std::unique_ptr<char, void (*)(void*)> text(
      g_convert(bytes.data(), std::ssize(bytes), "UTF-8", encoding.c_str(), nullptr, &size, &error),
      g_free);
  if (text) return std::string(text.get(), size);
  if (error->code != G_CONVERT_ERROR_ILLEGAL_SEQUENCE &&
      error->code != G_CONVERT_ERROR_PARTIAL_INPUT) {
    return AtField("encoding", BadInput("There is no encoding ", Quoted(encoding),
                                        ". Give a name such as windows-1252 or shift_jis."));
  }
  return BadInput("Its ", encoding,
                  " text is truncated or damaged, or in another encoding. Copy or save it again.");
}

}  // namespace

absl::StatusOr<std::string> Gunzip(std::string_view packed, Context& context) {
  const size_t most = context.memory_budget() / 4;
  z_stream stream = {};
  if (inflateInit2(&stream, kGzipWindowBits) != Z_OK) return SystemError(ENOMEM, "unpack it");
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  std::string text, block(kBlockBytes, '\0');
  // One gzip file may be several in a row.
  for (int status = Z_OK; status != Z_STREAM_END || !packed.empty();) {
    RETURN_IF_ERROR(context.KeepGoing());
    if (status == Z_STREAM_END) inflateReset(&stream);
    const size_t offered = std::min(packed.size(), kBlockBytes);
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      return BadInput("The gzip file is truncated or damaged. Copy or pack it again.");
    }
    packed.remove_prefix(offered - stream.avail_in);
    text.append(block, 0, block.size() - stream.avail_out);
    if (text.size() > most) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "Unpacked, it is over ", HumanBytes(most),
          ", a quarter of the memory budget. Divide the file, or raise LIKENESS_MEMORY_BUDGET."));
    }
  }
  return text;
}

absl::StatusOr<std::string> ReadText(const v1::File& file, const std::string& encoding,
                                     Context& context) {
  ASSIGN_OR_RETURN(std::string text, ReadFile(file, context));
  if (text.starts_with(kGzipMagic)) {
    ASSIGN_OR_RETURN(text, Gunzip(text, context));
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    ASSIGN_OR_RETURN(text, ToUtf8(text, "UTF-16", context));
  } else if (!encoding.empty() && !text.starts_with("\uFEFF")) {
    ASSIGN_OR_RETURN(text, ToUtf8(text, encoding, context));
  }
  const size_t valid = std::min(utf8_range::SpanStructurallyValid(text), text.find('\0'));
  if (valid < text.size()) {
    return BadInput(
        "Line ", std::count(text.begin(), text.begin() + valid, '\n') + 1,
        " is not UTF-8 text. Save the file as UTF-8 (in Excel, as \"CSV UTF-8\" or "
        "xlsx), or import it with its --encoding. That of Excel's plain \"CSV\" is windows-1252 "
        "in Western Europe and the Americas.");
  }
  if (text.starts_with("\uFEFF")) text.erase(0, std::size("\uFEFF") - 1);
  // Files that were joined end to end each bring their mark.
  absl::StrReplaceAll({{"\n\uFEFF", "\n"}}, &text);
  return text;
}

}  // namespace likeness::store
