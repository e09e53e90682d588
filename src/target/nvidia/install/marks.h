// ptxas marks a kernel with an attribute for some things that its code does, such as reading
// SR_CTAID.Z. Edited code that newly does one of them gets the same mark.
#pragma once

#include "target/nvidia/cubin/editable_cubin.h"
#include "target/nvidia/sass/code.h"

namespace unkern::nvidia {

/// An attribute, and the bits that its value must have.
struct KernelMark {
  InfoId id;
  Format format;
  std::uint16_t bits = 0;
  bool operator==(const KernelMark&) const = default;
};

/// Those that the code calls for and that the kernel's attributes lack.
std::vector<KernelMark> find_missing_marks(const EditableCubin& cubin, std::size_t kernel,
                                           const isa::Table& table, const sass::Code& code);

/// Returns a note that says so, unless the kernel has the mark already.
std::optional<std::string> add_mark(EditableCubin& cubin, std::size_t kernel,
                                    const isa::Table& table, KernelMark mark);

}  // namespace unkern::nvidia
