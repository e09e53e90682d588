// What bin2asm prints, and with `blocks` what `asm2bin -printBlocks` makes of that.

#include <set>

#include "compat/vendor_styles.h"
#include "input/impl.h"
#include "input/walk.h"
#include "support/fail.h"
#include "support/strings.h"
#include "target/nvidia/module.h"

namespace unkern::compat {
namespace {

using isa::Word;

constexpr std::size_t kGuardWidth = 5;
constexpr std::size_t kFirstColumn = 40;

std::string digits_of(std::uint64_t word) { return isa::to_hex(word, 16).substr(2); }

std::uint64_t share_of(const sass::Code& code, std::size_t index) {
  return isa::low_half(code.word(index) >> sass::kControlShift);
}

/// By symbol and id.
using StackFigures = std::map<std::pair<std::size_t, std::uint8_t>, std::int32_t>;

StackFigures read_stack_figures(const nvidia::EditableCubin& cubin) {
  StackFigures figures;
  const Bytes records = cubin.elf.sections[cubin.elf.find(".nv.info")].content.bytes();
  nvidia::for_each_attribute(records, ".nv.info", [&](const nvidia::Attribute& attribute) {
    const std::uint8_t id = attribute.id;
    if (id != nvidia::kMinStackSize && id != nvidia::kMaxStackSize && id != nvidia::kFrameSize)
      return;
    const auto [symbol, value] = attribute.as<nvidia::SymbolValue>();
    figures[{symbol, id}] = static_cast<std::int32_t>(value);
  });
  return figures;
}

// It has -1 for a figure that the cubin lacks.
void put_metadata(const Module& module, const Kernel& kernel, const StackFigures& figures,
                  TextBuffer& out) {
  const nvidia::EditableCubin& cubin = nvidia::parts_of(module).cubin;
  const nvidia::KernelSections& own = cubin.kernels[kernel.number - 1];
  const auto figure = [&](std::uint8_t id) {
    const auto found = figures.find({own.symbol, id});
    return found != figures.end() ? found->second : -1;
  };
  put(out, "//Name: ", printable(kernel.name), "\n//Arch: ", module.arch(),
      "\n//cuobjdump: ", cubin.sm < 50 ? 118 : 129, "\n//Shared memory usage: ", kernel.shared,
      "\n//Min Stack Size: ", figure(nvidia::kMinStackSize),
      "\n//Max Stack Size: ", figure(nvidia::kMaxStackSize),
      "\n//Frame Size: ", figure(nvidia::kFrameSize), "\n");

  std::vector<std::string_view> functions;
  for (const std::size_t symbol : own.other_symbols) {
    if (cubin.elf.symbols[symbol].entry.st_info == ELF64_ST_INFO(STB_WEAK, STT_FUNC))
      functions.push_back(cubin.elf.symbols[symbol].name);
  }
  put(out, "//Function count: ", functions.size(), "\n");
  for (const std::string_view name : functions) put(out, "//Function: ", printable(name), "\n");
}

class Writer {
 public:
  Writer(const sass::Code& code, sass::Printer& printer, TextBuffer& out)
      : code_(code), printer_(printer), out_(out) {}

  void put_lines(bool hex) {
    const std::size_t count = code_.size_without_tail();
    for (std::size_t i = 0; i < count; ++i) {
      if (const auto control = code_.control_word(i)) {
        if (hex) put(out_, digits_of(*control), ": ");
        for (std::size_t slot = 0; slot < code_.layout.bundle; ++slot)
          put(out_, slot == 0 ? "SCHI " : ", ", Hex{share_of(code_, i + slot)});
        out_.append(";\n");
      }
      if (hex) put(out_, digits_of(isa::low_half(code_.word(i))), ": ");
      put(out_, text_of(i), ";\n");
    }
    if (count != code_.size())
      Writer(code_.tail(printer_.generation()), printer_, out_).put_lines(hex);
  }

  void put_blocks() {
    const std::vector<std::size_t> starts = find_blocks();
    std::size_t column = kFirstColumn;
    for (std::size_t i = 0, block = 0; i < code_.size(); ++i) {
      if (block < starts.size() && starts[block] == i)
        put(out_, i != 0 ? "\n" : "", "label", block++, ":\n");
      std::string_view text = trim(text_of(i));
      const std::string_view guard = text.starts_with('@') ? take_until(text, ' ') : "";
      std::string line = concat(text, ";");
      if (const auto target = target_of(i)) {
        const auto number = std::ranges::lower_bound(starts, *target) - starts.begin();
        line = concat(text.substr(0, text.rfind(' ')), " label", number, ";");
      }
      column = std::max(column, line.size());
      const bool has_control = code_.layout.bundle != 0;
      put(out_, "\t", padded(guard, -int{kGuardWidth}),
          padded(line, has_control ? -static_cast<int>(column) : 0));
      if (has_control) put_own_control(i);
      out_.append("\n");
    }
    out_.append("\n");
  }

