#include <unkern/editable.h>

#include "module.h"

namespace unkern::python {

void define_growth(nb::class_<EditableKernel>& kernel) {
  using nb::arg;
  kernel
      .def(
          "add_global",
          [](const EditableKernel& self, std::string_view name, std::uint64_t size,
             const std::optional<Data>& data) {
            self.add_global(name, size, data.value_or(Data()).bytes);
          },
          arg("name"), arg("size"), arg("data") = nb::none(), ReleasesGil(),
          R"(Gives the kernel's module a variable that starts with `data`, and zeros behind that.

Kernels of one module that declare the same variable share it.)")
      .def(
          "add_constant",
          [](const EditableKernel& self, std::string_view name, const Data& data) {
            self.add_constant(name, data.bytes);
          },
          arg("name"), arg("data"), ReleasesGil(), "Like `add_global`, but in constant memory.")
      .def("add_parameter", &EditableKernel::add_parameter, arg("size"), ReleasesGil(),
           "Adds a last parameter. Returns its offset in bank 0, or on AMD among the arguments.")
      .def("add_shared", &EditableKernel::add_shared, arg("size"), arg("alignment") = 16,
           ReleasesGil(), "Adds static shared memory, and returns its address.")
      .def("add_frame", &EditableKernel::add_frame, arg("size"), ReleasesGil(),
           "Adds to each thread's frame, and returns the offset of the new bytes.");
}

}  // namespace unkern::python
