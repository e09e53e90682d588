// Bare instruction bytes, with no file around them: `dis --raw` and `asm --raw`.
#pragma once

#include "support/source.h"
#include "support/text_buffer.h"
#include "target/amdgpu/gcn/table.h"

namespace unkern::gcn {

struct BareStyle {
  Wave wave;
  bool as_llvm = false;  // its text, with numbers for branch targets, in place of the lossless one
  bool hex = false;
  std::uint64_t base = 0;
};

/// Whole lines at a time. A branch to the start of an instruction, or to the end, gets a label.
void print_bare_code(Bytes code, const Table& table, const BareStyle& style,
                     const std::function<void(std::string_view)>& sink);

/// The address and the words, for a line that has reached `column`.
void put_hex_comment(const Instruction& instruction, std::uint64_t address, std::size_t column,
                     TextBuffer& out);

/// Takes instructions, labels, `.long`, `.byte`, `.zero`, `.version` and `.end`. Throws Error with
/// all that is wrong.
Buffer assemble_bare_code(const Source& source, const Table& table, Wave wave);

/// Wave64 if that is asked for, and otherwise the usual size. Throws Error if there is no such.
Wave choose_wave(const Processor& processor, bool wants_wave64);

}  // namespace unkern::gcn
