// Shared libraries for x86-64: their symbols, code and debug information, as a header and as JSON.

#include <unkern/prototypes.h>

#include "support.h"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  unkern::fuzz::attempt([&] {
    const unkern::Prototypes found = unkern::recover_prototypes({data, size}, unkern::fuzz::kName);
    unkern::fuzz::expect_named(found.problems);
    unkern::fuzz::expect_text(to_header(found));
    unkern::fuzz::expect_text(to_json(found));
  });
  return 0;
}
