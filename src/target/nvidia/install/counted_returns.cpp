#include "target/nvidia/install/counted_returns.h"

#include <algorithm>

#include "support/text.h"
#include "target/nvidia/sass/program_counter.h"
#include "target/nvidia/surroundings.h"

namespace unkern::nvidia {
namespace {

using StrayReturn = sass::CodeAddresses::StrayReturn;

bool calls_again(const KernelInfo& info, const StrayReturn& stray) {
  return stray.target > info.layout.entry(stray.read) &&
         stray.target <= info.layout.entry(stray.call);
}

// `dis` marks a return address that led elsewhere from the start with a `.fixed` line.
std::vector<StrayReturn> find_stray_returns(const ir::Function& listed, sass::Roles& roles) {
  const KernelInfo& info = info_of(listed);
  const auto reads_counter = [&](isa::Word word) {
    return roles.of(word) == sass::Role::kProgramCounter;
  };
  if (!info.layout.is_wide() || std::ranges::none_of(info.words, reads_counter)) return {};
  std::vector<StrayReturn> strays = find_addresses(listed, roles).stray_returns;
  std::erase_if(strays, [&](const StrayReturn& stray) {
    return !calls_again(info, stray) &&
           std::ranges::binary_search(info.fixed, info.layout.entry(stray.read));
  });
  return strays;
}

bool is_parted_by_nops(const ir::Function& listed, const StrayReturn& stray) {
  const KernelInfo& info = info_of(listed);
  const auto leads_between = [&](const sass::LabelUse& use) {
    const std::size_t index = info.layout.index(use.address);
    return index > stray.read && index < stray.call;
  };
  return listed.origin && stray.target == info.layout.entry(stray.read + 2) &&
         sass::skip_nops(listed.table.value().impl(), info.instructions(), stray.read + 1) ==
             stray.call &&
         std::ranges::none_of(info.label_uses, leads_between);
}

}  // namespace

std::optional<std::vector<isa::Word>> rejoin_calls(const ir::Function& listed, sass::Roles& roles,
                                                   std::vector<Fault>& notes) {
  const KernelInfo& info = info_of(listed);
  std::optional<std::vector<isa::Word>> words;
  for (const StrayReturn& stray : find_stray_returns(listed, roles)) {
    if (!is_parted_by_nops(listed, stray)) continue;
    if (!words) {
      words = info.words;
      const Fault note{info.lines[stray.read + 1],
                       "a NOP between an LEPC and its call goes before both, since the callee "
                       "returns a fixed distance behind the LEPC"};
      notes.push_back(note);
    }
    const auto read = info.words.begin() + stray.read;
    std::rotate_copy(read, read + 1, info.words.begin() + stray.call, words->begin() + stray.read);
  }
  return words;
}

void check_counted_returns(const ir::Function& listed, sass::Roles& roles, bool allow_hazards) {
  const KernelInfo& info = info_of(listed);
  for (const StrayReturn& stray : find_stray_returns(listed, roles)) {
    if (is_parted_by_nops(listed, stray) || (allow_hazards && !calls_again(info, stray))) continue;
    throw Fault{info.lines[stray.call],
                concat("this call would return to ", Hex{stray.target},
                       ", which is counted from the LEPC at ", Hex{info.layout.entry(stray.read)},
                       ", and not behind itself"),
                {"keep the LEPC and the call as far apart as they were; new lines go before the "
                 "LEPC or behind the call"}};
  }
}

}  // namespace unkern::nvidia
