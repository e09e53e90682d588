// llvm-mc's directives for data and alignment. They mean the same in a function and outside.
#pragma once

#include "target/amdgpu/source/values.h"

namespace unkern::amdgpu::source {

/// Bytes whose value needs labels. They are zero until it is known.
struct Postponed {
  std::string_view text;
  std::uint64_t offset;
  unsigned size;
  std::uint64_t here;  // the offset that `.` stands for
  bool is_literal = false;

  /// Whether llvm-mc takes an address here for its distance from the literal.
  bool is_relative() const { return is_literal && text.find('-') == std::string_view::npos; }
  /// Blames a number that does not fit.
  void write(Buffer& bytes, std::int64_t number) const;
};

/// Appends the bytes of a line of data, but never past `most`. False for any other line.
bool read_data(LineReader& line, const Scope& scope, std::uint64_t most, Buffer& bytes,
               std::vector<Postponed>& postponed);
bool is_data(LineReader line);

/// With C's escapes.
std::string read_string(LineReader& line);

struct Alignment {
  static constexpr unsigned kMostBits = 20;

  const char* at = nullptr;
  std::uint64_t size = 1;
  std::optional<std::uint32_t> fill;
  unsigned fill_size = 1;
  std::uint64_t most = ~std::uint64_t{0};  // with more padding than this, it does nothing

  std::uint64_t padding_at(std::uint64_t offset) const;
  /// `bytes` begin at that offset in their section. Code is padded with `s_nop`.
  void pad(Buffer& bytes, std::uint64_t start, bool is_code) const;
};

/// Empty for any other line.
std::optional<Alignment> read_alignment(LineReader& line, const Scope& scope);

}  // namespace unkern::amdgpu::source
