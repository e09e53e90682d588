// What the clrx style needs to know of an opcode.
//
// clrxdisasm prints every word field by field, even with odd registers and reserved bits, for which
// a table has no form. So a word is not matched against forms here. Each opcode's name and operand
// widths are taken from its forms, once, and a list in opcodes.cpp says where CLRX differs.
#pragma once

#include <array>
#include <deque>

#include "target/amdgpu/gcn/table.h"

namespace unkern::clrx {

enum class Encoding : std::uint8_t {
  kSop2,
  kSopk,
  kSop1,
  kSopc,
  kSopp,
  kSmrd,
  kSmem,
  kVop2,
  kVop1,
  kVopc,
  kVintrp,
  kVop3,
  kVop3p,
  kDs,
  kFlat,
  kMubuf,
  kMtbuf,
  kMimg,
  kExp,
  kNone,
};

struct Opcode {
  /// What else there is to its syntax.
  enum class Trait : std::uint8_t {
    kNone,
    kBranch,
    kGetRegister,
    kSetRegister,
    kWait,
    kMessage,
    kOptionalNumber,
    kNumber,         // in place of a register: s_set_gpr_idx_on, s_atc_probe
    kLiteralSecond,  // v_madmk_f32
    kLiteralLast,    // v_madak_f32
    kAttribute,      // v_interp_p1_f32
    kParameter,      // v_interp_mov_f32
    kTwoOffsets,
    kGather,
    kSampler,
  };
  enum class Float : std::uint8_t { kNone, kHalf, kSingle };

  static constexpr std::size_t kNameRoom = 48;

  std::array<char, kNameRoom> name;  // with blanks behind it
  std::uint8_t name_size = 0;
  Encoding encoding = Encoding::kNone;        // that it is printed as
  Encoding short_encoding = Encoding::kNone;  // for VOP3, the one of 32 bits that it also has
  Trait trait = Trait::kNone;
  Float literal = Float::kNone;

  // In registers; 0 for what it does not have.
  std::uint8_t result = 0;
  std::array<std::uint8_t, 3> sources{};
  std::uint8_t carry = 0;  // the second result, a mask of lanes
  bool has_scalar_result = false;
  bool has_scalar_second = false;
  bool has_idle_carry = false;  // its VOP3 word is read as if it had one, which is not shown

  // The addresses of an image instruction.
  std::uint8_t other_addresses = 0;
  bool has_gradients = false;

  std::string_view mnemonic() const { return {name.data(), name_size}; }
  bool has_fixed_literal() const {
    return trait == Trait::kLiteralSecond || trait == Trait::kLiteralLast;
  }
  /// The name of an unknown one is in capitals: `SOP2_ill_45`.
  bool is_known() const { return name[0] >= 'a'; }
};

/// The opcodes of one processor, each worked out when it is first met. One for each thread.
class Opcodes {
 public:
  /// Throws Error for a processor that CLRX has no words for.
  explicit Opcodes(const gcn::Table& table);

  /// It makes a difference only for gfx10.
  void set_wave32(bool is_on);

  /// What the top bits of an instruction say.
  struct Head {
    Encoding encoding = Encoding::kNone;
    std::uint8_t dwords = 0;   // with a literal that it always has
    bool is_variable = false;  // more than its first two bytes may announce further dwords
    std::uint16_t first = 0;   // in `known_`
    gcn::Run low;              // of the opcode
    gcn::Run high;
  };

  /// 6 to 10.
  unsigned generation() const { return generation_; }
  /// Of a mask of lanes, in registers.
  unsigned mask_width() const { return wave_ == gcn::Wave::k32 ? 1 : 2; }

  const Head& head(std::uint32_t dword) {
    const Head& head = heads_[dword >> gcn::Node::kShift];
    return head.dwords != 0 ? head : add_head(dword);
  }

  /// `bits` are the first two dwords, whose head has an encoding.
  const Opcode& opcode(const Head& head, std::uint64_t bits) {
    const unsigned number = in(head.low, bits) | in(head.high, bits) << head.low.count;
    const Opcode*& known = known_[head.first + number];
    if (known == nullptr) [[unlikely]]
      known = &opcodes_.emplace_back(describe(head.encoding, number));
    return *known;
  }

 private:
  static unsigned in(gcn::Run run, std::uint64_t bits) {
    return bits >> run.start & ((1U << run.count) - 1);
  }

  const Head& add_head(std::uint32_t dword);
  const gcn::Format* format_of(Encoding encoding) const;
  Opcode describe(Encoding encoding, unsigned number) const;
  std::optional<Opcode> from_table(Encoding encoding, unsigned number) const;
  std::optional<Opcode> from_short_encoding(unsigned number) const;
  std::optional<Opcode> find(Encoding encoding, unsigned number) const;

  const gcn::Table& table_;
  unsigned version_;
  unsigned generation_;
  gcn::Wave wave_ = gcn::Wave::k64;
  std::span<const gcn::Format> formats_;
  std::array<Head, 1U << (32 - gcn::Node::kShift)> heads_;
  std::vector<const Opcode*> known_;
  std::deque<Opcode> opcodes_;
};

}  // namespace unkern::clrx
