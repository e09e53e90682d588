// Lifting AMD's instructions into an ir::Function. Tables say which registers an instruction names;
// its properties say what it does with them.

#pragma once

#include <unordered_map>

#include "ir/function.h"
#include "target/amdgpu/gcn/printer.h"
#include "target/amdgpu/gcn/traits.h"

namespace unkern::gcn {

/// Scalar registers go by their operand codes.
namespace ids {
inline constexpr ir::Register kVgprs = 0, kAgprs = 256, kSgprs = 512, kVcc = kSgprs + 106,
                              kTtmps = kSgprs + 108, kM0 = kSgprs + 124, kExec = kSgprs + 126,
                              kScc = kSgprs + 128, kHardware = kScc + 1;
}

/// Before gfx12, kLoads is vmcnt, kStores vscnt, and kShared lgkmcnt, which counts scalar loads
/// too. gfx1250 has no images, so its counters of copies take the places of theirs.
enum WaitCounter : std::uint8_t {
  kLoads,
  kShared,
  kExports,
  kStores,
  kScalar,
  kSamples,
  kRays,
  kAddresses,
  kAsync = kSamples,
  kTensors = kRays
};

/// Before gfx12, the loads of one of these write their results in order.
enum Queue : std::uint8_t { kNoQueue, kMemoryQueue, kSampleQueue, kRayQueue };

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

  /// What an atomic that returns the old value does with its first operand.
  enum class Returns : std::uint8_t { kNothing, kDef, kBoth, kHalf };
  enum class Indexing : std::uint8_t { kUnchanged, kOn, kOff, kNumber };

  /// What operands and modifiers have a say in. The masks have a bit for each operand.
  struct Details {
    hazards::Traits traits = 0;
    std::uint32_t results = 0;      // those that are written
    std::uint32_t low_halves = 0;   // those that are such as v1.l
    std::uint32_t high_halves = 0;  // and v1.h
    std::uint8_t passes = 0;        // of a product
    std::uint8_t scratch_base = 0;  // a bit for each half of src_flat_scratch_base that it reads

    auto operator<=>(const Details&) const = default;
  };

  /// What the instructions of a form have in common, if their details are the same.
  struct Kind : ir::Opcode, Details {
    Unit unit = Unit::kScalar;
    Returns returns = Returns::kNothing;
    Indexing indexing = Indexing::kUnchanged;
    ir::Effects effects;
    std::uint32_t updates = 0;     // the results that are read too
    std::uint8_t second_half = 0;  // the operand at which that of a dual instruction starts
    bool is_partial = false;
    bool is_sdwa = false;
    bool idles = false;
    std::string_view waits;
    std::string_view selects;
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
    std::optional<unsigned> sgprs_at_launch;  // how many hold a value where the kernel starts
  };
  void lift(std::span<const Placed> placed, const Edges& edges, ir::Function& function);

  static const Kind& kind_of(const ir::Instruction& instruction) {
    return static_cast<const Kind&>(*instruction.opcode);
  }
  const Processor& processor() const { return processor_; }
  const Printer& printer() const { return printer_; }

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
  Details details_of(const Kind& kind, const Instruction& decoded,
                     std::span<const Operand> operands, std::span<const ir::Access> accesses);
  /// The first word of its text that starts so, without that start.
  std::optional<std::string_view> find_modifier(const Instruction& decoded, std::string_view start);
  bool has_modifier(const Instruction& decoded, std::string_view modifier) {
    return find_modifier(decoded, modifier) == "";
  }
  bool returns_old_value(const Instruction& decoded);

  Printer printer_;
  const Processor& processor_;
  std::unordered_map<const Form*, Kind> kinds_;
  std::map<std::pair<const Kind*, Details>, Kind> variants_;
  std::vector<Memo> memos_;  // none while there has been too little code to pay for them
  std::size_t lifted_ = 0;
  TextBuffer text_;
};

}  // namespace unkern::gcn
