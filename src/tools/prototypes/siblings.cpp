#include "tools/prototypes/siblings.h"

namespace unkern::prototypes {
namespace {

// A few exports may agree by chance, and one in so many may be an exception.
constexpr std::size_t kFew = 4;
constexpr std::size_t kScalarListsPerStruct = 10;

// "Ctx" of both nppiAdd_8u_Ctx and addCtx.
std::string_view last_word(std::string_view name) {
  const std::size_t at = name.find_last_of("_ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  return at == std::string_view::npos || at + 2 >= name.size() ? "" : name.substr(at);
}

bool can_be_sibling(std::string_view name, const Summary& function) {
  return !name.starts_with("_Z") && function.status == Summary::Status::kTraced &&
         !function.is_variadic && function.microsoft != Summary::Microsoft::kSure;
}

// Whether it reads three or more slots, and all of them, while an integer register is free.
bool reads_whole_run(const Summary& function) {
  return function.slots() >= kSmallestStructInMemory && function.passes_over_registers() &&
         function.reads_all_slots();
}

bool skips_no_register(const Summary& function) {
  return function.registers_read() == with_earlier(function.registers_read());
}

// So does a query that ignores all its scalars, and answers through its last parameter.
bool reads_only_last_pointer(const Summary& function) {
  return function.slots() > 1 && function.uses.back().pointer == Use::kSure &&
         std::ranges::count_if(std::span(function.uses).subspan(kFirstSlot), &Use::is_read) == 1;
}

// For each slot from `first` on: zero if it is not read, or else one more than its width.
std::vector<std::uint8_t> slots_read(const Summary& function, unsigned first, bool with_widths) {
  std::vector<std::uint8_t> read;
  for (const Use& use : std::span(function.uses).subspan(kFirstSlot + first))
    read.push_back(use.is_read ? 1 + (with_widths ? use.width : 0) : 0);
  return read;
}

}  // namespace

Siblings::Siblings(std::span<const Member> exports) {
  std::map<std::string_view, std::vector<const Summary*>> by_word;
  std::size_t runs = 0;
  std::size_t overflows = 0;
  for (const auto& [name, function] : exports) {
    const auto shows = [&results = function->results](std::size_t i) {
      return results[i].evidence > Result::Evidence::kLeftOver;
    };
    integer_results_ += shows(0) ? 1 : 0;
    has_float_result_ |= function->x87_results != 0 || shows(2);
    has_microsoft_ |= function->microsoft == Summary::Microsoft::kSure;
    for (const auto& pair : {std::pair(0, 1), std::pair(0, 2), std::pair(2, 3)}) {
      if (shows(pair.first) && shows(pair.second)) pairs_.insert(pair);
    }
    if (!can_be_sibling(name, *function)) continue;
    runs += reads_whole_run(*function) ? 1 : 0;
    overflows += function->slots() != 0 && !function->passes_over_registers() ? 1 : 0;
    has_stack_struct_ |= function->has_stack_aggregate || reads_whole_run(*function);
    by_word[""].push_back(function);
    if (!last_word(name).empty()) by_word[last_word(name)].push_back(function);
  }
  take_scalars_ = overflows > kScalarListsPerStruct * runs + kFew;
  for (const auto& [word, members] : by_word) {
    if (auto family = find_struct(members, !word.empty()))
      families_.emplace(word, std::move(*family));
  }
}

// The other reading is that it ignores its last registers. That is likely if it ignores others, or
// if long lists of scalars are the rule here.
bool Siblings::reads_whole_struct(const Summary& function) const {
  return reads_whole_run(function) &&
         (function.has_stack_aggregate || (skips_no_register(function) && !take_scalars_));
}

bool Siblings::are_many() const {
  constexpr std::size_t kEnough = 20;
  return integer_results_ >= kEnough;
}

// Functions that merely ignore some registers have stacks of all sizes. Those that share a struct
// agree on one, and few of them reach beyond it while a register is free.
std::optional<Siblings::Family> Siblings::find_struct(std::span<const Summary* const> members,
                                                      bool share_word) const {
  const auto reaching = [&](unsigned slots) -> std::size_t {
    return std::ranges::count_if(members, [&](const Summary* f) { return f->slots() >= slots; });
  };
  struct Size {
    std::size_t members = 0;    // that read so many slots while a register is free
    std::size_t runs = 0;       // of those, the ones that leave no gap
    std::size_t witnesses = 0;  // the ones that show a struct by themselves
  };
  std::map<unsigned, Size, std::greater<>> sizes;
  std::size_t all_witnesses = 0;
  for (const Summary* member : members) {
    if (!member->passes_over_registers()) continue;
    Size& size = sizes[member->slots()];
    ++size.members;
    size.runs += reads_whole_run(*member) && skips_no_register(*member) ? 1 : 0;
    size.witnesses += reads_whole_struct(*member) ? 1 : 0;
    all_witnesses += reads_whole_struct(*member) ? 1 : 0;
  }
  std::size_t longer = 0;
  for (auto [slots, size] : sizes) {
    // Where most functions fill their registers, a struct behind them looks like more scalars.
    if (share_word && size.runs > kFew && 2 * reaching(slots) >= members.size())
      size.witnesses = std::max(size.witnesses, size.runs);
    if (size.witnesses == 0 || kFew * size.witnesses < all_witnesses ||
        kFew * longer > size.witnesses) {
      longer += size.members;
      continue;
    }
    const std::size_t with_stack = reaching(1);
    const std::size_t without = members.size() - with_stack;
    const std::size_t one_in = share_word && size.witnesses > kFew ? 2 : kFew;
    Family family{slots, size.witnesses, one_in * without <= members.size()};
    if (with_stack < 2 || (!share_word && size.witnesses == 1 && take_scalars_)) break;
    for (const Summary* member : members) {
      if (member->passes_over_registers() && member->slots() <= slots)
        family.parts_read.insert({slots_read(*member, 0, true), slots_read(*member, 0, false)});
    }
    return family;
  }
  return {};
}

const Siblings::Family* Siblings::family_of(std::string_view name) const {
  auto found = families_.find(last_word(name));
  if (found == families_.end()) found = families_.find("");
  return found == families_.end() ? nullptr : &found->second;
}

bool Siblings::may_end_in_struct(std::string_view name) const {
  return family_of(name) != nullptr || (has_stack_struct_ && !take_scalars_);
}

std::optional<Siblings::LastStruct> Siblings::last_struct(std::string_view name,
                                                          const Summary& function) const {
  const Family* family = family_of(name);
  if (family == nullptr || !can_be_sibling(name, function)) return {};
  const auto from = [&](unsigned first) {
    return LastStruct{first, family->slots, family->witnesses};
  };
  if (!family->is_everywhere && (reads_whole_struct(function) || reads_only_last_pointer(function)))
    return {};
  if (function.passes_over_registers() && function.slots() <= family->slots) return from(0);
  if (!family->is_everywhere) return {};
  if (function.slots() == 0) return family != family_of("") ? std::optional(from(0)) : std::nullopt;
  // Scalars may come before it. It starts where the rest is read as some sibling reads it.
  const unsigned earliest = function.slots() - std::min(function.slots(), family->slots);
  for (const bool with_widths : {true, false}) {
    for (unsigned first = earliest; first < function.slots(); ++first) {
      if (family->parts_read.contains(slots_read(function, first, with_widths))) return from(first);
    }
  }
  return from(earliest);
}

}  // namespace unkern::prototypes
