// Listings of every kind, through `asm`, `asm --raw`, `dis` and `patch`. The input's first line is
// what --arch would say.

#include <unkern/patch.h>

#include "support.h"

namespace unkern::fuzz {
namespace {

void patch_fixtures(std::string_view arch, std::string_view text) {
  static const Binary kFixtures[] = {Binary::load(FIXTURES "/built/small.sm_90a.cubin"),
                                     Binary::load(FIXTURES "/older/sm_50.cubin"),
                                     Binary::load(FIXTURES "/amd/gfx1100.co")};
  const Replacement listing[] = {{kName, text}};
  for (const Binary& fixture : kFixtures) {
    if (fixture.images().front().arch != arch) continue;
    const Module module = fixture.open(0);
    const Binary file = Binary::from_bytes({module.bytes().begin(), module.bytes().end()}, kName);
    attempt([&] { patch(file, listing, {kOneThread}).bytes(); });
  }
}

void use_listing(std::string_view text) {
  const auto table = take_table(text);
  if (!table) return;
  const AssembleOptions options{
      .name = kName, .default_arch = std::string(table->arch()), .threads = 1};
  attempt([&] { assemble(text, options); });
  attempt([&] { assemble_raw(text, options); });
  attempt(
      [&] { expect_named(disassemble(load_listing(text, options), {{kOneThread}}, expect_text)); });
  patch_fixtures(table->arch(), text);
}

}  // namespace
}  // namespace unkern::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  unkern::fuzz::use_listing(unkern::as_text({data, size}));
  return 0;
}
