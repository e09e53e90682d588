#pragma once

#include "target/nvidia/cubin/editable_cubin.h"

namespace unkern::nvidia {

inline constexpr std::uint32_t kCallGraphSection = SHT_LOPROC + 1;
inline constexpr std::uint64_t kCodeAlignment = 128;

/// The records that ptxas gives every function.
Buffer usual_attributes(unsigned sm, bool is_entry);

/// A cubin for `arch`, such as "sm_90a", whose kernels have these names and as yet no code,
/// parameters or resources. It is laid out as the ptxas of CUDA 13 lays one out.
EditableCubin blank_cubin(std::string_view arch, std::span<const std::string> kernel_names);

/// For a disassembler: kernels named k0, k1 and so on, each with so many of the words and an EXIT.
Buffer cubin_of_words(std::string_view arch, std::span<const isa::Word> words,
                      std::size_t per_kernel);

}  // namespace unkern::nvidia
