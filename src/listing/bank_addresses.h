// The code addresses among the constants of a kernel's own bank. Nothing marks them there.
#pragma once

#include <map>

#include "nvidia/attribute_kinds.h"
#include "sass/addresses.h"

namespace unkern::listing {

struct BankAddresses {
  std::map<std::size_t, std::uint64_t> targets;  // by their offset in the bank
  std::vector<sass::Remark> doubts;
};

/// `branches` are the cells of the attribute that lists the targets of indirect branches.
BankAddresses find_bank_addresses(Bytes bank, std::span<const nvidia::Cell> branches, const sass::Code& code,
                                  const sass::CodeAddresses& addresses);

}  // namespace unkern::listing
