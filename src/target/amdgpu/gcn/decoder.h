#pragma once

#include "target/amdgpu/gcn/table.h"

namespace unkern::gcn {

constexpr bool deals_in_addresses(Role role) {
  return role == Role::kBranch || role == Role::kGetPc || role == Role::kAddPc ||
         role == Role::kJump;
}

/// Cheap to make and to copy, and safe to share between threads. The table must outlive it.
class Decoder {
 public:
  Decoder(const Table& table, Wave wave) : table_(&table), wave_(wave) {}

  /// The instruction that starts `code`, which must not be empty. One that the table does not have
  /// is raw, and as long as its format says, or as the code has room for. This is quick because it
  /// does not look at most operands, so printing may yet find one that makes the instruction raw.
  Instruction decode(Bytes code) const;
  /// The same in one syntax alone. The other overload prefers true16, which names every operand.
  Instruction decode(Bytes code, Syntax syntax) const;

  /// Passes over instructions until one is raw, holds an address, uses the program counter or is
  /// near the end, and returns how far that is. Puts each one's size where its first dword is.
  std::size_t skim(Bytes code, std::uint8_t* sizes) const;

  // These take an instruction that has a form.

  /// With its suffix: "v_add_f32_e32".
  std::string_view mnemonic(const Instruction& instruction) const;
  /// In the order of the text. Empty if one of them is reserved.
  std::vector<Operand> operands(const Instruction& instruction) const;
  /// Before gfx10, an image instruction does not say how long its address is, since that depends
  /// on the image. These are the VGPRs that the longest would take; for all others, none.
  Operand longest_address(const Instruction& instruction) const;
  /// Raises `counts` to cover those, and the registers that it names.
  void count_registers(const Instruction& instruction, RegisterCounts& counts) const;

  const Table& table() const { return *table_; }
  Wave wave() const { return wave_; }

 private:
  const Table* table_;
  Wave wave_;
};

}  // namespace unkern::gcn
