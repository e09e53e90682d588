#include "input/walk.h"
#include "listing/analyser.h"
#include "listing/live_margin.h"
#include "listing/outline.h"
#include "listing/source_lines.h"
#include "listing/source_writer.h"
#include "listing/styles.h"
#include "support/text.h"

namespace unkern::listing {
namespace {

class SourceVisitor : public input::Visitor {
 public:
  explicit SourceVisitor(const DisassembleOptions& options)
      : writer_(options),
        analyser_(options.table),
        format_(options.format),
        style_{options.format.hex, options.format.module} {}

  void visit(const input::Piece& piece, TextBuffer& out) override {
    const Module& module = *piece.module;
    writer_.set_spill(piece.spill);
    if (piece.first) {
      out.append("\n");
      writer_.begin(module, style_, out);
    }
    for (const Kernel* kernel : piece.kernels) write(module, *kernel, out);
  }

 private:
  void write(const Module& module, const Kernel& kernel, TextBuffer& out) {
    if (!format_.live && !format_.lines) return void(writer_.write(module, kernel, style_, out));
    const auto analysis = format_.live ? analyser_.analyse(module, kernel) : nullptr;
    std::optional<LiveMargin> live;
    if (analysis) live.emplace(analysis->program, analysis->graph);
    if (format_.lines && (!sources_ || &sources_->module().image() != &module.image()))
      sources_.emplace(module);

    KernelStyle style = style_;
    style.margin = [&](std::uint64_t offset, std::size_t column, TextBuffer& text) {
      constexpr std::size_t kMarginColumn = 84;
      const std::string source = sources_ ? sources_->at(kernel, offset) : "";
      const std::string_view registers = live ? live->at(offset) : "";
      if (source.empty() && registers.empty()) return;
      const std::size_t blanks = kMarginColumn - std::min(column, kMarginColumn - 1);
      text.commit(std::fill_n(text.reserve(blanks), blanks, ' '));
      put(text, "// ", source, source.empty() || registers.empty() ? "" : "; ", registers);
    };
    writer_.write(module, kernel, style, out);
  }

  SourceWriter writer_;
  Analyser analyser_;
  Format format_;
  std::optional<SourceLines> sources_;
  KernelStyle style_;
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
