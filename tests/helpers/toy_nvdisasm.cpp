// The toy disassembler behind nvdisasm's command line: it prints nothing if any word is illegal.

#include <cstdio>
#include <string_view>

#include "helpers/toy_disassembler.h"
#include "target/nvidia/sass/control.h"

// As nvdisasm does for some words of sm_75, it gives up on these: LOAD with bits 100 and 101.
constexpr unkern::isa::Word kTrapBits = unkern::isa::bit_range(100, 2);
constexpr unkern::isa::Pattern kTrap{kTrapBits | 0xfff, kTrapBits | unkern::test::kToyOpcodes[1]};

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "--version") {
    std::puts("Toy tools, release 1.0, V1.0.0");
    return 0;
  }
  std::string listing;
  bool legal = true;
  unkern::isa::Word word = 0;
  std::setvbuf(stderr, nullptr, _IOFBF, BUFSIZ);
  for (std::size_t address = 0; std::fread(&word, sizeof word, 1, stdin) == 1;
       address += sizeof word) {
    if (kTrap.matches(word)) {
      std::fputs("fatal: more than one pattern matched at address 0x00000000\n", stderr);
      return 1;
    }
    if (const auto text = unkern::test::toy_text(word, address)) {
      listing += "/*" + unkern::isa::to_hex(address, 4).substr(2) + "*/ " + *text;
      listing += (word & unkern::sass::delaying_bits({})) != 0 ? " ;\n" : ";\n";
    } else {
      std::fprintf(stderr, "error: illegal instruction at address 0x%08zx\n", address);
      legal = false;
    }
  }
  if (legal) std::fputs(listing.c_str(), stdout);
  return legal ? 0 : 1;
}
