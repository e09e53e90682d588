// Decode, encode, decode: any bytes print as lines that assemble to the same bytes. The input's
// first line names the architecture.

#include <unkern/assemble.h>
#include <unkern/instruction.h>

#include "support.h"
#include "target/nvidia/sass/generation.h"

namespace unkern::fuzz {
namespace {

std::string lines_of(Bytes code, const Table& table, Format format) {
  std::string lines;
  disassemble_raw(code, table, 0, format, [&](std::string_view text) { lines += text; });
  expect_text(lines);
  return lines;
}

// Nothing here may be refused, so an Error ends the run.
void use_words(std::string_view input) {
  const auto table = take_table(input);
  if (!table) return;
  const bool is_amd = table->gcn() != nullptr;
  const std::size_t granule = is_amd ? 1 : sass::generation_of(table->arch()).layout.granule();
  const Bytes code = as_bytes(input).first(input.size() / granule * granule);

  const std::string lines = lines_of(code, *table, {});
  const Buffer again = assemble_raw(lines, {.table = table, .threads = 1});
  require(std::ranges::equal(again, code), "the same bytes come back", lines);
  require(lines_of(again, *table, {}) == lines, "the same text comes back", lines);
  lines_of(code, *table, {.style = is_amd ? Style::kLlvm : Style::kCuobjdump});
  if (!is_amd) decode(*table, code);
}

}  // namespace
}  // namespace unkern::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  unkern::fuzz::use_words(unkern::as_text({data, size}));
  return 0;
}
