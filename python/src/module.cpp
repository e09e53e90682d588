#include "module.h"

#include <cstring>

namespace unkern::python {
namespace {

// A message may quote a line that is not UTF-8.
void translate_error(const std::exception_ptr& thrown, void* type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object message = nb::steal(
        PyUnicode_DecodeUTF8(error.what(), std::strlen(error.what()), "backslashreplace"));
    if (message) PyErr_SetObject(static_cast<PyObject*>(type), message.ptr());
  }
}

void define_error(nb::module_& module) {
  PyObject* type = PyErr_NewExceptionWithDoc(
      "unkern._native.Error", "Bad input. The message is the command's: where, and then what.",
      nullptr, nullptr);
  if (type == nullptr) throw nb::python_error();
  module.attr("Error") = nb::handle(type);
  nb::register_exception_translator(translate_error, type);
}

}  // namespace
}  // namespace unkern::python

NB_MODULE(_native, module) {           // NOLINT(performance-unnecessary-value-param)
  nanobind::set_leak_warnings(false);  // what a daemon thread holds at exit is no leak
  module.def("version", [] { return UNKERN_VERSION; });
  unkern::python::define_error(module);
  unkern::python::define_instruction(module);
  unkern::python::define_kernel(module);
  unkern::python::define_binary(module);
  unkern::python::define_text(module);
  unkern::python::define_triton(module);
}
