/// @file
/// Instructions as values, for programs that would rather not parse text.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <unkern/table.h>

namespace unkern {

/// What an instruction does with a register.
enum class Access : std::uint8_t { kUnknown, kRead, kWritten, kReadAndWritten };

/// A register or a number within an operand.
struct Value {
  enum class Kind : std::uint8_t { kRegister, kInteger, kFloat, kCodeAddress };

  Kind kind = Kind::kInteger;
  std::string register_class;  ///< "R", "UR", "P", "UP", "B" or "SB"
  /// A register's number, an integer in two's complement, a float's bits, or an address.
  std::uint64_t number = 0;
  bool is_constant_register = false;  ///< RZ, URZ, PT or UPT
  Access access = Access::kUnknown;
  unsigned width = 0;  ///< in registers; 0 where that is not known
};

/// What stands between two commas.
struct Operand {
  enum class Kind : std::uint8_t {
    kValue,     ///< R4, 0x10, 0.5
    kMemory,    ///< [R2+0x8], desc[UR4][R2.64]
    kConstant,  ///< c[0x0][0x28], cx[UR4][0x10]
    kName,      ///< SR_TID.X, 2D
  };

  Kind kind = Kind::kValue;
  std::string text;
  std::vector<Value> values;
  std::vector<std::string> modifiers;  ///< "reuse", "H0_H0", "64"
  bool negated = false;                ///< -R1
  bool inverted = false;               ///< ~R1, !P0
  bool absolute = false;               ///< |R1|
};

/// One instruction, without its control code.
struct Instruction {
  std::optional<Operand> guard;
  std::string mnemonic;
  std::vector<std::string> modifiers;  ///< "WIDE", "U32"
  std::vector<Operand> operands;
  std::size_t size = 0;  ///< in bytes
};

/// The instruction that `code` begins with, as the vendor's text shows it. Empty for a word that
/// the table does not know, or that is cut short.
std::optional<Instruction> decode(const Table& table, std::span<const std::uint8_t> code,
                                  std::uint64_t address = 0);

}  // namespace unkern
