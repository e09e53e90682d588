// AMD's instructions as steps of an analysis::Program. Tables say which registers an instruction
// names; its properties say what it does with them.
#pragma once

#include <unordered_map>

#include "analysis/program.h"
#include "target/amdgpu/gcn/printer.h"

namespace unkern::gcn {

/// Scalar registers go by their operand codes.
namespace ids {
inline constexpr analysis::Register kVgprs = 0, kAgprs = 256, kSgprs = 512, kVcc = kSgprs + 106,
                                    kTtmps = kSgprs + 108, kM0 = kSgprs + 124, kExec = kSgprs + 126,
                                    kScc = kSgprs + 128, kHardware = kScc + 1;
}

/// Before gfx12, kLoads is vmcnt, kStores vscnt, and kShared lgkmcnt, which counts scalar loads
/// too.
enum Counter : std::uint8_t { kLoads, kShared, kExports, kStores, kScalar, kSamples, kRays };

/// It learns as it goes, so keep one for each thread.
class Effects {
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
  struct Kind {
    std::string_view mnemonic;
    Unit unit = Unit::kScalar;
    Hazard hazard = Hazard::kNone;
    Returns returns = Returns::kNothing;
    Indexing indexing = Indexing::kUnchanged;
    analysis::Step step;
    std::uint32_t results = 0;  // a bit for each operand that is written
    std::uint32_t updates = 0;  // and for those of them that are read too
    unsigned rows = 0;          // of a product
    bool is_partial = false;
    bool is_dpp = false;
    bool is_matrix = false;
    bool is_transcendental = false;
    bool idles = false;
    std::string_view waits;
    std::vector<analysis::Access> implicit;
  };

  /// The table must outlive it.
  Effects(const Table& table, Wave wave) : printer_(table, wave), processor_(table.processor()) {}

  struct Placed {
    std::uint64_t offset;
    Instruction instruction;
  };
  /// `far_targets` says where each s_getpc_b64 sequence within the function leads, by its offset.
  analysis::Program read(std::span<const Placed> instructions, std::uint64_t size,
                         const std::map<std::uint64_t, std::uint64_t>& far_targets);

  const Kind& kind_of(const analysis::Step& step) const { return kinds_[step.operation]; }
  const Processor& processor() const { return processor_; }
  const Printer& printer() const { return printer_; }
  /// The instruction that waits until at most so many are outstanding.
  std::string wait_text(unsigned counter, unsigned limit) const;

 private:
  const Kind& kind_of(const Instruction& instruction);
  void add(const Kind& kind, const Instruction& instruction, analysis::Program& program);
  void take_waits(const Kind& kind, const Instruction& instruction, analysis::Step& step) const;
  bool has_modifier(const Instruction& instruction, std::string_view modifier);
  bool returns_old_value(const Instruction& instruction);

  Printer printer_;
  const Processor& processor_;
  std::vector<Kind> kinds_ = {Kind{.step = {.is_unknown = true}}};
  std::unordered_map<const Form*, std::uint16_t> numbers_;
  TextBuffer text_;
};

}  // namespace unkern::gcn
