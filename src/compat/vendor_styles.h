// Each style prints what surrounds the instruction lines; sass::Printer prints those.
#pragma once

#include <unkern/disassemble.h>

#include "input/walk.h"
#include "target/nvidia/sass/printer.h"
#include "target/targets.h"

namespace unkern::compat {

inline input::Access cubins_in_pieces(const Image& image) {
  return image.kind == ImageKind::kCubin ? input::Access::kPieces : input::Access::kSkip;
}

/// For a style that has nothing between the pieces.
template <typename Access, typename MakeVisitor>
Problems print_pieces(const Binary& binary, const Scope& scope, Access access,
                      MakeVisitor make_visitor, const TextSink& sink) {
  const auto emit = [&](const input::Piece& /*piece*/, std::string_view text) { sink(text); };
  return input::walk(binary, scope, {access, make_visitor, emit});
}

/// Printers cache what they decode, so each thread keeps its own for reuse.
class CubinVisitor : public input::Visitor {
 public:
  explicit CubinVisitor(const DecodeOptions& options) : options_(options) {}

 protected:
  /// Throws Unsupported.
  sass::Printer& printer_for(const Module& module) {
    const std::string& arch = module.arch();
    auto found = by_arch_.find(arch);
    if (found == by_arch_.end())
      found = by_arch_.emplace(arch, target::choose_table(options_.table, arch)).first;
    return found->second;
  }

 private:
  const DecodeOptions& options_;
  std::map<std::string, sass::Printer> by_arch_;
};

Problems print_cuobjdump(const Binary& binary, const DecodeOptions& options, const TextSink& sink);
Problems print_triton(const Binary& binary, const DecodeOptions& options, const TextSink& sink);
Problems print_llvm(const Binary& binary, const DecodeOptions& options, const TextSink& sink);
Problems print_clrx(const Binary& binary, const DisassembleOptions& options, const TextSink& sink);
Problems print_bin2asm(const Binary& binary, const DisassembleOptions& options,
                       const TextSink& sink);

/// cuobjdump shows a linked program once, and not again as what it was linked from. An image that
/// is asked for by number is always shown.
bool cuobjdump_shows(const Binary& binary, const Image& image, const Selection& selection);

/// These throw Error for a generation that the style does not have.
void expect_bin2asm_style(const sass::Printer& printer);
void expect_triton_style(const sass::Printer& printer);

void put_triton_lines(const sass::Code& code, sass::Printer& printer, TextBuffer& out);
void put_bin2asm_lines(const sass::Code& code, sass::Printer& printer, Format format,
                       TextBuffer& out);

}  // namespace unkern::compat
