// A linked function becomes an inner function of the kernel, as ptxas has them in a whole program:
// its calls and returns count from the kernel's start, and need no relocation.

#include "target/nvidia/call_rules.h"

#include "support/fail.h"
#include "support/strings.h"
#include "target/nvidia/address_lines.h"
#include "target/nvidia/listing/syntax.h"
#include "target/nvidia/sass/addresses.h"
#include "target/nvidia/sass/lifter.h"
#include "text/line_reader.h"
#include "text/operands.h"

namespace unkern::nvidia {
namespace {

/// `reloc(TYPE, SYMBOL[, ADDEND])`
struct ListedRelocation {
  explicit ListedRelocation(std::string_view text) {
    LineReader line(text);
    if (!line.accept("reloc") || !line.accept('(')) return;
    type = line.token("a type");
    if (is("YIELD") || !line.accept(',')) return;
    symbol = line.name();
    if (line.accept(',')) addend = line.token("an addend");
  }

  bool is(std::string_view kind) const { return type.find(kind) != std::string::npos; }
  std::string plus() const { return addend.empty() || addend == "0x0" ? "" : concat("+", addend); }

  std::string type;
  std::string symbol;
  std::string addend;
};

class Translator {
 public:
  explicit Translator(ir::Import& callee) : callee_(callee) {}

  std::string run() && {
    const ir::Function& listed = callee_.listed;
    const auto padding = std::ranges::find_if(
        listed.instructions.rbegin(), listed.instructions.rend(),
        [](const ir::Instruction& one) { return mnemonic_in(trim(one.text)) != "NOP"; });
    const auto end = static_cast<ir::Index>(listed.instructions.rend() - padding);
    lines_ = concat(quote_name(callee_.name), ":\n");
    listed.for_each_line(
        [&](const ir::Mark& mark) {
          if (mark.is_label && mark.before < end && !mark.text.starts_with(".D"))
            put(lines_, mark.text, ":\n");
        },
        [&](ir::Index at) { at < end ? translate(at) : void(); });
    return std::move(lines_);
  }

 private:
  void translate(ir::Index at) {
    ir::Parts parts = parse_parts(syntax(), trim(callee_.listed.instructions[at].text));
    const ListedRelocation relocation(std::exchange(parts.relocations, {}));
    check(callee_.lifted.instructions.at(at), parts, relocation);
    if (parts.opcode == "CALL" || parts.opcode == "RET")
      std::ranges::replace(parts.modifiers, std::string("ABS"), std::string("REL"));
    if (parts.opcode == "LEPC" && parts.operands.size() == 2) {
      parts.opcode = "MOV";
      put(lines_, print_parts(syntax(), parts), "\n");
      parts.operands[0].text = concat("R", parts.operands[0].registers.at(0).first.value() + 1);
      parts.operands[1].text = "0x0";
    }
    if (!relocation.symbol.empty()) {
      resolve(relocation, parts);
    } else if (callee_.lifted.instructions[at].target == 0 && parts.opcode != "RET") {
      parts.operands.back().text = quote_name(
          parts.opcode == "CALL" ? callee_.function(callee_.kernel->name) : callee_.name);
    }
    for (ir::Operand& operand : parts.operands) {
      if (const std::size_t hint = operand.text.find(syntax().hint); hint != std::string::npos)
        operand.text.erase(hint, syntax().hint.size());
    }
    put(lines_, print_parts(syntax(), parts), "\n");
  }

  void check(const ir::Instruction& instruction, const ir::Parts& parts,
             const ListedRelocation& relocation) {
    if (parts.opcode == "CALL" && parts.operands.at(0).kind == OperandKind::kRegister)
      fail("it calls through a pointer, as for printf and malloc");
    if (instruction.flow == ir::Flow::kTableJump) fail("it has a jump table");
    if (parts.opcode == "LEPC" && parts.operands.size() != 2) fail("it reads the program counter");
    for (const ir::Operand& operand : parts.operands) {
      if (operand.kind == OperandKind::kConstant && !relocation.is("CONST_FIELD") &&
          operand.text.find("c[0x0]") == std::string::npos)
        fail("`", printable(operand.text), "` reads a bank of its own module, by an index or ",
             "where nvlink has placed it");
    }
  }

  void resolve(const ListedRelocation& relocation, ir::Parts& parts) {
    const auto constant =
        std::ranges::find(parts.operands, OperandKind::kConstant, &ir::Operand::kind);
    std::string& last = parts.operands.back().text;
    const bool is_low = relocation.is("ABS32_LO");
    if (parts.opcode == "CALL") {
      last = quote_name(callee_.function(relocation.symbol));
    } else if (relocation.is("CONST_FIELD") && constant != parts.operands.end()) {
      std::string& text = constant->text;
      const std::size_t start = text.find("c[");
      const std::string index = constant->registers.empty() || constant->registers[0].count == 0
                                    ? ""
                                    : concat(constant->registers[0].names()[0], "+");
      const std::int64_t offset = std::get<std::int64_t>(constant->value);
      text.replace(start, text.rfind(']') - start,
                   concat("c[0x3][", index, quote_name(callee_.variable(relocation.symbol)),
                          relocation.plus(), offset != 0 ? concat("+", offset) : ""));
    } else if (!is_low && !relocation.is("ABS32_HI")) {
      fail("it names ", quote_name(relocation.symbol), " by a relocation of the type ",
           relocation.type);
    } else if (relocation.symbol == callee_.kernel->name && relocation.addend.starts_with('.')) {
      last = is_low ? relocation.addend : "0x0";
    } else {
      // Where a relocation has no addend, the field holds it.
      last = concat(is_low ? "32@lo(" : "32@hi(", quote_name(callee_.variable(relocation.symbol)),
                    relocation.plus(), last != "0x0" ? concat("+", last) : "", ")");
    }
  }

