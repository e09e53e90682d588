// Operands in CLRX's words. Each function may scribble on 16 characters behind its text.
#pragma once

#include <array>
#include <cstring>

#include "compat/clrx/opcodes.h"

namespace unkern::clrx {

inline constexpr unsigned kFirstFloat = 240;
inline constexpr unsigned kFirstVgpr = 256;

/// The texts of registers and inline constants, each made when it is first met.
class OperandNames {
 public:
  explicit OperandNames(unsigned generation) : generation_(generation) {}

  /// `code` is that of a source of nine bits, and not the literal's.
  char* write(char* out, unsigned code, unsigned width) {
    if (width > kWidest) [[unlikely]]
      return spell(out, code, width);
    const Name& name = names_[width][code];
    if (name.size == 0) [[unlikely]]
      return remember(out, code, width);
    std::memcpy(out, &name, sizeof name);
    return out + name.size;
  }

 private:
  static constexpr unsigned kWidest = 4;

  struct Name {
    std::array<char, 15> text;
    std::uint8_t size;
  };

  char* spell(char* out, unsigned code, unsigned width) const;
  char* remember(char* out, unsigned code, unsigned width);

  unsigned generation_;
  std::array<std::array<Name, 512>, kWidest + 1> names_{};
};

/// ` /* 1.5f */`
char* write_float_comment(char* out, std::uint32_t literal, Opcode::Float type);

char* write_hardware_register(char* out, unsigned generation, unsigned field);
char* write_message(char* out, unsigned generation, unsigned field);
char* write_counters(char* out, unsigned generation, unsigned field);
/// `attr3.y`
char* write_attribute(char* out, unsigned number, unsigned channel);
char* write_parameter(char* out, unsigned code);
char* write_export_target(char* out, unsigned code);

// These are modifiers, and start with a blank unless they are empty.

char* write_buffer_format(char* out, unsigned generation, unsigned field);
char* write_dpp_control(char* out, unsigned generation, unsigned control);

}  // namespace unkern::clrx
