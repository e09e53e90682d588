// A linked function becomes a device function of the module, and keeps to LLVM's convention.

#include "target/amdgpu/call_rules.h"

#include "analysis/forward.h"
#include "support/fail.h"
#include "support/strings.h"
#include "target/amdgpu/address_lines.h"
#include "target/amdgpu/code_object/descriptor.h"
#include "target/amdgpu/gcn/lifter.h"
#include "target/amdgpu/listing/syntax.h"
#include "text/line_reader.h"
#include "text/operands.h"

namespace unkern::amdgpu {
namespace {

constexpr ir::Register kReturnAddress = gcn::ids::kSgprs + 30;

/// The registers that hold a symbol's address on every path.
struct Symbolic {
  ir::RegisterSet set;

  bool absorb(const Symbolic& other) { return std::exchange(set, set & other.set) != set; }
  void resume(const Symbolic& /*at_call*/) {}
};

// The compiler may keep a callee's address through a call, if it knows that to leave it alone.
void check_calls(const ir::Import& callee) {
  const ir::Function& function = callee.lifted;
  const auto reads_symbol = [&](ir::Index at, const Symbolic& state) {
    return std::ranges::any_of(
        function.accesses_of(function.instructions[at]), [&](const ir::Access& access) {
          return !access.writes && access.slot != ir::kAssumed && state.set.contains(access.first);
        });
  };
  const auto step = [&](ir::Index at, Symbolic& state) {
    const std::string_view text = trim(callee.listed.instructions.at(at).text);
    const bool is_symbol = text.find('@') != std::string_view::npos ||
                           (text.starts_with("s_mov_b") && reads_symbol(at, state));
    for (const ir::Access& access : function.accesses_of(function.instructions[at])) {
      if (!access.writes || access.slot == ir::kAssumed) continue;
      is_symbol ? state.set.insert(access.first, access.count)
                : state.set.erase(access.first, access.count);
    }
  };
  analysis::for_each_state(function, Symbolic(), step, [&](ir::Index at, const Symbolic& state) {
    const std::string_view text = trim(callee.listed.instructions.at(at).text);
    const bool jumps = text.starts_with("s_swappc") ||
                       (text.starts_with("s_setpc") && !text.ends_with("s[30:31]"));
    if (jumps && !reads_symbol(at, state)) fail("it calls or jumps through a pointer");
  });
}

class AbiRules : public ir::CallRules {
 public:
  explicit AbiRules(const gcn::Processor& processor) : processor_(processor) {}

  std::string address_lines(const ir::Parts& parts, std::span<const ir::Memory> memory,
                            std::size_t access, std::string_view pair,
                            unsigned wave_size) const override {
    return amdgpu::address_lines(processor_, parts, memory, access, pair, wave_size);
  }

  std::string copy(std::string_view to, std::string_view from,
                   std::string_view kind) const override {
    return concat(kind == "a" ? "v_accvgpr_read_b32 " : "v_mov_b32 ", to, ", ", from, "\n");
  }

  ir::Convention convention() const override {
    using gcn::ids::kSgprs, gcn::ids::kVgprs;
    if (processor_.version() >= 1250) fail("unkern does not know how gfx1250 calls");
    ir::Convention convention{"v", kVgprs, 31, false, true};
    convention.link.insert(kReturnAddress, 2);
    convention.stack.insert(kSgprs + 32);
    if (!has_architected_scratch(processor_)) convention.stack.insert(kSgprs, 4);
    for (unsigned first = 40; first < 256; first += 16) convention.preserved.insert(first, 8);
    convention.preserved.insert(kSgprs + 32, processor_.max_sgprs() - 32);
    convention.preserved.insert(gcn::ids::kExec, 2);
    convention.hidden_arguments.insert(kVgprs + 31);
    convention.hidden_arguments.insert(kSgprs + 4, 12);
    return convention;
  }

  std::string translate(ir::Import& callee) const override {
    check_calls(callee);
    std::string lines;
    callee.listed.for_each_line(
        [&](const ir::Mark& mark) {
          if (mark.text.starts_with(".fixed")) fail("its code cannot move");
          if (!mark.text.starts_with(".origin"))
            put(lines, mark.text, mark.is_label ? ":\n" : "\n");
        },
        [&](ir::Index at) {
          ir::Parts parts = parse_parts(syntax(), trim(callee.listed.instructions[at].text));
          for (ir::Operand& operand : parts.operands) translate(operand.text, callee);
          put(lines, print_parts(syntax(), parts), "\n");
        });
    return lines;
  }

  std::optional<std::uint32_t> frame_of(const Kernel& /*function*/) const override { return {}; }

  // Compiled code takes it that some lane is active. On gfx12, the program counter lacks its sign.
  std::string call(std::string_view name, std::string_view effects) const override {
    const std::string symbol = quote_name(name);
    return concat("s_cbranch_execz .Lreturn\ns_getpc_b64 s[30:31]\n",
                  processor_.major >= 12 ? "s_sext_i32_i16 s31, s31\n" : "", "s_add_u32 s30, s30, ",
                  symbol, "@rel32@lo+pc\ns_addc_u32 s31, s31, ", symbol, "@rel32@hi+pc\n", effects,
                  "\ns_swappc_b64 s[30:31], s[30:31]\n.Lreturn:\n");
  }

 private:
  void translate(std::string& operand, ir::Import& callee) const {
    if (operand == "src_private_base" && !has_architected_scratch(processor_))
      fail("it takes a flat address of its frame, which the kernel may not have set up");
    if (operand.find('@') == std::string::npos) return;
    const std::size_t size = name_size(operand);
    const std::string name = unquote_name(std::string_view(operand).substr(0, size));
    const std::vector<ir::Mark>& marks = callee.listed.marks;
    if (const auto label = std::ranges::find(marks, name, &ir::Mark::text); label != marks.end()) {
      if (label->before == 0) callee.function(callee.kernel->name);
      return;
    }
    const bool is_function = std::ranges::count(callee.module->kernels(), name, &Kernel::name) != 0;
    operand.replace(0, size,
                    quote_name(is_function ? callee.function(name) : callee.variable(name)));
  }

  const gcn::Processor& processor_;
};

}  // namespace

std::unique_ptr<ir::CallRules> make_call_rules(const gcn::Processor& processor) {
  return std::make_unique<AbiRules>(processor);
}

}  // namespace unkern::amdgpu
