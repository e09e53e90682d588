#include <unkern/disassemble.h>

#include "base/fail.h"
#include "listing/styles.h"
#include "listing/table_choice.h"
#include "nvidia/cubin.h"
#include "sass/printer.h"

namespace unkern {

Problems disassemble(const Binary& binary, const DisassembleOptions& options,
                     const TextSink& sink) {
  listing::check_table_is_of_use(binary, options);
  if (options.format.module && options.format.style != Style::kSource)
    base::fail("only the source style prints modules");
  return options.format.style == Style::kCuobjdump ? listing::print_cuobjdump(binary, options, sink)
                                                   : listing::print_source(binary, options, sink);
}

std::string disassemble(const Binary& binary, const DisassembleOptions& options) {
  std::string listing;
  const Problems problems =
      disassemble(binary, options, [&](std::string_view text) { listing += text; });
  if (!problems.errors.empty()) base::fail(base::join(problems.errors, "\n"));
  return listing;
}

void disassemble_raw(Bytes code, const Table& table, std::uint64_t base, Format format,
                     const TextSink& sink) {
  constexpr std::size_t kSize = nvidia::kInstructionSize;
  if (const std::size_t extra = code.size() % kSize; extra != 0) {
    base::fail("at ", base::Hex{code.size() - extra}, ": the last instruction has ", extra,
               " of its ", kSize, " bytes");
  }
  if (base % kSize != 0 || base + code.size() < base) {
    base::fail("the base address ", base::Hex{base}, " must be a multiple of ", kSize,
               " and leave room for the code");
  }

  sass::Printer printer(table);
  TextBuffer out;
  const sass::Code words{.bytes = code, .base = base};
  if (format.style == Style::kCuobjdump) {
    printer.print_cuobjdump(words, out, printer.widest(words));
  } else {
    printer.print_source(words, sass::Labels(words, printer.find_addresses(words)), format.hex,
                         out);
  }
  sink(out.view());
}

}  // namespace unkern
