#include <unkern/editable.h>

#include "module.h"
#include "support/fail.h"

namespace unkern::python {
namespace {

enum class Site : std::uint8_t { kAddress, kGuard };

nb::object part_type(const char* name) { return nb::module_::import_("unkern._parts").attr(name); }

VirtualRegister virtual_register(nb::handle value) {
  if (!nb::isinstance(value, part_type("VirtualRegister")))
    throw nb::type_error("expected a register from `Kernel.new_register`");
  return {nb::cast<std::string>(value), nb::cast<unsigned>(value.attr("width"))};
}

CallArgument call_argument(nb::handle value, const EditableInstruction& at) {
  if (Site site{}; nb::try_cast(value, site, /*convert=*/false))
    return site == Site::kAddress ? CallArgument::address() : CallArgument::guard();
  if (nb::isinstance<nb::str>(value)) {
    if (!nb::hasattr(value, "_instruction")) return {nb::cast<std::string>(value)};
    if (nb::cast<EditableInstruction>(value.attr("_instruction")) != at)
      fail("`", printable(nb::cast<std::string>(value)), "` is an operand of another instruction");
    return CallArgument::operand(nb::cast<std::size_t>(value.attr("_index")));
  }
  // NumPy's float64 is also a float, so it comes first.
  if (Data data; nb::try_cast(value, data)) {
    if (data.bytes.size() == sizeof(std::uint32_t))
      return read_at<std::uint32_t>(data.bytes, 0, "");
    if (data.bytes.size() == sizeof(std::uint64_t))
      return read_at<std::uint64_t>(data.bytes, 0, "");
    fail("a number that is passed has 4 or 8 bytes, not ", data.bytes.size());
  }
  if (nb::isinstance<nb::float_>(value)) return static_cast<float>(nb::cast<double>(value));
  if (!PyLong_Check(value.ptr()))
    throw nb::type_error("an argument is a number, a register, an operand, ADDRESS or GUARD");
  std::int64_t number = 0;
  if (!nb::try_cast(value, number) || number < INT32_MIN || number > UINT32_MAX)
    fail("an int is passed in 32 bits; for 64, pass ctypes.c_uint64(...)");
  return static_cast<std::uint32_t>(number);
}

void insert_call(const EditableKernel& kernel, const EditableInstruction& at,
                 const LinkedFunction& callee, const std::vector<nb::object>& values, bool after,
                 nb::handle result) {
  std::vector<CallArgument> arguments;
  arguments.reserve(values.size());
  for (const nb::object& value : values) arguments.push_back(call_argument(value, at));
  CallOptions options{.after = after};
  if (!result.is_none()) options.result = virtual_register(result);
  kernel.call(kernel.index_of(at), callee, arguments, options);
}

}  // namespace

void define_address_lines(nb::class_<EditableInstruction>& instruction) {
  instruction.def(
      "address_lines",
      [](const EditableInstruction& self, nb::handle pair, std::size_t access) {
        return self.address_lines(virtual_register(pair), access);
      },
      nb::arg("pair"), nb::arg("access") = 0,
      nb::sig("def address_lines(self, pair: unkern._parts.VirtualRegister, access: int = 0) "
              "-> str | None"),
      R"(Lines to insert before it, which put the address that it accesses into a virtual pair.

`access` counts among its `memory_accesses`. None if that has no such address.)");
}

void define_calls(nb::module_& module, nb::class_<EditableKernel>& kernel) {
  using nb::arg;
  nb::enum_<Site>(module, "Site", "Arguments that come from the instruction at a call.")
      .value("ADDRESS", Site::kAddress, "The address that it accesses, in 64 bits.")
      .value("GUARD", Site::kGuard, "1 in the threads that execute it, and 0 in the others.");
  const nb::class_<LinkedFunction> linked(module, "LinkedFunction",
                                          "A device function that one kernel can call.");
  kernel
      .def("link", &EditableKernel::link, arg("function"), nb::kw_only(), arg("frame") = nb::none(),
           ReleasesGil(),
           R"(Links in a device function of another file, with its callees and its variables.

`frame` is the stack that it needs, in bytes, for a file that does not say.)")
      .def("call", insert_call, arg("at"), arg("callee"), arg("arguments") = nb::tuple(),
           nb::kw_only(), arg("after") = false, arg("result") = nb::none(),
           nb::sig("def call(self, at: Instruction, callee: LinkedFunction, arguments: "
                   "collections.abc.Sequence[object] = (), *, after: bool = False, "
                   "result: unkern._parts.VirtualRegister | None = None) -> None"),
           R"(Calls a linked function before an instruction, or after it.

An argument is an int or a float, in 32 bits; a number of ctypes or NumPy, in its own size; the name
of a register; one of the instruction's operands; or Site.ADDRESS or Site.GUARD.)");
}

}  // namespace unkern::python
