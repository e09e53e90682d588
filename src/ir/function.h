// A kernel or a device function, for either vendor and every generation. Like its instructions, it
// is filled in by stages:
//
//   text ─cut_lines→ instructions and marks ─Target::assemble→ code ─Target::lift→ effects, blocks
//                                                      a binary's code ┘
//
// Views and pointers lead into the listing's Source, or into the Module.

#pragma once

#include <unkern/table.h>

#include <map>
#include <memory>
#include <optional>
#include <variant>

#include "ir/instruction.h"
#include "support/digest.h"
#include "support/source.h"

namespace unkern::ir {

class Target;

/// In all the functions of a listing, since a short line can ask for any number of zeros.
inline constexpr std::size_t kMostDataInCode = 256 << 20;

/// A label or a directive, between two instructions.
struct Mark {
  Index before;
  std::string_view text;  // a label's name; or a directive's line, or all the lines of its block
  bool is_label = false;
  bool is_bound = false;  // it belongs to the instruction behind it, and not to the place
};

/// By name, or else by index.
using SymbolName = Stated<std::variant<std::string, std::uint32_t>>;

struct Relocation {
  std::uint64_t offset;
  std::uint32_t type;
  ir::SymbolName symbol;
  std::optional<std::int64_t> addend;
};

/// What a `.variable` line declares. It belongs to the module, whichever function has the line.
struct Variable {
  enum class Space : std::uint8_t { kGlobal, kConstant };

  const char* at;
  std::string name;
  Space space;
  std::uint64_t size;
  std::uint32_t alignment;
  Buffer data;  // its first bytes, up to the last that is not zero
};

/// The image and the code that a listing was printed from.
struct Origin {
  std::size_t image;
  std::uint64_t digest;
};

using BlockIndex = std::uint32_t;

struct Block {
  Index first;
  Index end;
  /// Rising. A call's is the block that it returns to.
  std::vector<BlockIndex> successors;
  std::vector<BlockIndex> predecessors;
  std::uint32_t subroutine = 0;
  std::uint32_t callee = kNowhere;
  std::uint32_t loop = kNowhere;  // the innermost
  bool is_reached = false;
  /// Control may go on where nothing is known: past the end, or by a jump with no table.
  bool leaves = false;
};

/// NVIDIA puts the functions that a kernel calls into its code. The first is the kernel's own part.
struct Subroutine {
  Index start;
  std::string_view name;
  BlockIndex entry = 0;
  std::vector<BlockIndex> calls;        // of it
  std::vector<BlockIndex> returns;      // from it
  std::vector<BlockIndex> inner_calls;  // of a place within the kernel that is no subroutine
  bool has_other_callers = false;
};

struct Loop {
  BlockIndex header;
  std::uint32_t parent = kNowhere;  // which comes later
  unsigned depth = 1;
};

/// What only one vendor's directives say.
struct TargetInfo {
  virtual ~TargetInfo() = default;
};

/// What the lines before a function's own say of it.
struct Heading {
  const char* at = nullptr;
  std::string_view lines;           // those after the `.kernel` line
  std::optional<std::string> name;  // none for lines that come before any `.kernel`
  std::string arch;
  std::optional<Table> table;
  std::uint64_t base = 0;        // the address of bare code
  unsigned wave_size = 0;        // 0 if its own lines are to say
  unsigned listing_version = 0;  // 0 if the listing names none
  bool may_be_cut = false;       // it is the last of a listing that no `.end` closes
  bool legacy_spellings = false;
  /// For a function of a whole source file, what the rest of that says of it.
  std::shared_ptr<const TargetInfo> surroundings;

  // What comes of its virtual registers.
  bool awaits_allocation = false;  // until the kernel that it replaces is known
  std::uint32_t more_frame = 0;    // than it states, for spills and callees
  std::shared_ptr<Rewrites> rewrites;
};

/// What assembling a function yields. Labels are offsets by now, and symbols are still names.
struct Assembled {
  /// Whether control may run off the end, which compilers allow where they know that it never does.
  enum class OpenEnds : std::uint8_t { kRefused, kAllowedBesideAnExit, kAllowed };

