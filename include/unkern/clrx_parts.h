/// @file
/// The parts of AMD's older containers, as plain values: read from a file, or filled in by hand.
/// They own neither names nor bytes, which must outlive them. Offsets are in bytes.
#pragma once

#include <array>
#include <optional>
#include <variant>

#include <unkern/clrx_code.h>

namespace unkern::clrx {

using Data = std::span<const std::uint8_t>;

/// A register and its value, from a kernel's program info.
struct InfoEntry {
  std::uint32_t address = 0;
  std::uint32_t value = 0;
};

/// What the metadata of a Catalyst or OpenCL 2.0 kernel says of one argument.
struct Argument {
  enum class Space : std::uint8_t { kNone, kLocal, kGlobal, kConstant };
  enum class Access : std::uint8_t { kNone, kRead, kWrite, kReadWrite };

  std::string_view name;
  std::string_view type_name;  ///< as the source has it
  std::string type;            ///< or what it points to: "uint4", "image2d", "sampler", "structure"
  Space space = Space::kNone;  ///< set for a pointer alone
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  std::uint32_t structure_size = 0;
  std::uint32_t resource = 0;
  Access image_access = Access::kNone;
  Access use = Access::kReadWrite;  ///< by the code
  bool is_const = false;
  bool is_restrict = false;
  bool is_volatile = false;
};

/// The OpenCL 1.2 binaries of the Catalyst driver.
struct Catalyst {
  /// A CAL note.
  struct Note {
    std::uint32_t type = 0;  ///< 1 is the program info
    Data content;
  };

  struct Kernel {
    std::string_view name;
    Data header;
    std::string_view metadata;
    Data data;
    std::vector<Note> notes;
    Data code;
  };

  std::string gpu;  ///< "Pitcairn", "gfx803"
  bool is_64_bit = false;
  std::string_view compile_options;
  std::string_view driver_info;
  Data global_data;
  std::vector<Kernel> kernels;

  /// From the kernel's metadata. Throws Error.
  std::vector<Argument> arguments(const Kernel& kernel) const;
};

/// The OpenCL 2.0 binaries of the Catalyst, Crimson and AMDGPU-PRO drivers.
struct OpenCl2 {
  /// From this driver on, all kernels share a section of code and have no stubs.
  static constexpr unsigned kFirstNewDriver = 191205;

  struct Kernel {
    std::string_view name;
    Data metadata;
    Data isa_metadata;
    Data stub;
    Data setup;  ///< an amd_kernel_code_t
    Data code;
    std::vector<Relocation> relocations;  ///< by offset in `code`; against .gdata, .ddata, .bdata
    std::uint64_t offset = 0;             ///< of `setup`, in the shared section
  };

  /// Where in the global data the driver puts a sampler.
  struct SamplerPlace {
    std::uint64_t offset = 0;
    std::uint64_t sampler = 0;
  };

  /// What a kernel's metadata says beside its arguments.
  struct Attributes {
    std::array<std::uint32_t, 3> required_group_size{};
    std::array<std::uint32_t, 3> group_size_hint{};
    std::string_view vector_type_hint;
  };

  std::string gpu;
  bool is_64_bit = true;
  unsigned minor = 0;  ///< of the architecture, like the next
  unsigned stepping = 0;
  unsigned driver_version = kFirstNewDriver;  ///< 1912.05 is 191205
  std::string_view compile_options;
  std::string_view acl_version;
  Data global_data;
  Data writable_data;
  std::uint64_t bss_size = 0;
  std::uint64_t bss_alignment = 0;
  Data samplers;  ///< two words each, of which the second is the value
  std::vector<SamplerPlace> sampler_places;
  std::vector<Kernel> kernels;
  Data code;                            ///< the shared section
  std::vector<Relocation> relocations;  ///< those in it that are in no kernel

  /// From the kernel's metadata. Both throw Error.
  std::vector<Argument> arguments(const Kernel& kernel) const;
  Attributes attributes(const Kernel& kernel) const;
};

/// The binaries of Mesa's OpenCL, Clover.
struct Gallium {
  struct Argument {
    std::uint32_t type = 0;  ///< 0 is a scalar, 1 to 3 a constant, global or local pointer
    std::uint32_t size = 0;
    std::uint32_t target_size = 0;
    std::uint32_t target_alignment = 0;
    std::uint32_t is_sign_extended = 0;
    std::uint32_t semantic = 0;  ///< 0 for one that the source declares
  };

  struct Kernel {
    std::string_view name;
    std::uint64_t offset = 0;  ///< in `code`
    std::vector<Argument> arguments;
    std::vector<InfoEntry> program_info;  ///< three entries, or five from LLVM 3.9
  };

  std::string gpu;  ///< empty if the file does not say
  bool is_64_bit = false;
  bool is_from_mesa_17 = false;
  bool has_spill_counts = false;  ///< from LLVM 3.9
  bool has_hsa_headers = false;   ///< from LLVM 4, an amd_kernel_code_t starts each kernel
  Data global_data;
  std::vector<Kernel> kernels;
  Data code;
  std::vector<Relocation> relocations;  ///< against .scratchaddr
};

/// A code object.
struct Rocm {
  /// What a symbol covers of the code.
  struct Region {
    enum class Kind : std::uint8_t { kData, kKernel, kFunction };

    std::string_view name;
    Kind kind = Kind::kKernel;
    std::uint64_t offset = 0;  ///< in `code`
    std::uint64_t size = 0;
    std::optional<std::uint64_t> descriptor;  ///< its offset in the global data
  };

  /// An entry of the global offset table.
  struct GotSymbol {
    std::string_view name;
    std::optional<std::uint64_t> offset;  ///< in the global data
  };

  std::string gpu;  ///< empty if the file does not say
  unsigned minor = 0;
  unsigned stepping = 0;
  std::uint32_t flags = 0;
  bool has_config_section = false;  ///< the earliest have .AMDGPU.config
  bool has_descriptors = false;     ///< from v3; before, an amd_kernel_code_t starts each kernel
  std::string_view target;
  Data metadata;
  bool metadata_is_msgpack = false;  ///< or else YAML
  std::vector<GotSymbol> got;
  Data global_data;
  std::vector<Region> regions;
  Data code;
};

/// Any of the four.
using Container = std::variant<Catalyst, OpenCl2, Gallium, Rocm>;

/// What a file may leave unsaid. The versions are 0 for "as the file looks".
struct Provenance {
  std::string gpu;              ///< for Gallium, and for code objects from v3
  unsigned driver_version = 0;  ///< for OpenCL 2.0, whose drivers number the GPUs differently
  unsigned llvm_version = 0;    ///< for Gallium; 4.0.0 is 40000
};

/// Throws Error if the bytes are none of these, or are damaged, or hold no code for a GCN GPU.
Container read(Data file, const Provenance& provenance = {});

}  // namespace unkern::clrx
