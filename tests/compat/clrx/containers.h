// The older containers, which the assembler makes from the listings in fixtures/clrx.
#pragma once

#include <unkern/clrx.h>

#include "target/amdgpu/code_object/fixtures.h"

namespace unkern::test {

inline std::string container_source(std::string_view name) {
  const bool is_wide = name == "catalyst.64";
  const std::string text =
      read_text(source_path(concat("tests/fixtures/clrx/", is_wide ? "catalyst" : name, ".s")));
  return is_wide ? replaced(replaced(text, ".elf elf32", ".elf"), "entry_size=16", "entry_size=24")
                 : text;
}

inline Buffer container_bytes(std::string_view name) {
  return assemble(container_source(name)).bytes;
}

inline Binary load_container(std::string_view name) {
  return Binary::from_bytes(container_bytes(name), std::string(name));
}

inline std::string clrx_text(const Binary& binary, const clrx::Options& options = {},
                             const clrx::Provenance& provenance = {}) {
  return disassemble(binary, {{}, {.style = Style::kClrx, .clrx = options}, provenance});
}

struct Sample {
  const char* name;
  const char* arch;
  clrx::Provenance provenance;
};

inline const Sample kSamples[] = {{"catalyst", "gfx600"},
                                  {"catalyst.64", "gfx600"},
                                  {"opencl2", "gfx802"},
                                  {"opencl2.32", "gfx802"},
                                  {"opencl2.old", "gfx704"},
                                  {"gallium", "gfx601", {.gpu = "Pitcairn"}},
                                  {"gallium.hsa", "gfx803", {.gpu = "Fiji", .llvm_version = 40000}},
                                  {"rocm", "gfx803"}};

}  // namespace unkern::test
