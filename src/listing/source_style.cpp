#include "base/text.h"
#include "listing/kernel_writer.h"
#include "listing/module_writer.h"
#include "listing/styles.h"
#include "listing/table_choice.h"
#include "model/walk.h"

namespace unkern::listing {
namespace {

class SourceVisitor : public model::Visitor {
 public:
  explicit SourceVisitor(const DisassembleOptions& options)
      : printers_(options), style_{options.format.hex, options.format.module} {}

  void visit(const model::Piece& piece, TextBuffer& out) override {
    const Module& module = *piece.module;
    sass::Printer& printer = printers_.of(module);
    if (piece.first) base::put(out, "\n.target ", module.arch(), "\n");
    if (piece.first && style_.in_module) write_skeleton(module, out);
    for (const Kernel* kernel : piece.kernels) write_kernel(module, *kernel, style_, printer, out);
  }

 private:
  Engines<sass::Printer> printers_;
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
                     {.access = model::cubins_in_pieces,
                      .make_visitor = [&] { return std::make_unique<SourceVisitor>(options); },
                      .emit = emit,
                      .whole_images = options.format.module});
}

}  // namespace unkern::listing