 private:
  // It lasts until the next call.
  std::string_view text_of(std::size_t index) {
    text_.clear();
    if (printer_.knows(code_.word(index))) {
      printer_.put_vendor_text(code_.word(index), code_.address(index), text_);
    } else {
      put(text_, "BINCODE.x", digits_of(isa::low_half(code_.word(index))), ";");
    }
    const std::size_t start = text_.view().find_first_not_of(' ');
    return text_.view().substr(start, text_.size() - start - 1);
  }

  std::optional<std::size_t> target_of(std::size_t index) const {
    const Word word = code_.word(index);
    const isa::Form* form = printer_.table().find_form(word);
    if (form == nullptr || !form->has_code_address || !printer_.knows(word)) return {};
    const std::uint64_t target = isa::target_of(printer_.table(), *form, word, code_.offset(index));
    if (!code_.is_line(target) || target == code_.end()) return {};
    return code_.layout.index(target);
  }

  std::vector<std::size_t> find_blocks() const {
    constexpr std::string_view kEnds[] = {"BRA", "BRX", "BRK",  "CONT",
                                          "CAL", "RET", "EXIT", "SYNC"};
    std::set<std::size_t> starts = {0};
    for (std::size_t i = 0; i < code_.size(); ++i) {
      if (const auto target = target_of(i)) starts.insert(*target);
      const sass::Instruction instruction(printer_.table(), code_.word(i));
      if (instruction.has(".S") || std::ranges::count(kEnds, instruction.mnemonic()) != 0)
        starts.insert(i + 1);
    }
    return {starts.begin(), starts.end()};
  }

  void put_own_control(std::size_t index) {
    if (code_.layout.scheduling == sass::Scheduling::kByte)
      return put(out_, "//SCHI: ", Hex{share_of(code_, index)});
    const sass::Control control = sass::Control::of(code_.word(index));
    put(out_, " SCHI50: ", Hex{share_of(code_, index) & 0x1f}, ", ", control.write_scoreboard, ", ",
        control.read_scoreboard, ", ");
    for (unsigned i = 0; i < sass::Control::kScoreboards; ++i)
      put(out_, control.wait_mask >> i & 1);
  }

  const sass::Code& code_;
  sass::Printer& printer_;
  TextBuffer& out_;
  TextBuffer text_;
};

class Bin2asmVisitor : public CubinVisitor {
 public:
  explicit Bin2asmVisitor(const DisassembleOptions& options)
      : CubinVisitor(options), format_(options.format) {}

  void visit(const input::Piece& piece, TextBuffer& out) override {
    sass::Printer& printer = printer_for(*piece.module);
    expect_bin2asm_style(printer);
    if (image_ != piece.module->image().index) {
      figures_ = read_stack_figures(nvidia::parts_of(*piece.module).cubin);
      image_ = piece.module->image().index;
    }
    for (const Kernel* kernel : piece.kernels) {
      put_metadata(*piece.module, *kernel, figures_, out);
      put_bin2asm_lines({printer.generation(), kernel->code}, printer, format_, out);
    }
  }

 private:
  Format format_;
  std::optional<std::size_t> image_;  // that the figures are of
  StackFigures figures_;
};

}  // namespace

void expect_bin2asm_style(const sass::Printer& printer) {
  if (printer.generation().layout.is_wide())
    throw Unsupported("the bin2asm style is for sm_20 to sm_62");
}

void put_bin2asm_lines(const sass::Code& code, sass::Printer& printer, Format format,
                       TextBuffer& out) {
  Writer writer(code, printer, out);
  format.blocks ? writer.put_blocks() : writer.put_lines(format.hex);
}

Problems print_bin2asm(const Binary& binary, const DisassembleOptions& options,
                       const TextSink& sink) {
  return print_pieces(
      binary, options, cubins_in_pieces, [&] { return std::make_unique<Bin2asmVisitor>(options); },
      sink);
}

}  // namespace unkern::compat
