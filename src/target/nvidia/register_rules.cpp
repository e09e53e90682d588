#include "target/nvidia/register_rules.h"

#include "analysis/occupancy.h"
#include "target/nvidia/cubin/resources.h"
#include "target/nvidia/listing/kernel_info.h"
#include "target/nvidia/sass/lifter.h"
#include "target/nvidia/stack_frame.h"

namespace unkern::nvidia {
namespace {

namespace ids = sass::ids;

constexpr ir::RegisterClass kGeneral{"R", 0, 255, 8, "MOV {0}, {1}"};
constexpr ir::RegisterClass kPredicates{"P",
                                        ids::kPredicates,
                                        7,
                                        1,
                                        "",
                                        "R",
                                        "SEL {1}, RZ, 0x1, !{0}",
                                        "ISETP.NE.AND {0}, PT, {1}, RZ, PT"};

// By the first architecture that has them.
constexpr std::pair<unsigned, ir::RegisterClass> kClasses[] = {
    {0, kGeneral},
    {75, {"UR", ids::kUniform, 63, 8, "UMOV {0}, {1}", "R", "MOV {1}, {0}", "R2UR {0}, {1}"}},
    {0, kPredicates},
    {75,
     {"UP", ids::kUniformPredicates, 7, 1, "", "UR", "USEL {1}, URZ, 0x1, !{0}",
      "UISETP.NE.AND {0}, UPT, {1}, URZ, UPT"}},
    {70, {"B", ids::kMeetingPoints, 16, 0, "", "R", "BMOV.32 {1}, {0}", "BMOV.32 {0}, {1}"}}};

constexpr std::uint64_t kUsualBlocks[] = {1024, 768, 512, 384};

// What the listing's attributes say, if it has any.
std::uint64_t threads_of(const ir::Function& function, std::optional<ir::Placed> old) {
  const std::vector<ListedAttribute>& attributes = info_of(function).attributes;
  std::uint64_t threads = attributes.empty() && old ? function.target->declared_threads(*old) : 0;
  for (const ListedAttribute& listed : attributes)
    threads = threads_in({listed.format, listed.id, listed.value}).value_or(threads);
  return threads;
}

class Rules : public ir::RegisterRules {
 public:
  explicit Rules(unsigned sm) : sm_(sm), generation_(sass::generation_of(sm)) {
    for (const auto& [first_sm, kind] : kClasses) {
      if (sm >= first_sm) classes_.push_back(kind);
    }
  }

  std::span<const ir::RegisterClass> classes() const override { return classes_; }

  ir::Budget budget(const ir::Function& function, const ir::RegisterSet& named,
                    std::optional<ir::Placed> old, unsigned most) const override {
    const KernelInfo& info = info_of(function);
    const unsigned stated = info.registers ? info.registers->value
                            : old          ? old->kernel.registers
                                           : 0;
    const unsigned own =
        std::max(stated, named.extent(0, kGeneral.count) + generation_.reserved_registers);
    const auto fitting = [&](std::uint64_t threads) {
      Kernel kernel{.registers = generation_.most_registers};
      const ir::Capacity capacity = function.target->capacity(kernel);
      while (kernel.registers > 1 && analysis::most_threads(kernel, capacity) < threads)
        --kernel.registers;
      return kernel.registers;
    };

    ir::Budget budget{.limit = "in a thread"};
    budget.is_entry = old ? old->kernel.is_entry
                          : function.subroutines[0].returns.empty() ||
                                !function.subroutines[0].inner_calls.empty();
    // Where warps set their own budgets, those are what limits them.
    const bool has_budgets = std::ranges::any_of(
        function.instructions, [](const auto& one) { return one.opcode->has("grants-registers"); });
    const std::uint64_t threads = has_budgets ? 0 : threads_of(function, old);
    unsigned allowed = std::max(fitting(threads), own);
    if (allowed < generation_.most_registers) budget.limit = concat("with blocks of ", threads);
    // A function that others call must not make any of them too large.
    if (!budget.is_entry && (old || function.origin))
      allowed = own, budget.limit = "in this function";
    if (most != 0 && most < allowed && !(has_budgets && most >= stated))
      allowed = most, budget.limit = concat("with at most ", most, " registers");

    unsigned modest = allowed;
    const auto* block = std::ranges::find_if(
        kUsualBlocks, [&](std::uint64_t size) { return fitting(size) >= own; });
    if ((old || function.origin) && threads == 0 && most == 0 && !has_budgets &&
        block != std::end(kUsualBlocks)) {
      modest = std::min(allowed, fitting(*block));
      budget.immodesty = concat("with more than ", modest, " registers, a block of ", *block,
                                " threads no longer fits; --max-registers ", modest, " keeps that");
    }
    budget.owned = up_to(std::min(own, allowed));
    budget.count = has_budgets ? stated : own;
    budget.modest = up_to(modest);
    budget.allowed = up_to(allowed);
    if (!budget.is_entry) budget.of_callers = up_to(generation_.most_registers);
    return budget;
  }

  std::unique_ptr<ir::Frame> frame(const ir::Function& function, const ir::RegisterSet& /*named*/,
                                   const ir::Budget& budget) const override {
    return make_stack_frame(sm_, function, budget.is_entry);
  }

  // From Volta on there are two banks, and each gives two operands in a cycle. Before, there are
  // four that give one. A pair counts a little even so, to leave the third operand a choice.
  unsigned bank_conflicts(const ir::Instruction& /*instruction*/,
                          std::span<const ir::Access> accesses) const override {
    const unsigned banks = sm_ >= 70 ? 2 : 4;
    std::array<unsigned, kBanks> counts{};
    unsigned cost = 0;
    for (const ir::Access& access : accesses) {
      const auto is_same = [&](const ir::Access& other) {
        return !other.writes && other.first == access.first;
      };
      if (access.writes || access.is_late || access.count != 1 || !kGeneral.has(access.first) ||
          std::any_of(accesses.data(), &access, is_same))
        continue;
      const unsigned others = counts[access.first % banks]++;
      cost += others * others * others;
    }
    return cost;
  }

  bool lingers(const ir::Instruction& instruction) const override {
    return sass::Lifter::kind_of(instruction).is_warpgroup_product();
  }

 private:
  // All registers, with the general ones of a kernel that asks for so many.
  ir::RegisterSet up_to(unsigned count) const {
    ir::RegisterSet set;
    set.insert(0, count - std::min(count, generation_.reserved_registers));
    for (const ir::RegisterClass& kind : classes_) {
      if (kind.first != kGeneral.first) set.insert(kind.first, kind.count);
    }
    set.erase(ids::kUniform, 4);  // no compiled code is seen to use them
    return set;
  }

  unsigned sm_;
  const sass::Generation& generation_;
  std::vector<ir::RegisterClass> classes_;
};

}  // namespace

std::unique_ptr<ir::RegisterRules> make_register_rules(unsigned sm) {
  return std::make_unique<Rules>(sm);
}

}  // namespace unkern::nvidia
