// gfx1200's waits for SGPRs, as LLVM's AMDGPUWaitSGPRHazards asks for them. Once the vector unit
// has read a pair of SGPRs, a write of either must be waited for before the register is read again.

#include <bitset>

#include "target/amdgpu/gcn/hazard_scan.h"

namespace unkern::gcn::hazards {
namespace {

constexpr Traits kSgprFields[] = {kSaSdst, kVaSdst, kVaVcc};

struct SgprWrites {
  using Sgprs = std::bitset<128>;

  std::bitset<64> read_pairs;
  /// Those on their way, for each of kSgprFields; and the last instruction that wrote one.
  std::array<Sgprs, 3> written;
  std::array<Index, 3> writers{};

  void wait(Traits fields) {
    for (std::size_t i = 0; i < written.size(); ++i) {
      if ((fields & kSgprFields[i]) != 0) written[i].reset();
    }
  }

  /// Returns whether it has changed.
  bool absorb(const SgprWrites& other) {
    const SgprWrites old = *this;
    read_pairs |= other.read_pairs;
    for (std::size_t i = 0; i < written.size(); ++i) {
      if (written[i].none()) writers[i] = other.writers[i];
      written[i] |= other.written[i];
    }
    return read_pairs != old.read_pairs || written != old.written;
  }
};

class SgprFlow {
 public:
  explicit SgprFlow(Scan& scan)
      : scan_(scan), blocks_(scan.function.blocks), starts_(blocks_.size()) {}

  void run() {
    if (scan_.is_callee()) starts_[0].read_pairs.set();
    std::vector<bool> is_due;
    for (const ir::Block& block : blocks_) is_due.push_back(block.is_reached);
    for (bool goes_back = true; std::exchange(goes_back, false);) {
      for (BlockIndex index = 0; index < blocks_.size(); ++index) {
        if (!is_due[index]) continue;
        is_due[index] = false;
        visit(index);
        for (const BlockIndex next : blocks_[index].successors) {
          if (!pass_on(next, index)) continue;
          is_due[next] = true;
          goes_back |= next <= index;
        }
      }
    }
    for (const auto& [index, need] : needs_) demand(index, need);
  }

 private:
  enum Field : std::uint8_t { kByScalar, kByVector, kVccByVector };
  struct Need {
    Traits fields;
    Index writer;
  };

  // What a wait has ended since an earlier round does not linger in a block with one way in.
  bool pass_on(BlockIndex next, BlockIndex from) {
    if (next <= from || blocks_[next].predecessors.size() > 1) return starts_[next].absorb(state_);
    const SgprWrites old = std::exchange(starts_[next], state_);
    return old.read_pairs != state_.read_pairs || old.written != state_.written;
  }

  void demand(Index index, const Need& need) {
    scan_.demand({index, need.writer, kMissingWorkaround}, [&] {
      return Remedy{
          concat("the SGPR that ", scan_.name_of(need.writer), " writes may not have landed"),
          {scan_.alu_wait(need.fields)}};
    });
  }

  void visit(BlockIndex index) {
    const ir::Block& block = blocks_[index];
    state_ = starts_[index];
    needs_.erase(needs_.lower_bound(block.first), needs_.lower_bound(block.end));
    unsigned ds_nops = 0;
    for (Index i = block.first; i < block.end; ++i) {
      ds_nops = scan_.has(i, kLds) && scan_.kind(i).mnemonic == "ds_nop" ? ds_nops + 1 : 0;
      if (ds_nops >= (scan_.is_wave64() ? 8 : 4)) state_.read_pairs.reset();
      if (scan_.has(i, kSmem | kBuffer | kImage | kRaw)) {
        state_.wait(kAluWaits);
      } else if (scan_.has(i, kSalu | kValu)) {
        state_.wait(scan_.traits(i));
        take(i);
      }
    }
  }

  // The halves of vcc go together.
  static SgprWrites::Sgprs set_of(const Access& access) {
    if (is_vcc(access)) return SgprWrites::Sgprs(3) << (ids::kVcc - ids::kSgprs);
    return SgprWrites::Sgprs((1ULL << access.count) - 1) << (access.first - ids::kSgprs);
  }

  void take(Index index) {
    const ir::Flow flow = scan_.function.instructions[index].flow;
    const bool is_scalar = scan_.has(index, kSalu);
    // The other function cannot see these writes.
    const bool leaves = flow == ir::Flow::kCall || flow == ir::Flow::kReturn;
    Need need{};
    if (leaves) add_needs(~SgprWrites::Sgprs(), need);
    for (const Access& access : scan_.accesses(index)) {
      if (leaves || access.writes || !is_plain_scalar(access)) continue;
      auto is_read = state_.read_pairs[(access.first - ids::kSgprs) / 2];
      if (!is_read) {
        is_read = !is_scalar;
        continue;
      }
      // The scalar unit waits by itself for what the vector unit writes.
      if (is_scalar && !is_vcc(access)) state_.wait(kVaSdst);
      if (is_scalar && is_vcc(access) && state_.written[kVccByVector].any()) forget_vcc();
      add_needs(set_of(access), need);
    }
    if (need.fields != 0) needs_[index] = need;
    if (!scan_.is_mending() || scan_.mends(index)) state_.wait(need.fields);
    if (flow == ir::Flow::kCall) state_.read_pairs.set();

    for (const Access& access : scan_.accesses(index)) {
      if (!access.writes || !is_plain_scalar(access) ||
          !state_.read_pairs[(access.first - ids::kSgprs) / 2])
        continue;
      if (is_vcc(access)) forget_vcc();
      const Field field = is_scalar ? kByScalar : is_vcc(access) ? kVccByVector : kByVector;
      state_.written[field] |= set_of(access);
      state_.writers[field] = index;
    }
  }

  void add_needs(const SgprWrites::Sgprs& read, Need& need) const {
    for (std::size_t i = 0; i < state_.written.size(); ++i) {
      if ((state_.written[i] & read).any())
        need = {need.fields | kSgprFields[i], state_.writers[i]};
    }
  }

  void forget_vcc() {
    for (SgprWrites::Sgprs& written : state_.written) written &= ~set_of({ids::kVcc});
  }

  Scan& scan_;
  const std::vector<ir::Block>& blocks_;
  std::vector<SgprWrites> starts_;
  std::map<Index, Need> needs_;
  SgprWrites state_;
};

}  // namespace

void check_sgpr_waits(Scan& scan) {
  if (scan.is(kGfx1200) && scan.size() != 0) SgprFlow(scan).run();
}

}  // namespace unkern::gcn::hazards
