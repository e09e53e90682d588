// What triton.tools.disasm makes of cuobjdump's text, for each selected kernel.

#include <map>

#include "compat/vendor_styles.h"
#include "input/impl.h"
#include "input/walk.h"
#include "support/strings.h"
#include "support/text.h"

namespace unkern::compat {
namespace {

/// wait:read:write:yield:stall. The mask is decimal and the stall hexadecimal.
void put_triton_control(sass::Control control, TextBuffer& out) {
  constexpr std::string_view kBlank = "--:-:-:-:0\t";
  char* text = out.reserve(kBlank.size());
  out.append(kBlank);
  if (control.wait_mask != 0) {
    text[0] = "0123456"[control.wait_mask / 10];
    text[1] = "0123456789"[control.wait_mask % 10];
  }
  text[3] = "0123456-"[control.read_scoreboard];
  text[5] = "0123456-"[control.write_scoreboard];
  text[7] = control.yield ? 'Y' : '-';
  text[9] = "0123456789abcdef"[control.stall];
}

/// Triton has labels only for BRA and BRA.U whose one operand is the target.
std::optional<std::uint64_t> labelled_target(std::string_view text) {
  const std::size_t blank = text.rfind(' ');
  const std::string_view head = text.substr(0, blank);
  if (blank == std::string_view::npos || !(head.ends_with("BRA") || head.ends_with("BRA.U")))
    return {};
  const std::string_view operand = text.substr(blank + 1);
  return operand.starts_with("0x") ? parse_number(operand.substr(2), 16) : std::nullopt;
}

struct TritonVisitor : CubinVisitor {
  using CubinVisitor::CubinVisitor;

  void visit(const input::Piece& piece, TextBuffer& out) override {
    sass::Printer& printer = printer_for(*piece.module);
    expect_triton_style(printer);
    for (const Kernel* kernel : piece.kernels) {
      put(out, "Function:", printable(kernel->section_name), "\n");
      put_triton_lines({printer.generation(), kernel->code}, printer, out);
      out.append("\n");
    }
  }
};

}  // namespace

void expect_triton_style(const sass::Printer& printer) {
  if (!printer.generation().layout.is_wide())
    throw Unsupported("the triton style is for sm_70 and later");
}

void put_triton_lines(const sass::Code& code, sass::Printer& printer, TextBuffer& out) {
  std::map<std::uint64_t, std::size_t> labels;  // numbered in the order of their first branches
  std::vector<std::size_t> starts(code.size());
  TextBuffer lines;
  TextBuffer vendor;
  for (std::size_t i = 0; i < code.size(); ++i) {
    starts[i] = lines.size();
    put_triton_control(sass::Control::of(code.word(i)), lines);
    vendor.clear();
    printer.put_vendor_text(code.word(i), code.address(i), vendor);
    std::string_view text = trim(vendor.view());
    text.remove_suffix(text.ends_with(" ;") ? 2 : 1);
    if (const auto target = labelled_target(text)) {
      const std::size_t number = labels.try_emplace(*target, labels.size()).first->second;
      put(lines, text.substr(0, text.rfind(' ')), " LBB", number, ";\n");
    } else {
      put(lines, text, ";\n");
    }
  }

  std::size_t copied = 0;
  for (const auto& [address, number] : labels) {
    const std::uint64_t offset = address - code.base;
    if (offset >= code.end() || !code.is_line(offset)) continue;
    const std::size_t start = starts[code.layout.index(offset)];
    put(out, lines.view().substr(copied, start - copied), "LBB", number, ":\n");
    copied = start;
  }
  out.append(lines.view().substr(copied));
}

Problems print_triton(const Binary& binary, const DecodeOptions& options, const TextSink& sink) {
  const auto access = [&](const Image& image) {
    return cuobjdump_shows(binary, image, options.selection) ? cubins_in_pieces(image)
                                                             : input::Access::kSkip;
  };
  return print_pieces(
      binary, options, access, [&] { return std::make_unique<TritonVisitor>(options); }, sink);
}

}  // namespace unkern::compat
