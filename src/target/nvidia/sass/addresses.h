// Finding every operand that is a code address.
#pragma once

#include <vector>

#include "target/nvidia/sass/code.h"
#include "target/nvidia/sass/roles.h"

namespace unkern::sass {

/// The ABI has a function's return address here.
inline constexpr unsigned kLinkRegister = 20;

/// How an instruction's operand is spelled, if not as usual.
enum class Spelled : std::uint8_t {
  kAsUsual,
  kNumber,       // a relative address that means the function's start, whatever comes to be there
  kLabel,        // a number that is an address
  kLabelOfLepc,  // a number that is the address of an LEPC instruction
  kDistanceToStart,  // that of BRX, whose jump table counts from the start
};

struct CodeAddresses {
  struct Operand {
    std::size_t index;
    Spelled spelled;
  };

  /// A return address that is counted from an LEPC, and does not lead behind its call.
  struct StrayReturn {
    std::size_t read;
    std::size_t call;
    std::uint64_t target;
  };

  std::vector<std::uint64_t> targets;  // the offsets that need labels
  std::vector<Operand> operands;
  std::vector<std::uint64_t> returns;      // the targets that calls return to
  std::vector<std::uint64_t> callees;      // of direct calls
  std::vector<std::uint32_t> exits;        // offsets of EXIT
  std::vector<std::uint64_t> table_jumps;  // offsets of BRX
  std::vector<std::size_t> pointer_calls;  // indices of the calls through a register
  std::vector<std::size_t> counted_calls;  // and of those whose return address an LEPC gives
  std::vector<StrayReturn> stray_returns;
  std::vector<Remark> doubts;  // addresses that could not be accounted for, and why

  void label(std::size_t index, std::uint64_t target, Spelled spelled = Spelled::kLabel) {
    operands.push_back({index, spelled});
    targets.push_back(target);
  }
  void doubt(std::uint64_t offset, std::string_view what) {
    doubts.push_back({offset, "the " + std::string(what)});
  }
};

/// `relocated` are the sorted offsets of the instructions that the loader fills in.
CodeAddresses find_addresses(const isa::Table& table, Roles& roles, const Code& code,
                             std::span<const std::uint64_t> relocated);

}  // namespace unkern::sass
