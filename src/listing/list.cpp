// The tables of `ls`. They are streamed, so columns have fixed widths and free text comes last.

#include <unkern/inventory.h>

#include <array>

#include "base/text.h"
#include "model/walk.h"

namespace unkern {
namespace {

using base::concat;
using base::put;
using base::quote_json;
using model::Piece;

/// Negative to align left.
using Widths = std::array<int, 6>;
using Row = std::array<std::string, 7>;

constexpr Widths kKernelWidths = {-9, -7, 8, 4, 6, 7};
constexpr Widths kImageWidths = {-5, -5, -7, 9, 9, -11};

void print_row(const Widths& widths, const Row& row, TextBuffer& out) {
  for (std::size_t i = 0; i < widths.size(); ++i) put(out, base::padded(row[i], widths[i]), "  ");
  put(out, row.back(), "\n");
}

void print_heading(bool images_only, TextBuffer& out) {
  if (images_only) {
    print_row(kImageWidths, {"IMAGE", "KIND", "ARCH", "SIZE", "STORED", "COMPRESSION", "PLACE"},
              out);
  } else {
    print_row(kKernelWidths, {"ID", "ARCH", "CODE", "REGS", "SHARED", "STACK", "NAME"}, out);
  }
}

void print_image_row(const Image& image, TextBuffer& out) {
  std::string place = concat(base::Hex{image.offset});
  if (!image.member.empty()) put(place, " ", base::printable(image.member));
  if (!image.section.empty()) put(place, " ", base::printable(image.section));
  print_row(kImageWidths,
            {concat(image.index), concat(to_string(image.kind)), image.arch, concat(image.size),
             concat(image.stored_size), concat(to_string(image.compression)), place},
            out);
}

void print_kernel_rows(const Piece& piece, TextBuffer& out) {
  if (piece.kernels.empty() && piece.image.kind != ImageKind::kCubin) {
    print_row(kKernelWidths,
              {concat(piece.image.index), piece.image.arch, "-", "-", "-", "-",
               concat("(", to_string(piece.image.kind), " image)")},
              out);
  }
  for (const Kernel* kernel : piece.kernels) {
    print_row(
        kKernelWidths,
        {kernel->id(), piece.module->arch(), concat(kernel->code.size()), concat(kernel->registers),
         concat(kernel->shared), kernel->stack_size ? concat(*kernel->stack_size) : "unknown",
         kernel->name.empty() ? "\"\"" : base::printable(kernel->demangled())},
        out);
  }
}

template <typename Range, typename Print>
void print_json_list(std::string_view key, const Range& items, TextBuffer& out,
                     const Print& print) {
  put(out, ", \"", key, "\": [");
  std::string_view separator;
  for (const auto& item : items) {
    put(out, std::exchange(separator, ", "));
    print(item);
  }
  put(out, "]");
}

void print_kernel_json(const Kernel& kernel, TextBuffer& out) {
  put(out, R"({"id": ")", kernel.id(), R"(", "name": )", quote_json(kernel.name),
      R"(, "demangled": )", quote_json(kernel.demangled()), R"(, "entry": )",
      kernel.is_entry ? "true" : "false", R"(, "code_size": )", kernel.code.size(),
      R"(, "registers": )", kernel.registers, R"(, "shared": )", kernel.shared,
      R"(, "frame_size": )", kernel.frame_size, R"(, "stack_size": )",
      kernel.stack_size ? concat(*kernel.stack_size) : "null");
  print_json_list("params", kernel.parameters, out, [&](const Parameter& parameter) {
    put(out, R"({"offset": )", parameter.offset, R"(, "size": )", parameter.size, "}");
  });
  print_json_list("functions", kernel.functions, out, [&](const InnerFunction& function) {
    put(out, R"({"name": )", quote_json(function.name), R"(, "offset": )", function.offset,
        R"(, "size": )", function.size, "}");
  });
  put(out, "}");
}

void print_image_json(const Piece& piece, bool with_kernels, TextBuffer& out) {
  const Image& image = piece.image;
  put(out, R"({"index": )", image.index, R"(, "kind": ")", to_string(image.kind), R"(", "arch": ")",
      image.arch, R"(", "size": )", image.size, R"(, "offset": )", image.offset,
      R"(, "stored_size": )", image.stored_size, R"(, "compression": ")",
      to_string(image.compression), R"(")");
  if (!image.member.empty()) put(out, R"(, "member": )", quote_json(image.member));
  if (!image.section.empty()) put(out, R"(, "section": )", quote_json(image.section));
  if (with_kernels) {
    print_json_list("kernels", piece.kernels, out,
                    [&](const Kernel* kernel) { print_kernel_json(*kernel, out); });
  }
  put(out, "}");
}

}  // namespace

Problems list(const Binary& binary, const ListOptions& options, const TextSink& sink) {
  const auto access = [&](const Image& image) {
    const bool opens = image.kind == ImageKind::kCubin && !options.images_only;
    return opens ? model::Access::kWhole : model::Access::kHeader;
  };
  const auto print = [&](const Piece& piece, TextBuffer& out) {
    if (options.json) return print_image_json(piece, !options.images_only, out);
    options.images_only ? print_image_row(piece.image, out) : print_kernel_rows(piece, out);
  };

  // Rows are short, so they are gathered to spare the sink a call for each.
  constexpr std::size_t kBatch = 16 << 10;
  TextBuffer pending;
  options.json ? put(pending, "{\"images\": [\n") : print_heading(options.images_only, pending);
  std::string_view separator;
  const auto emit = [&](const Piece& /*piece*/, std::string_view text) {
    put(pending, std::exchange(separator, options.json ? ",\n" : ""), text);
    if (pending.size() < kBatch) return;
    sink(pending.view());
    pending.clear();
  };

  Problems problems = model::walk(binary, options, {access, model::stateless(print), emit});
  if (options.json) put(pending, "\n]}\n");
  sink(pending.view());
  return problems;
}

}  // namespace unkern
