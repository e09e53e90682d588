// One instruction, taken apart into the words that it reads and writes, and the rest.
#pragma once

#include "ir/semantics.h"
#include "target/amdgpu/gcn/lifter.h"

namespace unkern::gcn {

inline constexpr ir::Register kMode = ids::kHardware + 1;

/// An instruction's inputs and results, and all else that its operands say.
struct Taken {
  struct Piece {
    std::string text;
    unsigned first;  // among the inputs
    unsigned count;
    bool is_result;
  };

  std::vector<Piece> operands;
  std::vector<ir::Access> written;
  std::optional<unsigned> exec;  // its place among the inputs
  bool names_untracked = false;
};

/// Takes one instruction apart.
class PartReader {
 public:
  PartReader(const Decoder& decoder, const ir::Function& function, ir::Index index);
  void read(std::span<const ir::Input> address, std::vector<ir::Input>& inputs,
            std::vector<ir::Register>& results);
  bool picks_lane() const { return computes == "read-lane" || computes == "write-lane"; }

  /// Its bits without what `taken` has.
  Word other_bits() const;

  const Instruction decoded;
  const ir::Instruction& instruction;
  const Lifter::Kind& kind;
  const std::string_view stem;
  const std::string_view computes;
  Taken taken;

 private:
  std::string read_other(const Operand& operand, bool has_address, std::vector<ir::Input>& inputs);

  const Decoder& decoder_;
  std::span<const ir::Access> accesses_;
};

}  // namespace unkern::gcn
