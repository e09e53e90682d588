#include <unkern/editable.h>

#include "base/text.h"
#include "module.h"

namespace unkern::python {
namespace {

using Handle = EditableInstruction;

/// Setting a field edits the instruction.
struct LiveControl {
  ControlCode get() const { return instruction.control().value(); }

  Handle instruction;
};

template <typename Field>
void define_field(nb::class_<LiveControl>& type, const char* name, Field ControlCode::*field,
                  const char* help) {
  type.def_prop_rw(
      name, [field](const LiveControl& control) { return control.get().*field; },
      [field](const LiveControl& control, Field value) {
        ControlCode code = control.get();
        code.*field = value;
        control.instruction.set_control(code);
      },
      help);
}

std::string describe_control(const LiveControl& control) {
  if (control.instruction.is_removed()) return "<Control of a removed instruction>";
  const ControlCode code = control.get();
  const auto barrier = [](std::optional<unsigned> number) {
    return number ? base::concat(*number) : "None";
  };
  return base::concat("<Control wait_mask=", base::Hex{code.wait_mask},
                      " read_barrier=", barrier(code.read_barrier),
                      " write_barrier=", barrier(code.write_barrier),
                      " yields=", code.yields ? "True" : "False", " stall=", code.stall, ">");
}

void define_control(nb::module_& module) {
  nb::class_<LiveControl> type(
      module, "Control", nb::pooled(),
      "An instruction's scheduling. Setting a field edits the instruction.");
  define_field(type, "wait_mask", &ControlCode::wait_mask, "Bit n waits on barrier n.");
  define_field(type, "read_barrier", &ControlCode::read_barrier,
               "Signalled once the sources are read: 0 to 5, or None.");
  define_field(type, "write_barrier", &ControlCode::write_barrier,
               "Signalled once the result is written: 0 to 5, or None.");
  define_field(type, "yields", &ControlCode::yields, "The prefix's `Y`.");
  type.def_prop_rw(
      "stall", [](const LiveControl& control) { return control.get().stall; },
      [](const LiveControl& control, unsigned cycles) { control.instruction.set_stall(cycles); },
      "Cycles until the next instruction: 0 to 15. From sm_70, 0 and above 11 also set `yields`.");
  type.def("__repr__", describe_control);
}

std::optional<LiveControl> control_of(const Handle& instruction) {
  if (!instruction.control()) return {};
  return LiveControl{instruction};
}

std::optional<std::string_view> guard_of(const Handle& instruction) {
  const std::string_view guard = instruction.guard();
  return guard.empty() ? std::nullopt : std::optional(guard);
}

std::string describe_instruction(const Handle& instruction) {
  return base::concat("<Instruction ",
                      instruction.is_removed() ? "removed" : base::concat(instruction.index()),
                      ": ", instruction.text(), ">");
}

}  // namespace

// Most keep the GIL: they are too short to be worth waiting for it again.
void define_instruction(nb::module_& module) {
  define_control(module);
  nb::class_<Handle>(module, "Instruction", nb::pooled(),
                     R"(An instruction, which it follows through edits.

`str()` is its line in the listing. Once it is removed or replaced, only its text and the parts of
that can be asked for.)")
      .def_prop_ro("text", &Handle::text, "Its line without the control code.")
      .def_prop_ro("guard", guard_of, "Such as 'P0' or '!P0'; None if it has none.")
      .def_prop_ro("mnemonic", &Handle::mnemonic, "Such as 'LDG' or 'global_load_dword'.")
      .def_prop_ro("modifiers", &Handle::modifiers, "Such as ['E', '64'] or ['offset:16', 'glc'].")
      .def_prop_ro("operands", &Handle::operands, "Such as ['R2', 'desc[UR4][R4.64]'].")
      .def_prop_ro("index", &Handle::index, "Its place among the kernel's instructions now.")
      .def_prop_ro("offset", &Handle::offset, "Bytes from the kernel's start, as the code is now.")
      .def_prop_ro("is_removed", &Handle::is_removed, "Whether it was removed or replaced.")
      // With Any for None, as in typeshed, a pass for NVIDIA alone need not test each one.
      .def_prop_ro("control", control_of, nb::sig("def control(self) -> Control | typing.Any"),
                   "None for AMD, before sm_50, and for most raw words.")
      .def_prop_ro("reads", &Handle::reads, "The single registers that it reads.")
      .def_prop_ro("writes", &Handle::writes, "The single registers that it writes.")
      .def_prop_ro("has_known_effects", &Handle::has_known_effects,
                   "If not, it is taken to read and write every register.")
      .def_prop_ro("free_registers", &Handle::free_registers, ReleasesGil(),
                   "Those of the kernel's registers that a line inserted before it may destroy.")
      .def("__eq__", &Handle::operator==, nb::is_operator(),
           nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", &Handle::hash)
      .def("__str__", &Handle::line)
      .def("__repr__", describe_instruction);
}

}  // namespace unkern::python
