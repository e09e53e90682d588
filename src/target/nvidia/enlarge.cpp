#include "target/nvidia/enlarge.h"

#include "support/fail.h"
#include "target/nvidia/cubin/parameters.h"
#include "target/nvidia/listing/kernel_info.h"
#include "target/nvidia/module.h"
#include "target/nvidia/stack_pointer.h"

namespace unkern::nvidia {
namespace {

constexpr std::uint64_t kMostStaticShared = 48 << 10;
constexpr std::uint64_t kMostFrame = 512 << 10;

class Enlarger {
 public:
  Enlarger(const ir::Function& listed, ir::Placed old)
      : listed_(listed),
        info_(info_of(listed)),
        module_(old.module),
        old_(old.kernel),
        cubin_(parts_of(old.module).cubin),
        own_(cubin_.kernels[old.kernel.number - 1]) {}

  ir::Enlargement add_parameter(std::uint32_t size) const {
    const auto end_of = [](std::span<const Parameter> all) {
      return all.empty() ? 0 : std::uint64_t{all.back().offset} + all.back().size;
    };
    const std::uint32_t base = parameter_base(cubin_.sm);
    if (cubin_.elf.sections[own_.parameter_bank].size() >
        align_up(base + end_of(old_.parameters), 4))
      fail("its bank 0 holds more behind the parameters, such as the handles of textures");
    const std::uint64_t offset =
        usual_offset(info_.parameters ? end_of(info_.parameters->value) : 0, size);
    if (offset + size > kMostSmallParameters)
      fail("its parameters would take ", offset + size, " bytes, and the most is ",
           kMostSmallParameters);
    const std::string_view last = last_directive(".param");
    return {static_cast<std::uint32_t>(base + offset),
            {{last, concat(last, last.empty() ? "" : "\n", ".param ", size)}}};
  }

  ir::Enlargement add_shared(std::uint32_t size, std::uint32_t alignment) const {
    // From sm_90, the driver's part comes first, and a kernel that has any counts that in.
    const std::uint64_t reserved = cubin_.sm >= 90 ? 1 << 10 : 0;
    if (cubin_.elf.header.e_type == ET_REL) fail("the linker has yet to place its shared memory");
    if (may_use_dynamic_shared(reserved))
      fail(
          "it may use dynamic shared memory, whose address its code holds as a number; if it does "
          "not, raise `.shared` in its listing");
    const std::uint64_t offset = align_up(
        std::max<std::uint64_t>(info_.shared ? info_.shared->value : 0, reserved), alignment);
    if (offset + size - reserved > kMostStaticShared)
      fail("it would have ", offset + size - reserved,
           " bytes of static shared memory, and the most is ", kMostStaticShared);
    return {static_cast<std::uint32_t>(offset),
            {{last_directive(".shared"), concat(".shared ", offset + size)}}};
  }

  // The new bytes lie above the old frame, so every offset from R1 still holds.
  ir::Enlargement add_frame(std::uint32_t size) const {
    const std::uint64_t more = align_up(size, kStackAlignment);
    const std::uint64_t frame = (info_.frame ? info_.frame->value : 0) + more;
    if (frame > kMostFrame)
      fail("its frame would have ", frame, " bytes, and the most is ", kMostFrame);
    const auto [load, lowered] = find_prologue();
    const std::string line = add_to_stack_pointer(cubin_.sm, -static_cast<int>(more));
    return {lowered, {{last_directive(".frame"), concat(".frame ", frame)}}, {{load + 1, line}}};
  }

 private:
  struct Prologue {
    ir::Index load = ir::kNowhere;  // of the stack pointer
    std::uint32_t lowered = 0;
  };

  std::string_view last_directive(std::string_view name) const {
    for (const ir::Mark& mark : std::views::reverse(listed_.marks)) {
      if (!mark.is_label && starts_with_name(mark.text, name)) return mark.text;
    }
    return {};
  }

  // Dynamic shared memory starts where the static part ends. No attribute says that a kernel has
  // any, but ptxas and nvlink then align its section to 16 bytes at least.
  bool may_use_dynamic_shared(std::uint64_t reserved) const {
    const bool has_section = own_.shared != 0;
    if (has_section && old_.shared > reserved &&
        cubin_.elf.sections[own_.shared].header.sh_addralign < 16)
      return false;
    ir::Target& target = *listed_.target;
    const ir::Function code = target.lift({module_, old_});
    return std::ranges::any_of(code.instructions, [&](const ir::Instruction& one) {
      const bool may_point_there = one.is_unknown || one.is_call_into_the_unknown() ||
                                   target.may_access(*one.opcode, "generic");
      return target.may_access(*one.opcode, "shared") || (has_section && may_point_there);
    });
  }

  // ptxas loads R1 from bank 0, and subtracts the frame, before the first branch.
  Prologue find_prologue() const {
    ir::Function code = listed_;
    ir::Target& target = *listed_.target;
    target.lift(code);
    Prologue prologue;
    for (ir::Index i = 0; i < code.instructions.size(); ++i) {
      const ir::Instruction& one = code.instructions[i];
      if (!writes_stack_pointer(code, i) || code.blocks[code.block_of(i)].subroutine != 0) continue;
      const bool runs_once = code.block_of(i) == 0 && code.blocks[0].predecessors.empty();
      const bool is_first = prologue.load == ir::kNowhere;
      const StackStep step = stack_step(cubin_.sm, code, i);
      if (!runs_once || (is_first ? step.kind != StackStep::Kind::kLoad : step.added >= 0))
        fail("it sets R1 in a way that is not known, at ", Hex{one.offset});
      is_first ? prologue.load = i : prologue.lowered -= step.added;
    }
    if (prologue.load == ir::kNowhere) fail("it does not load the stack pointer into R1");
    return prologue;
  }

  const ir::Function& listed_;
  const KernelInfo& info_;
  const Module& module_;
  const Kernel& old_;
  const EditableCubin& cubin_;
  const KernelSections& own_;
};

}  // namespace

ir::Enlargement enlarge(const ir::Function& listed, ir::Placed old, const ir::Room& room) {
  if (!old.kernel.is_entry) fail("it is a device function, and only a kernel can be given that");
  const Enlarger enlarger(listed, old);
  switch (room.kind) {
    case ir::Room::Kind::kParameter:
      return enlarger.add_parameter(room.size);
    case ir::Room::Kind::kShared:
      return enlarger.add_shared(room.size, room.alignment);
    default:
      return enlarger.add_frame(room.size);
  }
}

}  // namespace unkern::nvidia
