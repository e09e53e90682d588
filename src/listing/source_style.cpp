#include "base/text.h"
#include "listing/source_writer.h"
#include "listing/styles.h"
#include "model/walk.h"

namespace unkern::listing {
namespace {

class SourceVisitor : public model::Visitor {
 public:
  explicit SourceVisitor(const DisassembleOptions& options)
      : writer_(options), style_{options.format.hex, options.format.module} {}

  void visit(const model::Piece& piece, TextBuffer& out) override {
    const Module& module = *piece.module;
    writer_.set_spill(piece.spill);
    if (piece.first) {
      out.append("\n");
      writer_.begin(module, style_, out);
    }
    for (const Kernel* kernel : piece.kernels) writer_.write(module, *kernel, style_, out);
  }

 private:
  SourceWriter writer_;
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
