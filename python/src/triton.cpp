#include <unkern/disassemble.h>

#include <algorithm>

#include "compat/styles.h"
#include "module.h"
#include "support/fail.h"
#include "support/text.h"

namespace unkern::python {
namespace {

// Triton reads cuobjdump's text only as far as the end of its first function.
std::optional<std::string> first_function(File data,
                                          const std::optional<std::vector<std::string>>& names) {
  const Binary binary = binary_of(std::move(data));
  for (const Image& image : binary.images()) {
    if (!compat::triton_shows(binary, image)) continue;
    const Module module = binary.open(image.index);
    for (const Kernel& kernel : module.kernels()) {
      if (names && std::ranges::count(*names, kernel.section_name) == 0) continue;
      DisassembleOptions options;
      options.selection.ids = {kernel.id()};
      options.threads = 1;
      options.format.style = Style::kTriton;
      return disassemble(binary, options);
    }
  }
  if (!binary.damage().empty()) fail(join(binary.damage(), "\n"));
  return std::nullopt;
}

}  // namespace

void define_triton(nb::module_& module) {
  module.def("first_triton_function", first_function, nb::arg("data"), nb::arg("names").none(),
             ReleasesGil(),
             "The first NVIDIA function, or the first of `names`, as Triton has it.");
}

}  // namespace unkern::python
