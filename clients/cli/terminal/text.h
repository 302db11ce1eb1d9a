// Text for people. Whatever came from a user, a file or a server goes through Printable.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace likeness::cli {

// Escapes control characters, marks that reorder a line, and bytes that are not UTF-8.
std::string Printable(std::string_view text);

// The columns that printable text takes.
int DisplayWidth(std::string_view text);

// Breaks at spaces. Lines after the first are indented, and the first is taken to start there too.
std::string Wrapped(std::string_view text, int indent = 0);

// Printable, with a line break at the end. It is wrapped only if standard output is a terminal.
std::string Paragraph(std::string_view text);

// The text as one word of a shell command, for a command that we suggest.
std::string ShellWord(std::string_view text);

struct TextColumn {
  std::vector<std::string> cells;  // The heading comes first.
  bool right_aligned = false;
};
// Makes the cells printable, and lines them up. All columns have the same number of cells.
std::string Aligned(std::vector<TextColumn> columns);

// Writes to standard output as it is.
void Print(std::string_view text);
// Writes a line to standard error, over any progress bar. Only line breaks stay unescaped.
void Tell(std::string_view message);

// True if standard error is a terminal that can redraw a line.
bool CanRedraw();
// Replaces standard error's current line, cut to the terminal's width.
void Redraw(std::string_view line);

}  // namespace likeness::cli
