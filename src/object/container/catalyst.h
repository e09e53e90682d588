// What a Catalyst kernel's notes and metadata say, beyond its arguments.
#pragma once

#include "object/container/legacy.h"

namespace unkern::container::catalyst {

enum NoteType : std::uint8_t {
  kProgramInfo = 1,
  kConditionOut = 4,
  kEarlyExit = 8,
  kConstantBuffers = 10,
  kScratchBuffers = 13,
};

/// Addresses in the program info.
enum Address : std::uint32_t {
  kRsrc2 = 0x2e13,
  kUsedUavs = 0x8000001f,
  kUserDataCount = 0x80001000,
  kUserData = 0x80001001,  // four words each
  kVgprCount = 0x80001041,
  kSgprCount = 0x80001042,
  kFloatMode = 0x80001043,
  kIeeeMode = 0x80001044,
  kUavMask = 0x80001843,  // 32 words
};

class ProgramInfo {
 public:
  explicit ProgramInfo(const clrx::Catalyst::Kernel& kernel);
  /// The word that holds the address's last value. Empty if there is none.
  Bytes find(std::uint32_t address) const;

 private:
  std::vector<std::pair<std::uint32_t, const std::uint8_t*>> entries_;  // in order
};

/// The first word of the last such note, or 0.
std::uint32_t note_value(const clrx::Catalyst::Kernel& kernel, NoteType type);

/// Metadata is lines of fields, such as ";memory:hwlocal:128".
class Line {
 public:
  Line(std::string_view text, std::size_t number) : rest_(text), number_(number) {}

  /// Takes these fields, if they come next.
  bool accept(std::string_view fields);
  /// Both throw Error if there is none.
  std::string_view field();
  std::uint32_t number();
  std::string_view rest() const { return rest_; }

  [[noreturn]] void fail(std::string_view problem) const;

 private:
  std::string_view rest_;
  std::size_t number_;
};

std::vector<Line> lines_of(const clrx::Catalyst::Kernel& kernel);

/// The number after these fields, in the last line that starts with them.
std::optional<std::uint32_t> find_number(std::span<const Line> lines, std::string_view fields);

/// A sampler that is no argument has such a name.
inline constexpr std::string_view kConstantSampler = "unknown_";

}  // namespace unkern::container::catalyst
