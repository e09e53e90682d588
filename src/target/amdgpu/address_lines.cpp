// The sums are those of the ISA manuals. All lines are for the vector unit, so `scc` stays.

#include "target/amdgpu/address_lines.h"

#include "support/strings.h"
#include "target/amdgpu/listing/syntax.h"
#include "text/operands.h"

namespace unkern::amdgpu {
namespace {

class AddressSum {
 public:
  AddressSum(const gcn::Processor& processor, const ir::Parts& parts, std::string_view pair,
             unsigned wave_size)
      : processor_(processor),
        parts_(parts),
        operands_(parts.operands),
        low_(concat(pair, "[0]")),
        high_(concat(pair, "[1]")),
        carry_(wave_size == 32 ? "%carry32" : "%carry64"),
        lines_(concat(".reg %summand, v\n.reg ", carry_, ", s, ", wave_size / 32, "\n")) {}

  // [result,] address [, data] [, scalar base]
  std::string of_flat(bool has_data) && {
    const ir::Operand& last = operands_.back();
    const bool has_base = last.text == "off" || last.text == "null" || is_scalar(last);
    const ir::Operand& address = operands_.at(operands_.size() - 1 - has_base - has_data);
    if (is_scalar(last)) start(last);
    is_scalar(last) ? add(address) : start(address);
    return finish();
  }

  // [data,] [index,] [offset,] descriptor, scalar offset. Swizzling is left out.
  std::string of_buffer() && {
    const auto descriptor = std::ranges::find_if(operands_, is_scalar);
    if (descriptor == operands_.begin() || operands_.end() - descriptor < 2) return {};
    const std::vector<std::string> fields = descriptor->register_names();
    const std::vector<std::string> own = descriptor[-1].register_names();
    put(lines_, "v_mov_b32 ", low_, ", ", fields.at(0), "\nv_bfe_u32 ", high_, ", ", fields.at(1),
        ", 0, 16\n");
    if (has("idxen")) {
      put(lines_, "v_bfe_u32 %summand, ", fields[1], ", 16, 14\nv_mul_lo_u32 %summand, %summand, ",
          own.at(0), "\n");
      add("%summand", "0");
    }
    if (has("offen")) add(own.at(has("idxen") ? 1 : 0), "0");
    if (has("addr64")) add(descriptor[-1]);
    add(descriptor[1]);
    return finish();
  }

  // [result,] address [, data...]
  std::string of_shared(bool has_result) && {
    if (operands_.size() <= has_result) return {};
    start(operands_[has_result]);
    return finish(/*is_wide=*/false);
  }

  // data, base, offset
  std::string of_scalar() && {
    start(operands_.at(1));
    if (operands_.size() > 2) add(operands_[2]);
    return finish();
  }

 private:
  static bool is_scalar(const ir::Operand& operand) {
    return !operand.register_names().empty() && operand.registers[0].file != "v" &&
           operand.registers[0].file != "a";
  }
  bool has(std::string_view modifier) const {
    return std::ranges::count(parts_.modifiers, modifier) != 0;
  }

  void start(const ir::Operand& operand) {
    std::vector<std::string> words = operand.register_names();
    is_wide_ = words.size() == 2;
    words.resize(2, "0");
    put(lines_, "v_mov_b32 ", low_, ", ", words[0], "\nv_mov_b32 ", high_, ", ", words[1], "\n");
  }

  void add(std::string_view low, std::string_view high) {
    const unsigned major = processor_.major;
    put(lines_,
        major >= 9   ? "v_add_co_u32 "
        : major == 8 ? "v_add_u32 "
                     : "v_add_i32 ",
        low_, ", ", carry_, ", ", low, ", ", low_, "\n",
        major >= 10  ? "v_add_co_ci_u32 "
        : major == 9 ? "v_addc_co_u32 "
                     : "v_addc_u32 ",
        high_, ", ", carry_, ", ", high, ", ", high_, ", ", carry_, "\n");
  }

  void add(const ir::Operand& operand) {
    constexpr std::int64_t kMostInline = 64;
    if (const auto* number = std::get_if<std::int64_t>(&operand.value); number && *number != 0) {
      const bool is_inline = *number > 0 && *number <= kMostInline;
      if (!is_inline) put(lines_, "v_mov_b32 %summand, ", *number, "\n");
      add(is_inline ? concat(*number) : "%summand", *number < 0 ? "-1" : "0");
    } else if (const auto words = operand.register_names(); !words.empty()) {
      add(words[0], words.size() == 2 ? words[1] : "0");
    }
  }

  std::string finish(bool is_wide = true) {
    for (std::string_view modifier : parts_.modifiers) {
      const std::string_view key = take_until(modifier, ':');
      if (key == "offset") add(parse_operand(syntax(), modifier));
      if (key == "offset0" || key == "offset1") return {};
    }
    if (!is_wide || !is_wide_) put(lines_, "v_mov_b32 ", high_, ", 0\n");
    return std::move(lines_);
  }

  const gcn::Processor& processor_;
  const ir::Parts& parts_;
  const std::vector<ir::Operand>& operands_;
  const std::string low_;
  const std::string high_;
  const std::string_view carry_;
  std::string lines_;
  bool is_wide_ = true;
};

}  // namespace

std::string address_lines(const gcn::Processor& processor, const ir::Parts& parts,
                          std::span<const ir::Memory> memory, std::size_t access,
                          std::string_view pair, unsigned wave_size) {
  const std::string_view name = parts.opcode;
  const auto is_any = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](auto start) { return name.starts_with(start); });
  };
  const auto has_any = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [&](auto word) { return name.find(word) != name.npos; });
  };
  // gfx1250 scales and signs its offsets, and has other descriptors.
  if (access != 0 || parts.operands.empty() || processor.version() >= 1250 || has_any({"addtid"}))
    return {};
  AddressSum sum(processor, parts, pair, wave_size);
  if (is_any({"flat_", "global_", "scratch_"})) return std::move(sum).of_flat(memory[0].writes);
  if (is_any({"buffer_", "tbuffer_"})) return std::move(sum).of_buffer();
  if (is_any({"s_load_", "s_store_", "s_atomic_"}) && processor.major >= 8)
    return std::move(sum).of_scalar();
  if (memory[0].space == "shared" && is_any({"ds_"}) &&
      !has_any({"read2", "write2", "xchg2", "2addr", "src2", "append", "consume", "bvh", "param",
                "direct"}))
    return std::move(sum).of_shared(!memory[0].writes || has_any({"_rtn"}));
  return {};
}

}  // namespace unkern::amdgpu
