#include "target/nvidia/listing/branch_text.h"

#include "support/strings.h"
#include "support/text.h"
#include "text/operands.h"

namespace unkern::nvidia {

bool takes_target(const isa::Table& table, std::string_view mnemonic) {
  const isa::Mnemonic* found = table.find_mnemonic(isa::text_key(mnemonic));
  const auto has_target = [&](isa::FormIndex form) { return table.form(form).has_code_address; };
  return found != nullptr && (equal_ignoring_case(mnemonic, "BRX") ||
                              std::ranges::any_of(table.get(found->forms), has_target));
}

std::optional<std::uint64_t> numbered_target(const isa::Table& table, std::string_view text) {
  const std::string_view mnemonic = mnemonic_in(text);
  const std::string_view last = last_operand(text);
  const auto address = isa::parse_hex(last)
                           ? std::optional(isa::low_half(isa::parse_hex(last).value()))
                           : parse_number(last);
  if (address == 0U || !takes_target(table, mnemonic) || equal_ignoring_case(mnemonic, "BRX"))
    return std::nullopt;
  return address;
}

}  // namespace unkern::nvidia
