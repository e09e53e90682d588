#include "target/nvidia/install/check_origin.h"

#include <algorithm>
#include <set>

#include "support/digest.h"
#include "target/nvidia/cubin/parameters.h"
#include "target/nvidia/listing/kernel_writer.h"
#include "target/nvidia/module.h"
#include "target/nvidia/sass/constant_reads.h"

namespace unkern::nvidia {
namespace {

// A listing of version 1 does not say, so its code must show it: by reading parameters at another
// architecture's offsets, and none at those of its own.
std::optional<std::uint32_t> infer_parameter_base(const ir::Function& listed, std::uint32_t own) {
  const KernelInfo& info = info_of(listed);
  if (listed.listing_version > 1 || !listed.origin || !info.parameters ||
      listed.origin->digest == digest_of(listed.code))
    return {};
  const sass::ConstantReads reads =
      sass::find_constant_reads(listed.table.value().impl(), info.instructions());
  const auto count_read = [&](std::uint32_t base) {
    return std::ranges::count_if(info.parameters->value, [&](const Parameter& parameter) {
      const auto read = reads.lower_bound({0, base + parameter.offset});
      return read != reads.end() &&
             read->first < sass::ConstantPlace{0, base + parameter.offset + parameter.size};
    });
  };
  if (count_read(own) != 0) return {};
  for (const auto& [first_sm, base] : kParameterBases) {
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
bool suits_bank(const ir::Function& listed, const ExternBank& bank, ir::Placed old) {
  const KernelInfo& info = info_of(listed);
  const CubinParts& parts = parts_of(old.module);
  const bool is_other_code = has_other_origin(listed, old.kernel);
  if (bank.digest ? *bank.digest == parts.bank_digests[bank.bank] : !is_other_code) return true;
  if (bank.digest && is_other_code) return false;
  const isa::Table& table = listed.table.value().impl();
  return offsets_read(table, info.instructions(), bank.bank) ==
         offsets_read(table, sass::Code(parts.cubin.generation(), old.kernel.code), bank.bank);
}

// A difference is the listing's own edit only if the file still has what was printed.
bool suits_inputs(const ir::Function& listed, ir::Placed old, ir::Placed fresh) {
  const KernelInfo& info = info_of(listed);
  if (!info.inputs && !has_other_origin(listed, old.kernel)) return true;

  sass::Printer printer(listed.table.value());
  const std::uint64_t in_file = digest_inputs(old.module, old.kernel, printer);
  return in_file == info.inputs || in_file == digest_inputs(fresh.module, fresh.kernel, printer) ||
         digest_inputs(old.module, old.kernel, printer, IdleTable::kConstants) == info.inputs;
}

}  // namespace

void blame_cut(const ir::Function& listed, std::string_view lost) {
  throw Fault{listed.at,
              concat("this kernel lacks ", lost, ", so the listing seems to have been cut off"),
              {"get the whole of it; or, if it is whole, close it with an `.end` line"}};
}

void check_abi(const ir::Function& listed, unsigned sm) {
  const KernelInfo& info = info_of(listed);
  const std::uint32_t own = parameter_base(sm);
  const std::uint32_t assumed =
      info.abi ? info.abi->value : infer_parameter_base(listed, own).value_or(own);
  if (assumed == own) return;
  throw Fault{
      info.abi ? info.abi->at : listed.at,
      concat("this code reads its parameters from c[0x0][", Hex{assumed}, "], and on ", listed.arch,
             " they start at ", Hex{own}),
      {concat("all of bank 0 is laid out differently there; once every c[0x0] operand is ported, "
              "write `.abi ",
              Hex{own}, "`")}};
}

void check_stale(const ir::Function& listed, ir::Placed old, ir::Placed fresh) {
  const KernelInfo& info = info_of(listed);
  if (!suits_inputs(listed, old, fresh)) {
    ir::blame_stale(listed.at, old.kernel,
                    ir::have_same_parameters(old.kernel, fresh.kernel) ? "other constants in bank 2"
                                                                       : "other parameters");
  }
  for (const ExternBank& bank : info.module_banks) {
    if (!suits_bank(listed, bank, old))
      ir::blame_stale(bank.at, old.kernel, concat("another bank ", bank.bank));
  }
}

bool have_same_constants(const Module& old, const Module& fresh, const Table& table) {
  sass::Printer printer(table);
  const auto digests = [&](const Module& module) {
    std::multimap<std::string_view, std::uint64_t> by_name;
    for (const Kernel& kernel : module.kernels())
      by_name.emplace(kernel.name, digest_inputs(module, kernel, printer));
    return std::pair(parts_of(module).bank_digests, by_name);
  };
  return digests(old) == digests(fresh);
}

}  // namespace unkern::nvidia
