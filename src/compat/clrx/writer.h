// What the containers' listings in the clrx style are made of.
#pragma once

#include <unkern/clrx.h>
#include <unkern/table.h>

#include "compat/clrx/code_printer.h"
#include "compat/clrx/gpus.h"
#include "support/text.h"

namespace unkern::clrx {

/// Prints as "0x0000c0de".
struct Digits {
  std::uint64_t value;
  unsigned count;
};
void put_piece(TextBuffer& out, Digits digits);

/// Prints in double quotes, with C's escapes.
struct Quoted {
  std::string_view text;
};
void put_piece(TextBuffer& out, Quoted quoted);

/// A directive that stands there if a bit is set.
struct Flag {
  unsigned bit;
  std::string_view name;
};

enum class Depth : std::uint8_t { kSection = 4, kKernel = 8 };

class Writer {
 public:
  /// Begins the listing. `table` replaces the built-in one if it fits.
  Writer(std::string_view format, std::string_view gpu_name, const Options& with,
         std::optional<Table> table, const TextSink& sink);

  template <typename... Pieces>
  void line(const Pieces&... pieces) {
    unkern::put(out_, pieces..., "\n");
  }
  /// A line of a `.config` block.
  template <typename... Pieces>
  void setting(std::string_view name, const Pieces&... values) {
    line("        .", name, sizeof...(values) != 0 ? " " : "", values...);
  }
  void setting_unless_zero(std::string_view name, std::uint64_t value);
  void sizes_unless_zero(std::string_view name, std::span<const std::uint32_t, 3> sizes);
  void flags(std::uint32_t word, std::span<const Flag> all, std::string_view prefix = {});
  /// The mask of exceptions that are enabled, if any is.
  void exceptions(std::uint32_t word, std::string_view prefix = {});
  /// The group's dimensions; and the item's if they are others, or `always` is set.
  void dimensions(std::uint32_t rsrc2, std::string_view prefix = {}, bool always = false);
  /// `numbers` follow its type and its qualifiers.
  void argument(const Argument& argument, std::span<const std::uint64_t> numbers);

  void bytes(Data data, Depth depth = Depth::kKernel);
  /// Whole words, and bytes for the rest.
  void words(Data data);
  void text(std::string_view text, Depth depth = Depth::kKernel);
  /// `heading` and the bytes, unless there are none.
  void block(std::string_view heading, Data data, Depth depth = Depth::kKernel);

  /// The printer, ready for the next section of code.
  CodePrinter& begin_code();
  /// A kernel's own section, unless it is empty or not wanted.
  void kernel_code(Data code, std::span<const Relocation> relocations = {});

  /// Hands on what has been written: all of it, or only if it is much.
  void flush();
  void flush_if_large();

  const Options& options;
  const Gpu gpu;

 private:
  template <typename Unit>
  void units(Data data, std::string_view directive, Depth depth);

  const TextSink& sink_;
  std::optional<Table> table_;
  TextBuffer out_;
  std::optional<CodePrinter> printer_;
  unsigned sections_ = 0;
};

/// "x", "xy", "yz": those of the three lowest bits.
std::string axes(unsigned bits);

void write(const Catalyst& container, Writer& out);
void write(const OpenCl2& container, Writer& out);
void write(const Gallium& container, Writer& out);
void write(const Rocm& container, Writer& out);

/// As the public one.
void print(const Container& container, const Options& options, const std::optional<Table>& table,
           const TextSink& sink);

}  // namespace unkern::clrx
