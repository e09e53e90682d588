#include "module.h"

namespace unkern::python {

void define_editing(nb::module_& module) {
  nb::class_<Binary>(module, "Binary", "A file that holds GPU code.")
      .def_prop_ro("name", &Binary::name, "What messages call it.");
  module.def(
      "load",
      [](File data) {
        if (const auto* path = std::get_if<std::filesystem::path>(&data.source))
          return Binary::load(*path);
        return Binary::from_bytes(std::get<std::vector<std::uint8_t>>(std::move(data.source)));
      },
      nb::arg("data"), nb::call_guard<nb::gil_scoped_release>(),
      "Opens a file, given by its path or by its bytes.");
}

}  // namespace unkern::python
