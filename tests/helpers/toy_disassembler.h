// A disassembler for a made-up 128-bit machine, with the habits that make nvdisasm hard to learn
// from. It is plain code that shares nothing with the engine.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "target/nvidia/isa/word.h"

namespace unkern::test {

inline constexpr unsigned kToyOpcodes[] = {0x124, 0x381, 0x947};

/// Empty for an illegal word.
std::optional<std::string> toy_text(isa::Word word, std::uint64_t address);

}  // namespace unkern::test
