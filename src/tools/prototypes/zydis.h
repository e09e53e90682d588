// Debian has Zydis only as a shared library. It is loaded on first use, so that every other command
// starts sooner, and runs where it is not installed.
#pragma once

#include <Zydis/Zydis.h>

namespace unkern::prototypes {

struct Zydis {
  /// Throws Error if it cannot be loaded.
  static const Zydis& get();

  ZydisDecoder decoder;
  decltype(&ZydisDecoderDecodeInstruction) decode_instruction;
  decltype(&ZydisDecoderDecodeOperands) decode_operands;
  decltype(&ZydisRegisterGetLargestEnclosing) largest_enclosing;
};

}  // namespace unkern::prototypes
