#include "base/text.h"
#include "listing/analyser.h"
#include "listing/live_margin.h"
#include "listing/source_writer.h"
#include "listing/styles.h"
#include "model/walk.h"

namespace unkern::listing {
namespace {

class SourceVisitor : public model::Visitor {
 public:
  explicit SourceVisitor(const DisassembleOptions& options)
      : writer_(options),
        analyser_(options.table),
        is_live_(options.format.live),
        style_{options.format.hex, options.format.module} {}

  void visit(const model::Piece& piece, TextBuffer& out) override {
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
    if (!is_live_) return void(writer_.write(module, kernel, style_, out));
    const auto analysis = analyser_.analyse(module, kernel);
    LiveMargin live(analysis->program, analysis->graph);
    KernelStyle style = style_;
    style.margin = [&](std::uint64_t offset, std::size_t column, TextBuffer& text) {
      constexpr std::size_t kMarginColumn = 84;
      base::put(text, std::string(kMarginColumn - std::min(column, kMarginColumn - 1), ' '), "// ",
                live.at(offset));
    };
    writer_.write(module, kernel, style, out);
  }

  SourceWriter writer_;
  Analyser analyser_;
  bool is_live_;
  KernelStyle style_;
};

}  // namespace

Problems print_source(const Binary& binary, const DisassembleOptions& options,
                      const TextSink& sink) {
  bool begun = false;
  const auto emit = [&](const model::Piece& /*piece*/, std::string_view text) {
    if (!std::exchange(begun, true)) {
      sink(".version 1\n");
      text.remove_prefix(text.starts_with('\n') ? 1 : 0);
    }
    sink(text);
  };
  return model::walk(binary, options,
                     {.access = model::machine_code_in_pieces,
                      .make_visitor = [&] { return std::make_unique<SourceVisitor>(options); },
                      .emit = emit,
                      .whole_images = options.format.module});
}

}  // namespace unkern::listing
