// Floating-point immediates as text, and back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace unkern::isa {

struct FloatFormat {
  unsigned exponent_bits;
  unsigned mantissa_bits;
};

// Vendors print every NaN alike. Lossless text adds the payload: "+QNAN(0x3fffff)".
enum class Fidelity : bool { kVendor, kLossless };

inline constexpr std::size_t kMaxFloatText = 32;

char* write_float(char* out, std::uint64_t bits, FloatFormat format, Fidelity fidelity);

// Empty unless the format holds exactly the value that `text` names.
std::optional<std::uint64_t> parse_float(std::string_view text, FloatFormat format);

// The bits of the value that is nearest to a decimal, with ties to even. Empty if that is infinite.
std::optional<std::uint64_t> round_decimal(std::string_view text, FloatFormat format);

// As PTX and CuAssembler write them: "0f3f800000".
std::optional<std::uint32_t> parse_float_bits(std::string_view text);

// The same bits, or for a signalling NaN those of a quiet one.
std::uint64_t quieted(std::uint64_t bits, FloatFormat format);

}  // namespace unkern::isa
