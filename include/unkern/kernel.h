/// @file
/// The functions of an image, with their resources.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace unkern {

/// One of a kernel's arguments. Sizes and offsets are in bytes.
struct Parameter {
  std::uint32_t offset = 0;  ///< from the first parameter
  std::uint32_t size = 0;
  std::string_view name;  ///< these two only AMD's metadata has
  std::string_view kind;  ///< "global_buffer", "by_value", "hidden_block_count_x"
  bool operator==(const Parameter&) const = default;
};

/// A function that the compiler placed inside a kernel's code.
struct InnerFunction {
  std::string_view name;  ///< may be empty, and need not be unique
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// A function of an image. Sizes are in bytes. The views live as long as the Module.
struct Kernel {
  std::size_t image = 0;
  std::size_t number = 0;         ///< from 1 within the image
  std::string_view name;          ///< may be empty, and need not be unique
  std::string_view section_name;  ///< what follows ".text."; nearly always the same as `name`
  std::span<const std::uint8_t> code;
  bool is_entry = false;         ///< launched by the host, as opposed to called by device code
  std::uint32_t registers = 0;   ///< on AMD, VGPRs
  std::uint64_t shared = 0;      ///< on AMD, LDS
  std::uint32_t frame_size = 0;  ///< on AMD, scratch
  std::optional<std::uint32_t> stack_size = 0;  ///< with callees; none if it has no known bound
  std::vector<Parameter> parameters;
  std::vector<InnerFunction> functions;  ///< by offset

  std::uint32_t wave_size = 32;
  std::uint32_t scalar_registers = 0;        ///< AMD's SGPRs
  std::uint32_t accumulation_registers = 0;  ///< AMD's AGPRs

  /// "IMAGE.N"
  std::string id() const;
  /// "scale(float*, float)", or the name itself if it is not a mangled one.
  std::string demangled() const;
};

}  // namespace unkern