  Bytes code;  // it lies in `info`, or in the Module
  unsigned word_size = 0;
  std::uint64_t data_size = 0;
  std::optional<Origin> origin;
  std::map<std::string_view, std::uint64_t> symbols;  // the labels that do not start with a dot
  std::map<std::uint64_t, std::uint64_t> anchors;     // the offset of each `.Dn`, by n
  std::vector<Relocation> relocations;
  /// The offsets of the instructions whose operands name something outside, and are still zero.
  std::vector<Stated<std::uint64_t>> unresolved;
  std::vector<Variable> variables;
  std::vector<Fault> notes;
  bool is_new = false;  // `.new` says that it is added to an image, and replaces nothing
  bool is_entry = true;
  bool has_trailer = false;  // some of the directives that `dis` prints behind the code
  OpenEnds open_ends = OpenEnds::kRefused;
  std::shared_ptr<TargetInfo> info;

  /// Such code is somebody else's, even if it goes into a new image or takes an earlier edit back.
  bool is_as_printed() const { return origin && origin->digest == digest_of(code); }
};

/// What lifting a function yields, besides the effects of its instructions.
struct Lifted {
  const Machine* machine = nullptr;
  std::vector<Access> accesses;
  std::map<Index, std::vector<Index>> jump_targets;  // of the table jumps that have known ones
  std::vector<Block> blocks;                         // in the order of the code
  std::vector<Subroutine> subroutines;
  std::vector<Loop> loops;
  BlockIndex second_entry = kNowhere;        // where a launch may start too
  RegisterSet everything;                    // that it may use
  RegisterSet reserved;                      // always live
  RegisterSet preserved;                     // live wherever a subroutine returns
  RegisterSet per_lane;                      // written only in the active lanes
  RegisterSet per_warp;                      // shared by threads that may take different paths
  RegisterSet set_at_launch;                 // those that the hardware may fill for a kernel
  RegisterSet unset_at_launch;               // those that it does not, besides the general ones
  std::optional<unsigned> launch_registers;  // how many a warp starts with, if it can change that
};

struct Function : Heading, Assembled, Lifted {
  std::shared_ptr<Target> target;
  std::vector<Instruction> instructions;
  std::vector<Mark> marks;  // in order

  std::span<const Access> accesses_of(const Effects& effects) const {
    return std::span(accesses).subspan(effects.first_access, effects.access_count);
  }
  /// To the instruction that is being lifted.
  void add(Effects& effects, const Access& access) {
    accesses.push_back(access);
    ++effects.access_count;
  }
  /// kNowhere unless one starts just there.
  Index index_at(std::uint64_t offset) const {
    const auto found = std::ranges::lower_bound(instructions, offset, {}, &Instruction::offset);
    return found != instructions.end() && found->offset == offset ? found - instructions.begin()
                                                                  : kNowhere;
  }
  BlockIndex block_of(Index index) const {
    return std::ranges::upper_bound(blocks, index, {}, &Block::first) - blocks.begin() - 1;
  }
  const Instruction& last_of(const Block& block) const { return instructions[block.end - 1]; }

  /// Whether control may go from the block to code that is not in sight, such as a caller.
  bool leaves_for_the_unknown(const Block& block) const {
    return block.leaves || (last_of(block).flow == Flow::kReturn &&
                            subroutines[block.subroutine].has_other_callers);
  }

  /// Visits the marks and the instructions, in the order in which they are written.
  template <typename OnMark, typename OnInstruction>
  void for_each_line(const OnMark& on_mark, const OnInstruction& on_instruction) const {
    Index next = 0;
    for (const Mark& mark : marks) {
      while (next < mark.before) on_instruction(next++);
      on_mark(mark);
    }
    while (next < instructions.size()) on_instruction(next++);
  }

  /// For a target that is about to assemble it. Returns its new `info`.
  template <typename Info>
  Info& begin_assembling() {
    Assembled::operator=({});
    return static_cast<Info&>(*(info = std::make_shared<Info>()));
  }

  /// For a target that is about to lift it.
  void begin_lifting(const Machine& own) { Lifted::operator=({.machine = &own}); }

  /// Lets go of the instructions, which take six times the room of the code.
  void keep_only_code() {
    Lifted::operator=({});
    instructions = std::vector<Instruction>();
    marks = std::vector<Mark>();
  }
};

}  // namespace unkern::ir