  ir::Import& callee_;
  std::string lines_;
};

class AbiRules : public ir::CallRules {
 public:
  explicit AbiRules(unsigned sm) : sm_(sm) {}

  std::string address_lines(const ir::Parts& parts, std::span<const ir::Memory> memory,
                            std::size_t access, std::string_view pair,
                            unsigned /*wave_size*/) const override {
    return nvidia::address_lines(sm_, parts, memory, access, pair);
  }

  std::string copy(std::string_view to, std::string_view from,
                   std::string_view kind) const override {
    if (kind == "UP")
      return concat(".reg %uniform_bit, P\nPLOP3.LUT %uniform_bit, PT, PT, PT, ", from,
                    ", 0x80, 0x0\n", copy(to, "%uniform_bit", "P"));
    if (kind == "P")
      return concat("SEL ", to, ", RZ, 0x1, ", from[0] == '!' ? from.substr(1) : concat("!", from),
                    "\n");
    return concat(starts_ignoring_case(from, "SR_")  ? "S2R "
                  : starts_ignoring_case(from, "c[") ? "LDC "
                                                     : "MOV ",
                  to, ", ", from, "\n");
  }

  ir::Convention convention() const override {
    if (sm_ < 70)
      fail("before sm_70, calls have a stack in the hardware, which unkern cannot size");
    ir::Convention convention{"R", kFirstArgument, kArgumentWords, true, false};
    convention.link.insert(sass::kLinkRegister, 2);
    convention.stack.insert(1);
    for (ir::Register id = 0; id < kGeneralRegisters; ++id) {
      if (id == 1 || sass::ids::is_preserved(id)) convention.preserved.insert(id);
    }
    return convention;
  }

  std::string translate(ir::Import& callee) const override { return Translator(callee).run(); }

  std::optional<std::uint32_t> frame_of(const Kernel& function) const override {
    return function.frame_size;
  }

  std::string call(std::string_view name, std::string_view effects) const override {
    return concat("MOV R", sass::kLinkRegister, ", .Lreturn\nMOV R", sass::kLinkRegister + 1,
                  ", 0x0\n", effects, "\nCALL.REL.NOINC ", quote_name(name), "\n.Lreturn:\n");
  }

  std::string fence(std::string_view label) const override {
    return concat(label, ":\nBRA ", label, "\n");
  }

  // The ABI spreads a function over many general registers, so they are packed. Those of the warp
  // go where the kernel has none, since threads on another path may need the kernel's.
  std::map<ir::Register, ir::Register> renaming(const ir::RegisterSet& callee,
                                                const ir::RegisterSet& kernel) const override {
    constexpr unsigned kQuad = 4;
    std::map<ir::Register, ir::Register> renaming;
    const auto move = [&](unsigned first, unsigned count, unsigned to) {
      for (unsigned i = 0; i < count; ++i) renaming[first + i] = to + i;
    };
    for (unsigned first = kFirstArgument + kArgumentWords, to = first; first < kGeneralRegisters;
         first += kQuad) {
      if (callee.meets(first, kQuad)) move(first, kQuad, std::exchange(to, to + kQuad));
    }
    const auto shift = [&](unsigned first, unsigned count, unsigned step) {
      const unsigned end = first + callee.extent(first, count);
      const unsigned start = callee.next(true, first, end);
      for (unsigned by = 0; end + by <= first + count; by += step) {
        if (!kernel.meets(start + by, end - start)) return move(start, end - start, start + by);
      }
    };
    shift(sass::ids::kUniform, 63, kQuad);
    shift(sass::ids::kUniformPredicates, 7, 1);
    // Compilers count barriers from B0, also in the functions that the kernel calls.
    unsigned free = sass::ids::kMeetingPoints + kMeetingPoints;
    callee.for_each([&](ir::Register id) {
      if (id < sass::ids::kMeetingPoints || id >= sass::ids::kMeetingPoints + kMeetingPoints)
        return;
      while (kernel.contains(--free)) {
      }
      if (free < sass::ids::kMeetingPoints)
        fail("it and the kernel need more than ", kMeetingPoints, " convergence barriers");
      renaming[id] = free;
    });
    return renaming;
  }

 private:
  static constexpr ir::Register kFirstArgument = 4;
  static constexpr unsigned kArgumentWords = 12;
  static constexpr unsigned kMeetingPoints = 16;
  static constexpr unsigned kGeneralRegisters = 255;

  unsigned sm_;
};

}  // namespace

std::unique_ptr<ir::CallRules> make_call_rules(unsigned sm) {
  return std::make_unique<AbiRules>(sm);
}

}  // namespace unkern::nvidia
