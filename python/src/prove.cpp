#include "driver/listing/parser.h"
#include "input/files.h"
#include "input/impl.h"
#include "module.h"
#include "support/fail.h"

namespace unkern::python {
namespace {

using Version = std::variant<EditableBinary, Data, Path>;

// A listing may stand wherever a binary does.
Binary code_of(Version version, const DecodeOptions& options) {
  if (const auto* edited = std::get_if<EditableBinary>(&version)) {
    return Binary::from_bytes(edited->assemble({.allow_hazards = true}).bytes,
                              edited->original().name());
  }
  const auto as_listing = [&](Bytes bytes, std::string name) {
    return load_listing(as_text(bytes), {.name = std::move(name), .table = options.table},
                        Purpose::kAnalysis);
  };
  if (auto* data = std::get_if<Data>(&version))
    return listing::is_listing(as_text(data->bytes)) ? as_listing(data->bytes, "listing")
                                                     : binary_of(std::move(*data));
  const Path& path = std::get<Path>(version);
  const InputFile file = input::open_one(path).in_memory();
  return listing::is_listing(as_text(file.bytes())) ? as_listing(file.bytes(), file.name())
                                                    : input::read_binary(file, path);
}

Proofs prove_files(Version before, Version after, const Choice<std::string>& name,
                   const Choice<std::string>& arch, const Choice<std::size_t>& image,
                   const Choice<std::string>& id, const std::optional<Path>& table) {
  const DecodeOptions options{{selection_of(name, arch, image, id)}, table_at(table)};
  Proofs proofs =
      prove(code_of(std::move(before), options), code_of(std::move(after), options), options);
  if (!proofs.problems.errors.empty()) fail(join(proofs.problems.errors, "\n"));
  return proofs;
}

Proofs prove_kernels(const EditableKernel& before, const EditableKernel& after) {
  return {{before == after ? after.prove() : after.prove(before)}};
}

std::string describe(const Proof& proof) {
  return concat("<Proof of kernel ", proof.id, ": ", proof.proved ? "" : "not proved, ",
                proof.message, ">");
}

std::string first_message(const Proofs& proofs) {
  const auto first = std::ranges::find(proofs.kernels, false, &Proof::proved);
  return first != proofs.kernels.end() ? first->message
         : proofs.kernels.empty()      ? "there is no kernel"
                                       : proofs.kernels[0].message;
}

}  // namespace

void define_proofs(nb::module_& module, nb::class_<EditableKernel>& kernel) {
  using nb::arg;
  nb::class_<Proof>(module, "Proof", "The answer for one kernel. It is true if that is proved.")
      .def_ro("name", &Proof::name, "As the file has it.")
      .def_ro("id", &Proof::id, "'IMAGE.N'")
      .def_ro("arch", &Proof::arch, "Such as 'sm_90a'.")
      .def_ro("proved", &Proof::proved, "If not, it may still compute the same.")
      .def_ro("offset", &Proof::offset, "Of the instruction to blame, in the new code.")
      .def_ro("message", &Proof::message,
              "That it computes the same, or else why that is not known.")
      .def("__bool__", [](const Proof& proof) { return proof.proved; })
      .def("__repr__", describe);
  nb::class_<Proofs>(module, "Proofs",
                     "What `prove` returns. It is true if all kernels are proved.")
      .def_ro("kernels", &Proofs::kernels, "An answer for each, in file order.")
      .def_prop_ro("proved", &Proofs::proved, "Whether all are.")
      .def_prop_ro("message", first_message, "That of the first kernel that is not proved.")
      .def("__bool__", &Proofs::proved)
      .def("__len__", [](const Proofs& proofs) { return proofs.kernels.size(); })
      .def("__getitem__",
           [](const Proofs& proofs, std::ptrdiff_t index) {
             return proofs.kernels.at(index < 0 ? index + proofs.kernels.size() : index);
           })
      .def("__repr__", [](const Proofs& proofs) {
        return concat("<", std::ranges::count(proofs.kernels, true, &Proof::proved), " of ",
                      counted(proofs.kernels.size(), "kernel"), " proved>");
      });
  kernel.def("prove", nb::overload_cast<>(&EditableKernel::prove, nb::const_), ReleasesGil(),
             "Whether, with all edits so far, it computes what it did when it was loaded.");
  module.def("prove", prove_kernels, arg("before"), arg("after"), ReleasesGil(),
             "Whether one kernel computes what another does, each with its edits.");
  module.def("prove", prove_files, arg("before"), arg("after"), arg("name") = nb::none(),
             nb::kw_only(), arg("arch") = nb::none(), arg("image") = nb::none(),
             arg("id") = nb::none(), arg("table") = nb::none(), ReleasesGil(),
             R"(Whether each selected kernel of `after` computes what its namesake in `before` does.

Each is a `Binary` with its edits, or a binary or a listing by its path or its bytes.)");
}

}  // namespace unkern::python
