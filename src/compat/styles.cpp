#include "compat/styles.h"

#include <unkern/clrx.h>

#include "compat/vendor_styles.h"
#include "target/nvidia/target.h"

namespace unkern::compat {
namespace {

bool is_for_amd(Style style) { return style == Style::kLlvm || style == Style::kClrx; }

void check_vendor(const Binary& binary, Style style) {
  const bool holds_amd = std::ranges::any_of(binary.images(), is_amd, &Image::kind);
  const bool holds_cubin =
      std::ranges::count(binary.images(), ImageKind::kCubin, &Image::kind) != 0;
  if (is_for_amd(style) && !holds_amd)
    fail(binary.name(), ": the ", style == Style::kLlvm ? "llvm" : "clrx",
         " style is for AMD code objects, and it holds none");
  if (!is_for_amd(style) && holds_amd && !holds_cubin)
    fail(binary.name(),
         ": that style is for NVIDIA's code; AMD's has the source and llvm styles, and clrx");
}

}  // namespace

bool has_style(ImageKind kind, Style style) {
  return style == Style::kSource || is_amd(kind) == is_for_amd(style);
}

bool triton_shows(const Binary& binary, const Image& image) {
  return image.kind == ImageKind::kCubin && cuobjdump_shows(binary, image, {});
}

Problems print(const Binary& binary, const DisassembleOptions& options, const TextSink& sink) {
  const Style style = options.format.style;
  check_vendor(binary, style);
  if (style == Style::kTriton) return print_triton(binary, options, sink);
  if (style == Style::kLlvm) return print_llvm(binary, options, sink);
  if (style == Style::kClrx) return print_clrx(binary, options, sink);
  if (style == Style::kBin2asm) return print_bin2asm(binary, options, sink);
  return print_cuobjdump(binary, options, sink);
}

void print_bare(Bytes code, const Table& table, std::uint64_t base, const Format& format,
                const TextSink& sink) {
  if (format.style == Style::kClrx)
    return clrx::print(clrx::Fragment{code, base}, table.arch(), format.clrx, sink);
  if (table.gcn() != nullptr)
    return target::make_target(table)->print_bare(code, base, format, sink);

  const sass::Code words = nvidia::bare_code(table, code, base, format);
  sass::Printer printer(table);
  TextBuffer out;
  if (format.style == Style::kBin2asm) {
    expect_bin2asm_style(printer);
    put_bin2asm_lines(words, printer, format, out);
  } else if (format.style == Style::kTriton) {
    expect_triton_style(printer);
    put_triton_lines(words, printer, out);
  } else {
    printer.print_cuobjdump(words, out, printer.widest(words));
  }
  sink(out.view());
}

}  // namespace unkern::compat
