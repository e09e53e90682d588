// Table files of both vendors: read, described, and used in both directions.

#include <unkern/assemble.h>
#include <unkern/forms.h>

#include "support.h"
#include "support/fail.h"

namespace unkern::fuzz {
namespace {

// What follows the table's end is code, which the fuzzer thus learns to fit to the table.
void use_table(std::string_view input) {
  constexpr std::string_view kEnd = "\nend\n";
  if (input.find("extends") != std::string_view::npos) return;  // it would open any file
  const Table table = Table::parse(input, kName);
  for (const std::string_view mnemonic : table.mnemonics())
    within([] { return kName; }, [&] { expect_text(describe_forms(table, mnemonic)); });

  const std::size_t end = input.find(kEnd);
  if (end == std::string_view::npos) return;
  const Bytes code = as_bytes(input.substr(end + kEnd.size()));
  std::string listing;
  within([] { return kName; },
         [&] {
           disassemble_raw(code.first(code.size() / 64 * 64), table, 0, {},
                           [&](std::string_view text) { listing += text; });
         });
  expect_text(listing);
  assemble_raw(listing, {.name = kName, .table = table, .threads = 1});
}

}  // namespace
}  // namespace unkern::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  unkern::fuzz::attempt([&] { unkern::fuzz::use_table(unkern::as_text({data, size})); });
  return 0;
}
