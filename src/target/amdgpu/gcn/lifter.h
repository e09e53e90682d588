// Lifting AMD's instructions into an ir::Function. Tables say which registers an instruction names;
// its properties say what it does with them.

#pragma once

#include <unordered_map>

#include "ir/function.h"
#include "target/amdgpu/gcn/printer.h"

namespace unkern::gcn {

/// Scalar registers go by their operand codes.
namespace ids {
inline constexpr ir::Register kVgprs = 0, kAgprs = 256, kSgprs = 512, kVcc = kSgprs + 106,
                              kTtmps = kSgprs + 108, kM0 = kSgprs + 124, kExec = kSgprs + 126,
                              kScc = kSgprs + 128, kHardware = kScc + 1;
}

/// Before gfx12, kLoads is vmcnt, kStores vscnt, and kShared lgkmcnt, which counts scalar loads
/// too.
enum Counter : std::uint8_t { kLoads, kShared, kExports, kStores, kScalar, kSamples, kRays };

/// It learns as it goes, so keep one for each thread.
class Lifter {
 public:
  enum class Unit : std::uint8_t {
    kScalar,
    kVector,
    kScalarMemory,
    kVectorMemory,
    kShared,
    kExport
  };

  /// The groups that the rules of wait states and of the constant bus tell apart.
  enum class Hazard : std::uint8_t {
    kNone,
    kAgprRead,
    kAppend,
    kBuffer,
    kDivFmas,
    kDot,
    kGws,
    kImage,
    kLaneRead,
    kLaneSwap,
    kLaneWrite,
    kLongShift,
    kRelative
  };

  /// What an atomic that returns the old value does with its first operand.
  enum class Returns : std::uint8_t { kNothing, kDef, kBoth, kHalf };
  enum class Indexing : std::uint8_t { kUnchanged, kOn, kOff, kNumber };

  /// What all instructions of a form have in common.
  struct Kind : ir::Opcode {
    Unit unit = Unit::kScalar;
    Hazard hazard = Hazard::kNone;
    Returns returns = Returns::kNothing;
    Indexing indexing = Indexing::kUnchanged;
    ir::Effects effects;
    std::uint32_t results = 0;  // a bit for each operand that is written
    std::uint32_t updates = 0;  // and for those of them that are read too
    unsigned rows = 0;          // of a product
    bool is_partial = false;
    bool is_dpp = false;
    bool is_matrix = false;
    bool is_transcendental = false;
    bool idles = false;
    std::string_view waits;
    std::vector<ir::Access> implicit;
  };

  /// The table must outlive it.
  Lifter(const Table& table, Wave wave) : printer_(table, wave), processor_(table.processor()) {}

  struct Placed {
    std::uint64_t offset;
    Instruction decoded;
  };
  /// What no single instruction shows of a function's graph, as offsets.
  struct Edges {
    std::map<std::uint64_t, std::vector<std::uint64_t>> jump_targets;
    std::optional<std::uint64_t> second_entry;
  };
  void lift(std::span<const Placed> placed, const Edges& edges, ir::Function& function);

  static const Kind& kind_of(const ir::Instruction& instruction) {
    return static_cast<const Kind&>(*instruction.opcode);
  }
  const Processor& processor() const { return processor_; }
  const Printer& printer() const { return printer_; }
  /// The instruction that waits until at most so many are outstanding.
  std::string wait_text(unsigned counter, unsigned limit) const;

 private:
  /// Four in five of a library's instructions were met a moment before.
  struct Memo {
    std::uint64_t bits = 0;
    ir::Effects effects;
    std::array<ir::Access, 9> accesses{};
  };

  void take_effects(const Instruction& decoded, ir::Instruction& instruction,
                    ir::Function& function);
  const Kind& kind_of(const Instruction& decoded);
  void add(const Kind& kind, const Instruction& decoded, ir::Instruction& instruction,
           ir::Function& function);
  void take_waits(const Kind& kind, const Instruction& decoded, ir::Instruction& instruction) const;
  bool has_modifier(const Instruction& decoded, std::string_view modifier);
  bool returns_old_value(const Instruction& decoded);

  Printer printer_;
  const Processor& processor_;
  std::unordered_map<const Form*, Kind> kinds_;
  std::vector<Memo> memos_;  // none while there has been too little code to pay for them
  std::size_t lifted_ = 0;
  TextBuffer text_;
};

}  // namespace unkern::gcn
