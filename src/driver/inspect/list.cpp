// The tables of `ls`. They are streamed, so columns have fixed widths and free text comes last.

#include <unkern/inventory.h>

#include <algorithm>

#include "input/walk.h"
#include "support/json.h"
#include "support/text.h"
#include "target/images.h"

namespace unkern {
namespace {

using input::Piece;

/// Negative to align left.
using Widths = std::vector<int>;
using Row = std::vector<std::string>;

struct Columns {
  Widths widths;  // of all but the last
  Row headings;
  bool has_waves = false;
};

bool has_waves(ImageKind kind) { return target::vendor_of(kind).has_waves; }

Columns columns_for(const Binary& binary, bool images_only) {
  const bool with_waves = std::ranges::any_of(binary.images(), has_waves, &Image::kind);
  int arch = 7;
  int kind = 5;
  for (const Image& image : binary.images()) {
    arch = std::max<int>(arch, image.arch.size());
    if (is_machine_code(image.kind)) kind = std::max<int>(kind, to_string(image.kind).size());
  }
  if (images_only) {
    return {{-5, -kind, -arch, 9, 9, -11},
            {"IMAGE", "KIND", "ARCH", "SIZE", "STORED", "COMPRESSION", "PLACE"}};
  }
  if (!with_waves)
    return {{-9, -arch, 8, 4, 6, 7}, {"ID", "ARCH", "CODE", "REGS", "SHARED", "STACK", "NAME"}};
  return {{-9, -arch, 8, 5, 6, 7, 5, 4, 4},
          {"ID", "ARCH", "CODE", "VGPRS", "LDS", "SCRATCH", "SGPRS", "WAVE", "ARGS", "NAME"},
          with_waves};
}

/// Columns that the row lacks before its last get a dash.
void print_row(const Widths& widths, const Row& row, TextBuffer& out) {
  for (std::size_t i = 0; i < widths.size(); ++i)
    put(out, padded(i + 1 < row.size() ? row[i] : "-", widths[i]), "  ");
  put(out, row.back(), "\n");
}

void print_image_row(const Columns& columns, const Image& image, TextBuffer& out) {
  std::string place = concat(Hex{image.offset});
  if (!image.member.empty()) put(place, " ", printable(image.member));
  if (!image.section.empty()) put(place, " ", printable(image.section));
  print_row(columns.widths,
            {concat(image.index), concat(to_string(image.kind)), image.arch, concat(image.size),
             concat(image.stored_size), concat(to_string(image.compression)), place},
            out);
}

// Those that the runtime adds are not counted.
std::size_t count_arguments(const Kernel& kernel) {
  return std::ranges::count_if(kernel.parameters, [](const Parameter& parameter) {
    return !parameter.kind.starts_with("hidden_") && !parameter.kind.starts_with("Hidden");
  });
}

void print_kernel_rows(const Columns& columns, const Piece& piece, TextBuffer& out) {
  if (piece.kernels.empty() && !is_machine_code(piece.image.kind)) {
    print_row(columns.widths,
              {concat(piece.image.index), piece.image.arch,
               concat("(", to_string(piece.image.kind), " image)")},
              out);
  }
  for (const Kernel* kernel : piece.kernels) {
    Row row = {kernel->id(),
               piece.module->arch(),
               concat(kernel->code.size()),
               concat(kernel->registers),
               concat(kernel->shared),
               kernel->stack_size ? concat(*kernel->stack_size) : "unknown"};
    if (columns.has_waves) {
      if (!kernel->stack_size) row.back() = concat(kernel->frame_size, "+");
      row.insert(row.end(), {concat(kernel->scalar_registers), concat(kernel->wave_size),
                             concat(count_arguments(*kernel))});
    }
    row.push_back(kernel->name.empty() ? "\"\"" : printable(kernel->demangled()));
    print_row(columns.widths, row, out);
  }
}

void print_kernel_json(const Kernel& kernel, ImageKind kind, JsonWriter& json) {
  json.begin_object().member("id", kernel.id()).member("name", kernel.name);
  json.member("demangled", kernel.demangled()).member("entry", kernel.is_entry);
  json.member("code_size", kernel.code.size()).member("registers", kernel.registers);
  json.member("shared", kernel.shared).member("frame_size", kernel.frame_size);
  json.member("stack_size", kernel.stack_size);
  if (has_waves(kind)) {
    json.member("sgprs", kernel.scalar_registers).member("agprs", kernel.accumulation_registers);
    json.member("wave_size", kernel.wave_size);
  }
  json.key("params").array(kernel.parameters, [&](const Parameter& parameter) {
    json.begin_object().member("offset", parameter.offset).member("size", parameter.size);
    if (!parameter.kind.empty()) json.member("kind", parameter.kind);
    if (!parameter.name.empty()) json.member("name", parameter.name);
    json.end_object();
  });
  json.key("functions").array(kernel.functions, [&](const InnerFunction& function) {
    json.begin_object().member("name", function.name).member("offset", function.offset);
    json.member("size", function.size).end_object();
  });
  json.end_object();
}

void print_image_json(const Piece& piece, bool with_kernels, TextBuffer& out) {
  const Image& image = piece.image;
  JsonWriter json(out);
  json.begin_object().member("index", image.index).member("kind", to_string(image.kind));
  json.member("arch", image.arch).member("size", image.size).member("offset", image.offset);
  json.member("stored_size", image.stored_size).member("compression", to_string(image.compression));
  if (!image.member.empty()) json.member("member", image.member);
  if (!image.section.empty()) json.member("section", image.section);
  if (with_kernels) {
    json.key("kernels").array(
        piece.kernels, [&](const Kernel* kernel) { print_kernel_json(*kernel, image.kind, json); });
  }
  json.end_object();
}

}  // namespace

Problems list(const Binary& binary, const ListOptions& options, const TextSink& sink) {
  const auto access = [&](const Image& image) {
    const bool opens = is_machine_code(image.kind) && !options.images_only;
    return opens ? input::Access::kWhole : input::Access::kHeader;
  };
  const Columns columns = columns_for(binary, options.images_only);
  const auto print = [&](const Piece& piece, TextBuffer& out) {
    if (options.json) return print_image_json(piece, !options.images_only, out);
    options.images_only ? print_image_row(columns, piece.image, out)
                        : print_kernel_rows(columns, piece, out);
  };

  // Rows are short, so they are gathered to spare the sink a call for each.
  constexpr std::size_t kBatch = 16 << 10;
  TextBuffer pending;
  options.json ? put(pending, json_list_start("images"), "\n")
               : print_row(columns.widths, columns.headings, pending);
  std::string_view separator;
  const auto emit = [&](const Piece& /*piece*/, std::string_view text) {
    put(pending, std::exchange(separator, options.json ? ",\n" : ""), text);
    if (pending.size() < kBatch) return;
    sink(pending.view());
    pending.clear();
  };

  Problems problems = input::walk(binary, options, {access, input::stateless(print), emit});
  if (options.json) put(pending, kJsonListEnd);
  sink(pending.view());
  return problems;
}

}  // namespace unkern
