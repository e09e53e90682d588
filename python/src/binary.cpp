#include <unkern/editable.h>

#include "input/impl.h"
#include "module.h"
#include "support/text.h"

namespace unkern::python {
namespace {

EditableBinary load_file(File data, const std::optional<Path>& table) {
  if (const auto* path = std::get_if<Path>(&data))
    return EditableBinary::load(*path, table_at(table));
  return EditableBinary(binary_of(std::move(data)), table_at(table));
}

/// Python's iterator over a BinaryWalk.
class Binaries {
 public:
  explicit Binaries(const Path& path) : walk_(path) {}

  EditableBinary next() {
    const std::scoped_lock lock(*mutex_);
    const std::optional<Binary> binary = walk_.next();
    if (!binary) throw nb::stop_iteration();
    const Binary::Impl& found = binary->impl();
    return EditableBinary(found.file.mapping() != nullptr
                              ? input::read_binary(found.file.in_memory(), found.path)
                              : *binary);
  }

 private:
  BinaryWalk walk_;
  std::unique_ptr<std::mutex> mutex_ = std::make_unique<std::mutex>();
};

template <auto kSelect>
auto select(const EditableBinary& binary, const Choice<std::string>& name,
            const Choice<std::string>& arch, const Choice<std::size_t>& image,
            const Choice<std::string>& id) {
  return (binary.*kSelect)(selection_of(name, arch, image, id));
}

void save_file(const EditableBinary& binary, const Path& path, bool allow_hazards, bool reschedule,
               bool same, unsigned max_registers) {
  log(without_gil([&] {
    return binary.save(path, {allow_hazards, reschedule, same, max_registers});
  }));
}

nb::bytes to_bytes(const EditableBinary& binary, bool allow_hazards, bool reschedule, bool same,
                   unsigned max_registers) {
  return take_bytes(without_gil([&] {
    return binary.assemble({allow_hazards, reschedule, same, max_registers});
  }));
}

void define_image(nb::module_& module) {
  nb::class_<Image>(module, "Image", "One piece of device code in a file.")
      .def_ro("index", &Image::index, "From 0, in file order.")
      .def_prop_ro(
          "kind", [](const Image& image) { return to_string(image.kind); },
          "Such as 'cubin', 'ptx' or 'amdgpu'.")
      .def_prop_ro(
          "is_machine_code", [](const Image& image) { return is_machine_code(image.kind); },
          "If not, it has no kernels to select.")
      .def_ro("arch", &Image::arch, "Such as 'sm_90a' or 'gfx90a:xnack+'.")
      .def_ro("size", &Image::size, "In bytes, unpacked.")
      .def("__repr__", [](const Image& image) {
        return concat("<Image ", image.index, ": ", to_string(image.kind), " ",
                      printable(image.arch), ", ", image.size, " bytes>");
      });
}

}  // namespace

void define_binary(nb::module_& module) {
  using nb::arg;
  define_image(module);
  nb::class_<EditableBinary>(module, "Binary", "A file that holds GPU code, and the edits to it.")
      .def_prop_ro(
          "name", [](const EditableBinary& binary) { return binary.original().name(); },
          "What messages call it.")
      .def_prop_ro(
          "images",
          [](const EditableBinary& binary) {
            const auto images = binary.original().images();
            return std::vector(images.begin(), images.end());
          },
          "Its cubins, PTX texts and code objects, as they were loaded.")
      .def("kernels", select<&EditableBinary::kernels>, arg("name") = nb::none(), nb::kw_only(),
           arg("arch") = nb::none(), arg("image") = nb::none(), arg("id") = nb::none(),
           ReleasesGil(), R"(The selected kernels, in file order; by default all.

A name is mangled, demangled or a glob. Each keyword takes one value or a list.)")
      .def("kernel", select<&EditableBinary::kernel>, arg("name") = nb::none(), nb::kw_only(),
           arg("arch") = nb::none(), arg("image") = nb::none(), arg("id") = nb::none(),
           ReleasesGil(), "The one kernel that is selected. Several, or none, are an Error.")
      .def("add_kernel", &EditableBinary::add_kernel, arg("listing"), nb::kw_only(),
           arg("image") = nb::none(), ReleasesGil(),
           R"(Adds the one kernel or device function of a listing to an image, and returns it.

With no `image`, the file must have just one for the listing's target.)")
      .def("remove_kernel", &EditableBinary::remove_kernel, arg("kernel"), ReleasesGil(),
           "Takes a function out of its image. Saving raises if it is still called or pointed to.")
      .def("save", save_file, arg("path"), nb::kw_only(), arg("allow_hazards") = false,
           arg("reschedule") = false, arg("same") = false, arg("max_registers") = 0,
           R"(Writes the file with all edits so far, whole or not at all, as `unkern patch` does.

A hazard in an edited kernel is an Error, unless `allow_hazards`. `reschedule` works out the
control codes of edited kernels afresh, and on AMD inserts their missing waits. With `same`, an
edit that is not proved to compute the same is an Error too. With `max_registers`, virtual
registers spill rather than give a kernel more general ones than that.)")
      .def("to_bytes", to_bytes, nb::kw_only(), arg("allow_hazards") = false,
           arg("reschedule") = false, arg("same") = false, arg("max_registers") = 0,
           "What `save` would write.")
      .def("__repr__", [](const EditableBinary& binary) {
        return concat("<Binary ", binary.original().name(), ": ",
                      counted(binary.original().images().size(), "image"), ">");
      });
  module.def("load", load_file, arg("data"), nb::kw_only(), arg("table") = nb::none(),
             ReleasesGil(),
             R"(Opens any file that holds GPU code, given by its path or by its bytes.

The file is copied, so anything may happen to it afterwards. "a.whl/b.so" is a member of a wheel.
`table` is a file from `unkern learn`, to use instead of the built-in table.)");
  nb::class_<Binaries>(module, "Binaries", "What `load_all` returns.")
      .def(
          "__iter__", [](Binaries& self) -> Binaries& { return self; }, nb::rv_policy::none)
      .def("__next__", &Binaries::next, ReleasesGil());
  module.def(
      "load_all", [](const Path& path) { return Binaries(path); }, arg("path"), ReleasesGil(),
      R"(Loads, one at a time, each file with GPU code in a folder, a wheel or a zip archive.

They come in the order of their paths. A damaged file raises `Error`, and the iterator can go on.)");
}

}  // namespace unkern::python
