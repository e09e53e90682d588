// What Gallium, OpenCL 2.0 and code objects have in common: the hardware's words of settings, the
// amd_kernel_code_t, and a section of code that all kernels share.
#pragma once

#include "compat/clrx/writer.h"

namespace unkern::clrx {

inline constexpr std::size_t kHeaderSize = 256;

/// COMPUTE_PGM_RSRC1 and 2, whose directives come in this order. Others may come between.
struct Resources {
  std::uint32_t first;
  std::uint32_t second;
  Writer& out;
  std::string_view prefix;

  void write_registers(unsigned vgpr_granule) const;
  void write_modes() const;
  void write_rest() const;
  void write_words() const;

  std::string name(std::string_view plain) const { return concat(prefix, plain); }
};

/// The SGPRs that a kernel asks to have set up.
void write_sgprs_wanted(std::uint32_t properties, Writer& out);

/// `prefix` goes before the directives that Gallium has of its own too.
void write_header(Data bytes, Writer& out, std::string_view prefix = {});

struct SharedCode {
  Data code;
  std::vector<Rocm::Region> regions;
  std::vector<Relocation> relocations;
  std::optional<Data> descriptors;  // if kernels have those, and no headers
};

void write_shared_code(SharedCode section, Writer& out);

}  // namespace unkern::clrx
