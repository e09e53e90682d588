#include <algorithm>
#include <bit>

#include "base/digest.h"
#include "base/text.h"
#include "listing/labels.h"
#include "listing/styles.h"
#include "listing/table_choice.h"
#include "model/walk.h"
#include "sass/printer.h"

namespace unkern::listing {
namespace {

using base::put;

constexpr std::size_t kCommentColumn = 36;

void print_name(const Kernel& kernel, TextBuffer& out) {
  std::string line = base::concat(".kernel ", base::quote_name(kernel.name));
  if (const std::string demangled = kernel.demangled(); demangled != kernel.name) {
    line.resize(std::max(line.size() + 2, kCommentColumn), ' ');
    put(line, "// ", base::printable(demangled));
  }
  put(out, "\n", line, "\n");
}

void print_origin(const Kernel& kernel, TextBuffer& out) {
  std::string digest;
  base::put_piece(digest, base::digest(kernel.code), 16);

  put(out, ".origin ", kernel.image, " ", std::string(16 - digest.size(), '0'), digest, "\n");
}

/// A parameter follows the last one, aligned like the largest scalar that divides its size.
/// Only one that lies elsewhere, as some structs do, shows its offset.
void print_parameters(const Kernel& kernel, TextBuffer& out) {
  std::uint32_t end = 0;
  for (const auto& [offset, size] : kernel.parameters) {
    const std::uint32_t alignment = 1U << std::countr_zero(size | 8);
    put(out, ".param ", size);
    if (offset != (end + alignment - 1) / alignment * alignment) put(out, ", ", base::Hex{offset});
    put(out, "\n");
    end = offset + size;
  }
}

void print_directives(const Kernel& kernel, TextBuffer& out) {
  print_name(kernel, out);
  print_origin(kernel, out);
  put(out, ".registers ", kernel.registers, "\n.shared ", kernel.shared, "\n.frame ",
      kernel.frame_size, "\n.stack ");
  kernel.stack_size ? put(out, *kernel.stack_size, "\n") : put(out, "unknown\n");
  print_parameters(kernel, out);
}

class SourceVisitor : public model::Visitor {
 public:
  explicit SourceVisitor(const DisassembleOptions& options)
      : printers_(options), hex_(options.format.hex) {}

  void visit(const model::Piece& piece, TextBuffer& out) override {
    sass::Printer& printer = printers_.of(*piece.module);
    if (piece.first) put(out, "\n.target ", piece.module->arch(), "\n");
    for (const Kernel* kernel : piece.kernels) {
      print_directives(*kernel, out);
      const auto labels = label_functions(*kernel);
      printer.print_source({.bytes = kernel->code, .symbols = labels}, hex_, out);
    }
  }

 private:
  Engines<sass::Printer> printers_;
  bool hex_;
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
                      .emit = emit});
}

}  // namespace unkern::listing
