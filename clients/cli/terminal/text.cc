#include "clients/cli/terminal/text.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <cwchar>
#include <cwctype>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace likeness::cli {
namespace {

constexpr int kLineWidth = 80;
bool line_is_drawn = false;

bool ReordersText(wchar_t c) {
  return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

// Visits each character's bytes and width, which is negative if it must not be shown.
void ForEachCharacter(std::string_view text, absl::FunctionRef<void(std::string_view, int)> visit) {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = uselocale(utf8);
  while (!text.empty()) {
    wchar_t c = 0;
    std::mbstate_t state{};
    const auto read = static_cast<ptrdiff_t>(std::mbrtowc(&c, text.data(), text.size(), &state));
    const size_t size = std::max<ptrdiff_t>(read, 1);
    const bool shown = read > 0 && !std::iswcntrl(c) && !ReordersText(c);
    visit(text.substr(0, size), shown ? wcwidth(c) : -1);
    text.remove_prefix(size);
  }
  uselocale(previous);
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string printable;
  ForEachCharacter(text, [&](std::string_view bytes, int width) {
    printable += width < 0 ? absl::CHexEscape(bytes) : std::string(bytes);
  });
  return printable;
}

int DisplayWidth(std::string_view text) {
  int total = 0;
  ForEachCharacter(text, [&](std::string_view, int width) { total += width; });
  return total;
}

std::string Wrapped(std::string_view text, int indent) {
  std::string lines;
  int column = indent;
  for (const std::string_view piece :
       absl::StrSplit(text, absl::ByAnyChar(" \n"), absl::SkipEmpty())) {
    const std::string word = Printable(piece);
    const int width = DisplayWidth(word);
    if (column > indent && column + 1 + width > kLineWidth) {
      absl::StrAppend(&lines, "\n", std::string(indent, ' '));
      column = indent;
    } else if (column > indent) {
      lines += ' ';
      ++column;
    }
    lines += word;
    column += width;
  }
  return lines;
}

std::string Paragraph(std::string_view text) {
  return (isatty(STDOUT_FILENO) ? Wrapped(text) : Printable(text)) + "\n";
}

std::string ShellWord(std::string_view text) {
  const bool plain = std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_-./:@").find(c) != std::string_view::npos;
  });
  if (plain) return std::string(text);
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

std::string Aligned(std::vector<TextColumn> columns) {
  if (columns.empty()) return "";
  for (TextColumn& column : columns) {
    int width = 0;
    for (std::string& cell : column.cells) {
      cell = Printable(cell);
      width = std::max(width, DisplayWidth(cell));
    }
    // One very long cell pushes its own row out, and not every other.
    width = std::min(width, kLineWidth);
    for (std::string& cell : column.cells) {
      const int padding = std::max(0, width - DisplayWidth(cell));
      cell.insert(column.right_aligned ? 0 : cell.size(), padding, ' ');
    }
  }
  std::string lines;
  for (size_t row = 0; row < columns.front().cells.size(); ++row) {
    std::string line;
    for (const TextColumn& column : columns) absl::StrAppend(&line, column.cells[row], "  ");
    absl::StrAppend(&lines, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return lines;
}

void Print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

void Tell(std::string_view message) {
  Redraw("");
  std::fflush(stdout);
  for (const std::string_view line : absl::StrSplit(message, '\n')) {
    std::fprintf(stderr, "%s\n", Printable(line).c_str());
  }
}

bool CanRedraw() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) && !(terminal && std::string_view(terminal) == "dumb");
}

void Redraw(std::string_view line) {
  if (line.empty() && !line_is_drawn) return;
  line_is_drawn = !line.empty();
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  int room = (size.ws_col > 0 ? size.ws_col : kLineWidth) - 1;
  std::string shown;
  ForEachCharacter(Printable(line), [&](std::string_view bytes, int width) {
    room -= width;
    if (room >= 0) shown += bytes;
  });
  std::fprintf(stderr, "\r%s\x1b[K", shown.c_str());
}

}  // namespace likeness::cli
