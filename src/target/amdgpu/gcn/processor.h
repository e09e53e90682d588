// AMD's processors, and the facts about each that are not instruction encodings.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace unkern::gcn {

enum class Wave : std::uint8_t { k32 = 32, k64 = 64 };

/// From gfx11 on, LLVM has two ways to write 16-bit operands, and the feature `real-true16`
/// chooses.
enum class Syntax : std::uint8_t {
  kTrue16 = 1,  // v1.l and v1.h
  kFake16 = 2,  // v1, which has no way to say the high half in most instructions
};

/// Where the accumulation registers of the matrix instructions are.
enum class Agprs : std::uint8_t {
  kNone,
  kSeparate,  // a file of their own
  kUnified,   // behind the VGPRs, in one file of 512
};

struct Processor {
  std::string_view name;
  std::uint8_t mach;  // the low byte of a code object's e_flags
  std::uint8_t major;
  std::uint8_t minor;
  std::uint8_t stepping;  // 10 for gfx90a; a generic target has the version of its first member
  bool has_xnack = false;
  bool has_sramecc = false;
  Agprs agprs = Agprs::kNone;

  /// 900 for gfx900, 910 for gfx90a, 942, 1030, 1250: for comparing generations.
  constexpr unsigned version() const { return major * 100 + minor * 10 + stepping; }
  constexpr bool is_generic() const { return name.ends_with("-generic"); }
  /// LLVM only assembles for the others.
  constexpr bool is_read_by_llvm() const { return major >= 8; }

  constexpr bool has(Wave wave) const { return wave == Wave::k32 ? major >= 10 : version() < 1250; }
  /// What LLVM takes where nothing says otherwise.
  constexpr Wave default_wave() const { return major >= 10 ? Wave::k32 : Wave::k64; }

  constexpr bool has_literal64() const { return version() >= 1250; }
  constexpr bool has_true16() const { return major >= 11; }
  /// What LLVM 22 takes where nothing says otherwise.
  constexpr Syntax default_syntax() const {
    return major == 11 ? Syntax::kTrue16 : Syntax::kFake16;
  }

  /// The unit in which a descriptor counts VGPRs.
  constexpr unsigned vgpr_granule(Wave wave) const {
    if (version() >= 1250) return 16;
    return agprs == Agprs::kUnified || wave == Wave::k32 ? 8 : 4;
  }
  /// With the AGPRs, where they share the file.
  constexpr unsigned max_vgprs() const {
    return version() >= 1250 ? 1024 : agprs == Agprs::kUnified ? 512 : 256;
  }
  /// The unit in which a descriptor counts SGPRs; 0 where a wave always has them all.
  constexpr unsigned sgpr_granule() const { return major >= 10 ? 0 : 8; }
  /// Those that an instruction can name as `sN`.
  constexpr unsigned max_sgprs() const { return major >= 10 ? 106 : major >= 8 ? 102 : 104; }
};

/// From the first version up to, and without, the second.
struct Versions {
  unsigned first;
  unsigned end = ~0U;

  constexpr bool contain(unsigned version) const { return first <= version && version < end; }
};

/// In order of generation.
std::span<const Processor> processors();

/// By its number or a code name such as `Tahiti`, in any letter case. Target features, as in
/// `gfx90a:xnack+`, are ignored. Null if unknown.
const Processor* find_processor(std::string_view name);
const Processor* processor_of_mach(unsigned mach);

}  // namespace unkern::gcn
