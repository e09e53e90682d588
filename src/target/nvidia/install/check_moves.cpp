#include "target/nvidia/install/check_moves.h"

#include <algorithm>
#include <set>

#include "support/text.h"
#include "target/nvidia/listing/kernel_addresses.h"
#include "target/nvidia/sass/moves.h"
#include "target/nvidia/surroundings.h"
#include "text/data_reader.h"

namespace unkern::nvidia {
namespace {

// The edit may have replaced the instructions that were in doubt, or declared them plain.
bool has_doubtful_code(const ir::Function& listed, sass::Roles& roles) {
  const sass::CodeAddresses fresh = find_addresses(listed, roles);
  const KernelInfo& info = info_of(listed);
  const auto is_decoded = [&](const sass::Remark& doubt) {
    return listed.table.value().impl().find_form(info.words[info.layout.index(doubt.offset)]);
  };
  return info.raw_branch != nullptr || std::ranges::any_of(fresh.doubts, is_decoded);
}

void check_fixed_places(const ir::Function& listed, const KernelAddresses& old,
                        sass::Roles& roles) {
  const KernelInfo& info = info_of(listed);
  const bool counts_code = !old.in_code.doubts.empty() && has_doubtful_code(listed, roles);
  for (const auto& [offset, reason] : old.fixed_places(counts_code)) {
    const std::size_t index = old.code.layout.index(offset);
    const bool is_end = offset == old.code.end();
    const bool stays =
        is_end ? listed.code.size() == offset
               : index < info.words.size() &&
                     ((info.words[index] ^ old.code.word(index)) & ~sass::kControlBits) == 0;
    if (stays || std::ranges::binary_search(info.fixed, offset)) continue;
    throw Fault{
        index < info.lines.size() && !is_end ? info.lines[index] : listed.at,
        concat(is_end ? "the kernel's size" : concat("the code at ", Hex{offset}),
               " has changed, but ", reason),
        {"keep the `.fixed` lines that `dis` prints, and leave those places where they are"}};
  }
}

// The numbers that the listing's moves have as numbers, and not as labels.
std::set<std::uint64_t> find_plain_numbers(const ir::Function& listed) {
  const KernelInfo& info = info_of(listed);
  std::set<std::size_t> labelled;
  for (const sass::LabelUse& use : info.label_uses) labelled.insert(use.index);
  std::set<std::uint64_t> numbers;
  for (const auto& [number, move] :
       sass::find_moves(listed.table.value().impl(), info.instructions())) {
    if (!labelled.contains(move)) numbers.insert(number);
  }
  return numbers;
}

void check_pointers(const ir::Function& listed, const KernelAddresses& old) {
  if (old.pointers.found.empty()) return;
  const std::set<std::uint64_t> numbers = find_plain_numbers(listed);
  const auto is_left_behind = [&](const FunctionPointer& pointer) {
    if (pointer.variable == 0) return numbers.contains(pointer.function);
    return std::ranges::none_of(info_of(listed).pointers, [&](const ListedPointer& line) {
      return line.offset == pointer.place && resolve(old.cubin, line.variable) == pointer.variable;
    });
  };
  for (const FunctionPointer& pointer : old.pointers.found) {
    const std::string& name =
        std::ranges::find(old.code.symbols, pointer.function, &sass::Symbol::offset)->label;
    const auto label = listed.symbols.find(name);
    const bool stays = label != listed.symbols.end() ? label->second == pointer.function
                                                     : !listed.origin.has_value();
    if (stays || !is_left_behind(pointer)) continue;
    throw Fault{label != listed.symbols.end() ? label->first.data() : listed.at,
                concat(name, " has moved, but ", old.describe(pointer),
                       pointer.is_certain ? " points to it" : " may point to it"),
                {pointer.is_certain ? "print the kernel again; `dis` gives that pointer a label"
                                    : "leave the function where it is"}};
  }
}

}  // namespace

void check_moves(const ir::Function& listed, ir::Placed old, sass::Printer& printer) {
  const KernelAddresses addresses(old.module, old.kernel, printer);
  check_pointers(listed, addresses);
  if (listed.origin && !ir::has_other_origin(listed, old.kernel))
    check_fixed_places(listed, addresses, printer.roles());
}

}  // namespace unkern::nvidia
