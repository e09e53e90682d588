// How arguments and results pass between Python and the library.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <span>

#include <unkern/assemble.h>
#include <unkern/selection.h>
#include <unkern/table.h>

#include "support/huge_pages.h"

namespace unkern::python {

namespace nb = nanobind;

/// Unlike a bare path, it has a type that strict checkers accept.
struct Path : std::filesystem::path {};

std::optional<Table> table_at(const std::optional<Path>& path);

/// A copy of a buffer, which its owner may change once the GIL is released.
struct Data {
  std::vector<std::uint8_t> bytes;
};

/// A file, given by its bytes or by its path. In this order, since `bytes` can also be a path.
using File = std::variant<Data, Path>;

Binary binary_of(File file);

/// A keyword that, like the command's options, may be left out or repeated.
template <typename T>
using Choice = std::optional<std::variant<T, std::vector<T>>>;

Selection selection_of(const Choice<std::string>& names, const Choice<std::string>& archs,
                       const Choice<std::size_t>& images, const Choice<std::string>& ids);

/// What the command would print on standard error goes to the logger "unkern". Needs the GIL.
void log(std::span<const std::string> messages);

/// Logs its notes.
nb::bytes take_bytes(const Assembly& assembly);

/// Names in a binary need not be UTF-8. Like file names, they keep their bytes both ways.
inline constexpr const char* kKeepBytes = "surrogateescape";

}  // namespace unkern::python

namespace nanobind::detail {

template <typename Text>
struct unkern_text_caster {
  NB_TYPE_CASTER(Text, const_name("str"))

  bool from_python(handle from, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    if (!PyUnicode_Check(from.ptr())) return false;
    if (PyUnicode_IS_ASCII(from.ptr())) {
      value =
          Text(static_cast<char*>(PyUnicode_DATA(from.ptr())), PyUnicode_GET_LENGTH(from.ptr()));
      return true;
    }
    encoded = steal(PyUnicode_AsEncodedString(from.ptr(), "utf-8", unkern::python::kKeepBytes));
    if (!encoded) {
      PyErr_Clear();
      return false;
    }
    value = Text(PyBytes_AS_STRING(encoded.ptr()), PyBytes_GET_SIZE(encoded.ptr()));
    return true;
  }

  static handle from_cpp(std::string_view text, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeUTF8(text.data(), std::ssize(text), unkern::python::kKeepBytes);
  }

  object encoded;  // what a view points into
};

template <>
struct type_caster<std::string> : unkern_text_caster<std::string> {};
template <>
struct type_caster<std::string_view> : unkern_text_caster<std::string_view> {};

template <>
struct type_caster<unkern::python::Path> {
  NB_TYPE_CASTER(unkern::python::Path, const_name("str | os.PathLike[str]"))

  bool from_python(handle from, std::uint32_t flags, cleanup_list* cleanup) noexcept {
    make_caster<std::filesystem::path> path;
    if (!path.from_python(from, flags, cleanup)) return false;
    value = {std::move(path.value)};
    return true;
  }
};

template <>
struct type_caster<unkern::python::Data> {
  NB_TYPE_CASTER(unkern::python::Data, const_name("bytes | bytearray | memoryview"))

  bool from_python(handle from, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    Py_buffer view;
    if (PyObject_GetBuffer(from.ptr(), &view, PyBUF_SIMPLE) != 0) {
      PyErr_Clear();
      return false;
    }
    std::vector<std::uint8_t>& bytes = value.bytes;
    bytes.reserve(view.len);
    unkern::prefer_huge_pages(bytes.data(), view.len);
    const auto* start = static_cast<const std::uint8_t*>(view.buf);
    bytes.assign(start, start + view.len);
    PyBuffer_Release(&view);
    return true;
  }
};

}  // namespace nanobind::detail
