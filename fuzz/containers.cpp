// Host files, archives, fatbins, bundles and AMD's older containers: read, and put together again.

#include <unkern/inventory.h>

#include "support.h"

namespace unkern::fuzz {
namespace {

void use_container(const Binary& binary) {
  if (is_older_container(binary.images().front().kind)) {
    inspect(binary, {{.module = true},
                     {.style = Style::kClrx, .clrx = clrx::Options().all()},
                     {.style = Style::kClrx, .clrx = {.config = true}},
                     {.style = Style::kClrx, .clrx = {.config = true, .hsa_config = true}}});
  } else {
    expect_named(list(binary, {kOneThread}, expect_text));
  }
  grow_first_kernel(binary);
}

}  // namespace
}  // namespace unkern::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  unkern::fuzz::with_binary({data, size}, unkern::fuzz::use_container);
  return 0;
}
