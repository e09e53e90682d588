#include <unkern/disassemble.h>

#include "listing/styles.h"
#include "listing/table_choice.h"
#include "support/fail.h"
#include "target/amdgpu/gcn/bare_code.h"
#include "target/nvidia/sass/printer.h"

namespace unkern {
namespace {

void check_format(Format format) {
  if (format.blocks && (format.style != Style::kBin2asm || format.hex))
    fail("only the bin2asm style prints blocks, and it has no words beside them");
  if (format.hex && format.style == Style::kTriton)
    fail("the triton style has no addresses or words");
}

void check_vendor(const Binary& binary, Style style) {
  const bool holds_amd = std::ranges::any_of(binary.images(), is_amd, &Image::kind);
  const bool holds_cubin =
      std::ranges::count(binary.images(), ImageKind::kCubin, &Image::kind) != 0;
  const bool is_for_amd = style == Style::kLlvm || style == Style::kClrx;
  if (is_for_amd && !holds_amd)
    fail(binary.name(), ": the ", style == Style::kLlvm ? "llvm" : "clrx",
         " style is for AMD code objects, and it holds none");
  if (!is_for_amd && style != Style::kSource && holds_amd && !holds_cubin)
    fail(binary.name(),
         ": that style is for NVIDIA's code; AMD's has the source and llvm styles, and clrx");
}

}  // namespace

Problems disassemble(const Binary& binary, const DisassembleOptions& options,
                     const TextSink& sink) {
  listing::check_table_is_of_use(binary, options);
  if (options.format.module && options.format.style != Style::kSource)
    fail("only the source style prints modules");
  if ((options.format.live || options.format.lines) && options.format.style != Style::kSource)
    fail("only the source style has comments on live registers and source lines");
  check_format(options.format);
  check_vendor(binary, options.format.style);
  if (options.format.style == Style::kTriton) return listing::print_triton(binary, options, sink);
  if (options.format.style == Style::kLlvm) return listing::print_llvm(binary, options, sink);
  if (options.format.style == Style::kClrx) return listing::print_clrx(binary, options, sink);
  if (options.format.style == Style::kBin2asm) return listing::print_bin2asm(binary, options, sink);
  return options.format.style == Style::kCuobjdump ? listing::print_cuobjdump(binary, options, sink)
                                                   : listing::print_source(binary, options, sink);
}

std::string disassemble(const Binary& binary, const DisassembleOptions& options) {
  std::string listing;
  const Problems problems =
      disassemble(binary, options, [&](std::string_view text) { listing += text; });
  if (!problems.errors.empty()) fail(join(problems.errors, "\n"));
  return listing;
}

void disassemble_raw(Bytes code, const Table& table, std::uint64_t base, Format format,
                     const TextSink& sink) {
  if (format.style == Style::kClrx)
    return clrx::print(clrx::Fragment{code, base}, table.arch(), format.clrx, sink);
  if (const gcn::Table* amd = table.gcn()) {
    if (format.blocks || (format.style != Style::kSource && format.style != Style::kLlvm))
      fail("AMD code has the styles source and llvm, and clrx");
    const gcn::Wave wave = gcn::choose_wave(amd->processor(), format.wave64);
    return gcn::print_bare_code(code, *amd, {wave, format.style == Style::kLlvm, format.hex, base},
                                sink);
  }
  if (format.style == Style::kLlvm || format.wave64)
    fail("the llvm style and wave64 are for AMD code, and this is ", table.arch());
  sass::Printer printer(table);
  const sass::Layout layout = printer.generation().layout.for_code(code);
  const std::uint64_t granule = layout.granule();
  if (const std::size_t extra = code.size() % granule; extra != 0) {
    fail("at ", Hex{code.size() - extra}, ": the last ",
         layout.bundle == 0 ? "instruction" : "bundle of instructions", " has ", extra, " of its ",
         granule, " bytes");
  }
  if (base % granule != 0 || base + code.size() < base) {
    fail("the base address ", Hex{base}, " must be a multiple of ", granule,
         " and leave room for the code");
  }

  TextBuffer out;
  const sass::Code words(printer.generation(), code, base);
  check_format(format);
  if (format.style == Style::kBin2asm) {
    listing::expect_bin2asm_style(printer);
    listing::put_bin2asm_lines(words, printer, format, out);
  } else if (format.style == Style::kTriton) {
    listing::expect_triton_style(printer);
    listing::put_triton_lines(words, printer, out);
  } else if (format.style == Style::kCuobjdump) {
    printer.print_cuobjdump(words, out, printer.widest(words));
  } else {
    printer.print_source(words, sass::Labels(words, printer.find_addresses(words)), format.hex,
                         out);
  }
  sink(out.view());
}

}  // namespace unkern
