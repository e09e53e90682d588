// What Binary and Module hide from the library's users, but not from the rest of the library.
#pragma once

#include <unkern/binary.h>

#include "base/input_file.h"
#include "container/contents.h"
#include "container/unpack.h"
#include "nvidia/cubin.h"

namespace unkern {

struct Binary::Impl {
  base::InputFile file;
  std::filesystem::path path;  // empty unless it was loaded from a named file
  container::Contents contents;
};

struct Module::Impl {
  Binary binary;
  const Image& image;
  container::Unpacked unpacked;
  std::string arch;
  nvidia::Cubin cubin;  // empty for other kinds
};

namespace model {

/// "libfoo.so: image 12 (sm_90)"
std::string place_of(const Binary& binary, const Image& image);

}  // namespace model
}  // namespace unkern
