#include "edit/check_origin.h"

#include <algorithm>
#include <set>

#include "input/impl.h"
#include "listing/kernel_writer.h"
#include "support/digest.h"
#include "target/nvidia/cubin/parameters.h"
#include "target/nvidia/sass/constant_reads.h"

namespace unkern::edit {
namespace {

using listing::KernelDraft;

// A listing of version 1 does not say, so its code must show it: by reading parameters at another
// architecture's offsets, and none at those of its own.
std::optional<std::uint32_t> infer_parameter_base(const KernelDraft& draft, std::uint32_t own) {
  if (draft.listing_version > 1 || !draft.origin || !draft.parameters ||
      draft.origin->digest == digest_of(draft.code()))
    return {};
  const sass::ConstantReads reads =
      sass::find_constant_reads(draft.table.value().impl(), draft.instructions());
  const auto count_read = [&](std::uint32_t base) {
    return std::ranges::count_if(draft.parameters->value, [&](const Parameter& parameter) {
      const auto read = reads.lower_bound({0, base + parameter.offset});
      return read != reads.end() &&
             read->first < sass::ConstantPlace{0, base + parameter.offset + parameter.size};
    });
  };
  if (count_read(own) != 0) return {};
  for (const auto& [first_sm, base] : nvidia::kParameterBases) {
    if (first_sm >= 30 && reads.contains({0, base})) return base;
  }
  return {};
}

std::set<std::uint64_t> offsets_read(const isa::Table& table, const sass::Code& code,
                                     unsigned bank) {
  std::set<std::uint64_t> offsets;
  for (const auto& [place, index] : sass::find_constant_reads(table, code)) {
    if (place.bank == bank) offsets.insert(place.offset);
  }
  return offsets;
}

// Another bank does no harm if the file has the code that was printed, and the edit reads no new
// place. Without a digest, it counts as the same if the file's code reads the same places.
bool suits_bank(const KernelDraft& draft, const listing::ExternDraft& bank, Placed old) {
  const Module::Impl::Parts& parts = old.module.impl().parts();
  const bool is_other_code = has_other_origin(draft, old.kernel);
  if (bank.digest ? *bank.digest == parts.bank_digests[bank.bank] : !is_other_code) return true;
  if (bank.digest && is_other_code) return false;
  const isa::Table& table = draft.table.value().impl();
  return offsets_read(table, draft.instructions(), bank.bank) ==
         offsets_read(table, sass::Code(parts.cubin.generation(), old.kernel.code), bank.bank);
}

// A difference is the listing's own edit only if the file still has what was printed.
bool suits_inputs(const KernelDraft& draft, Placed old, Placed fresh) {
  if (!draft.inputs && !has_other_origin(draft, old.kernel)) return true;
  if (draft.function) return have_same_parameters(old.kernel, fresh.kernel);
  sass::Printer printer(draft.table.value());
  const std::uint64_t in_file = listing::digest_inputs(old.module, old.kernel, printer);
  return in_file == draft.inputs ||
         in_file == listing::digest_inputs(fresh.module, fresh.kernel, printer);
}

}  // namespace

void blame_cut(const KernelDraft& draft, std::string_view lost) {
  throw Fault{draft.at,
              concat("this kernel lacks ", lost, ", so the listing seems to have been cut off"),
              {"get the whole of it; or, if it is whole, close it with an `.end` line"}};
}

void check_abi(const KernelDraft& draft, unsigned sm) {
  const std::uint32_t own = nvidia::parameter_base(sm);
  const std::uint32_t assumed =
      draft.abi ? draft.abi->value : infer_parameter_base(draft, own).value_or(own);
  if (assumed == own) return;
  throw Fault{
      draft.abi ? draft.abi->at : draft.at,
      concat("this code reads its parameters from c[0x0][", Hex{assumed}, "], and on ",
             draft.target, " they start at ", Hex{own}),
      {concat("all of bank 0 is laid out differently there; once every c[0x0] operand is ported, "
              "write `.abi ",
              Hex{own}, "`")}};
}

bool has_other_origin(const KernelDraft& draft, const Kernel& old) {
  return draft.origin && draft.origin->digest != digest_of(old.code) &&
         !std::ranges::equal(old.code, draft.code());
}

void check_stale(const KernelDraft& draft, Placed old, Placed fresh) {
  const auto refuse = [&](const char* at, std::string_view what) {
    throw Fault{at,
                concat("kernel ", old.kernel.id(), " has ", what,
                       " than the one that this was printed from"),
                {"print it again, and make the edit in the new listing"}};
  };
  if (!suits_inputs(draft, old, fresh)) {
    refuse(draft.at, have_same_parameters(old.kernel, fresh.kernel) ? "other constants in bank 2"
                                                                    : "other parameters");
  }
  for (const listing::ExternDraft& bank : draft.module_banks) {
    if (!suits_bank(draft, bank, old)) refuse(bank.at, concat("another bank ", bank.bank));
  }
}

bool have_same_constants(const Module& old, const Module& fresh, const Table& table) {
  sass::Printer printer(table);
  const auto digests = [&](const Module& module) {
    std::multimap<std::string_view, std::uint64_t> by_name;
    for (const Kernel& kernel : module.kernels())
      by_name.emplace(kernel.name, listing::digest_inputs(module, kernel, printer));
    return std::pair(module.impl().parts().bank_digests, by_name);
  };
  return digests(old) == digests(fresh);
}

bool have_same_parameters(const Kernel& one, const Kernel& other) {
  const auto passed = [](const Kernel& kernel) {
    std::vector<Parameter> places;
    for (const Parameter& parameter : kernel.parameters) {
      if (!parameter.kind.starts_with("hidden_"))
        places.push_back({parameter.offset, parameter.size});
    }
    return places;
  };
  return passed(one) == passed(other);
}

}  // namespace unkern::edit
