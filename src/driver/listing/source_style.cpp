#include "driver/listing/source_style.h"
#include "driver/listing/live_margin.h"
#include "driver/listing/outline.h"
#include "input/walk.h"
#include "support/text.h"
#include "target/source_lines.h"
#include "target/targets.h"

namespace unkern::listing {
namespace {

class SourceVisitor : public input::Visitor {
 public:
  explicit SourceVisitor(const DisassembleOptions& options)
      : targets_(options.table),

        format_(options.format),
        style_{options.format.hex, options.format.module} {}

  void visit(const input::Piece& piece, TextBuffer& out) override {
    const Module& module = *piece.module;
    ir::Target& target = targets_.of(module);
    style_.spill = piece.spill;
    if (piece.first) {
      out.append("\n");
      target.print_heading(module, style_, out);
    }
    for (const Kernel* kernel : piece.kernels) write(target, {module, *kernel}, out);
  }

 private:
  void write(ir::Target& target, ir::Placed placed, TextBuffer& out) {
    const Module& module = placed.module;
    if (!format_.live && !format_.lines) return void(target.print(placed, style_, out));
    const ir::Function function = format_.live ? target.lift(placed) : ir::Function();
    std::optional<LiveMargin> live;
    if (format_.live) live.emplace(function);
    if (format_.lines && (!sources_ || &sources_->module().image() != &module.image()))
      sources_.emplace(module);

    ir::KernelStyle style = style_;
    style.margin = [&](std::uint64_t offset, std::size_t column, TextBuffer& text) {
      constexpr std::size_t kMarginColumn = 84;
      const std::string source = sources_ ? sources_->at(placed.kernel, offset) : "";
      const std::string_view registers = live ? live->at(offset) : "";
      if (source.empty() && registers.empty()) return;
      const std::size_t blanks = kMarginColumn - std::min(column, kMarginColumn - 1);
      text.commit(std::fill_n(text.reserve(blanks), blanks, ' '));
      put(text, "// ", source, source.empty() || registers.empty() ? "" : "; ", registers);
    };
    target.print(placed, style, out);
  }

  target::Targets targets_;

  Format format_;
  std::optional<target::SourceLines> sources_;
  ir::KernelStyle style_;
};

}  // namespace

Problems print_source(const Binary& binary, const DisassembleOptions& options,
                      const TextSink& sink) {
  bool begun = false;
  const auto emit = [&](const input::Piece& /*piece*/, std::string_view text) {
    if (!std::exchange(begun, true)) {
      sink(concat(".version ", kListingVersion, "\n"));
      text.remove_prefix(text.starts_with('\n') ? 1 : 0);
    }
    sink(text);
  };
  Problems problems =
      input::walk(binary, options,
                  {.access = input::machine_code_in_pieces,
                   .make_visitor = [&] { return std::make_unique<SourceVisitor>(options); },
                   .emit = emit,
                   .whole_images = options.format.module});
  if (begun) sink("\n.end\n");
  return problems;
}

}  // namespace unkern::listing
