// The code addresses among the constants of bank 2. Nothing marks them there.
#pragma once

#include <map>

#include "target/nvidia/cubin/editable_cubin.h"
#include "target/nvidia/sass/addresses.h"

namespace unkern::nvidia {

struct BankAddresses {
  std::map<std::size_t, std::uint64_t> targets;  // by their offset in the kernel's own bank
  // By their offset in the linked ones.
  std::map<std::size_t, std::vector<std::uint32_t>> linked_tables;
  std::vector<sass::Remark> doubts;
  bool has_function_table = false;
};

/// Looks in the kernel's own bank, or else in the linked ones.
BankAddresses find_bank_addresses(const EditableCubin& cubin, std::size_t kernel,
                                  const isa::Table& table, const sass::Code& code,
                                  const sass::CodeAddresses& addresses);

}  // namespace unkern::nvidia
