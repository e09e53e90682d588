// Each stretch of 32 KiB has one place for an island. A branch hops to the furthest that it
// reaches, and shares that hop with all others to its label. Hops push code apart, so routes are
// planned with a margin, which doubles in the rare case that it was too small.

#include "target/amdgpu/listing/islands.h"

#include "target/amdgpu/gcn/properties.h"

namespace unkern::amdgpu {
namespace {

constexpr std::uint64_t kStretch = Islands::kReach / 4;
constexpr std::uint64_t kFirstMargin = 2 << 10;
constexpr std::uint64_t kLastMargin = Islands::kReach / 2;
constexpr std::size_t kHopSize = 4;
// Of the instructions that add to the program counter: a compiler's, and Tensile's with its test.
constexpr unsigned kShortSum = 3;
constexpr unsigned kLongestSum = 16;

// How many of the instructions behind this one must stay right behind it.
unsigned followers_of(const gcn::Instruction& instruction, std::string_view mnemonic) {
  constexpr unsigned kLongestSkip = 6;
  if (mnemonic == "s_clause") return (instruction.word.parts[0] & 63) + 1;
  return mnemonic == "s_delay_alu" ? kLongestSkip : 0;
}

// An s_setpc_b64 may be a call, which comes back to the label behind it, and so behind the island.
bool falls_through(std::string_view mnemonic) {
  constexpr std::string_view kJumps[] = {"s_branch", "s_endpgm", "s_setpc_b64", "s_set_pc_i64"};
  return std::ranges::count(kJumps, mnemonic) == 0;
}

bool put_branch(Buffer& code, std::uint64_t offset, std::uint64_t target) {
  return Field{Field::Kind::kBranch, offset, offset}.write(code, target);
}

}  // namespace

// The last place of a stretch that costs no jump is best, and else its last. Some waits must follow
// their instruction at once, and the second entry must stay where it is.
void Islands::find_places(const gcn::Decoder& decoder, const ir::Function& listed) {
  const std::vector<ir::Instruction>& lines = listed.instructions;
  ir::Index free_from = 0;
  ir::Index sum_end = 0;
  bool needs_jump = true;
  for (ir::Index i = 0; i < lines.size(); ++i) {
    const gcn::Instruction instruction = decoder.decode(lines[i].encoding.bytes());
    const std::string_view mnemonic =
        instruction.form != nullptr ? decoder.mnemonic(instruction) : "";
    const std::uint64_t place = i == 0 ? 0 : lines[i - 1].offset + lines[i - 1].encoding.size;
    const bool is_apart = place == lines[i].offset && !mnemonic.starts_with("s_wait");
    if (i >= std::max(free_from, sum_end) && place > kEntryAlignment && (is_apart || !needs_jump)) {
      if (islands_.empty() || islands_.back().place / kStretch != place / kStretch) {
        islands_.push_back({i - 1, place, needs_jump});
      } else if (islands_.back().needs_jump || !needs_jump) {
        islands_.back() = {i - 1, place, needs_jump};
      }
    }
    free_from = std::max(free_from, i + 1 + followers_of(instruction, mnemonic));
    if (instruction.role == gcn::Role::kGetPc) sum_end = i + 1 + kLongestSum;
    // A jump to the sum may follow it.
    if (instruction.role == gcn::Role::kAddHigh && i + 1 + kLongestSum <= sum_end + kShortSum)
      sum_end = i + 2;
    needs_jump = falls_through(mnemonic);
  }
}

bool Islands::plan(const gcn::Decoder& decoder, const ir::Function& listed,
                   std::span<const Branch> branches) {
  if (margin_ == 0) {
    unrelaxed_.assign(branches.begin(), branches.end());
    find_places(decoder, listed);
  }
  margin_ = std::max(2 * margin_, kFirstMargin);
  next_ = 0;
  hops_.clear();
  first_hops_.assign(branches.size(), kLabel);
  for (Island& island : islands_) island.hops = 0;
  std::map<std::pair<std::size_t, std::uint64_t>, std::size_t> known;
  for (std::size_t i = 0; i < branches.size(); ++i) {
    if (margin_ > kLastMargin || !route(i, known)) return false;
  }
  return true;
}

// `known` has the hops so far, by their island and their label.
bool Islands::route(std::size_t branch,
                    std::map<std::pair<std::size_t, std::uint64_t>, std::size_t>& known) {
  const std::uint64_t reach = kReach - margin_;
  auto [from, target] = unrelaxed_[branch];
  for (std::size_t last = kLabel; std::max(from, target) - std::min(from, target) > reach;) {
    const bool is_forward = target > from;
    const auto bound = std::ranges::upper_bound(islands_, is_forward ? from + reach : from - reach,
                                                {}, &Island::place);
    if (bound == (is_forward ? islands_.begin() : islands_.end())) return false;
    Island& island = is_forward ? bound[-1] : *bound;
    if (is_forward ? island.place <= from : island.place >= from) return false;
    const std::size_t index = &island - islands_.data();
    const auto [hop, is_new] = known.try_emplace({index, target}, hops_.size());
    (last == kLabel ? first_hops_[branch] : hops_[last].next) = hop->second;
    if (!is_new) break;
    if (island.hops * kHopSize >= kLastMargin) return false;
    last = hops_.size();
    hops_.push_back({index, island.hops++, branch});
    from = island.place;
  }
  return true;
}

void Islands::put_next(Buffer& code, std::uint32_t branch) {
  Island& island = islands_[next_++];
  if (island.hops != 0 && island.needs_jump)
    append(code, bytes_of(static_cast<std::uint32_t>(branch + island.hops)));
  island.offset = code.size();
  for (std::size_t i = 0; i < island.hops; ++i) append(code, bytes_of(branch));
}

std::uint64_t Islands::offset_of(const Hop& hop) const {
  return islands_[hop.island].offset + hop.rank * kHopSize;
}

bool Islands::link(Buffer& code, std::span<const Branch> branches) const {
  const auto lead = [&](std::uint64_t offset, std::size_t hop, std::size_t branch) {
    return put_branch(code, offset,
                      hop != kLabel ? offset_of(hops_[hop]) : branches[branch].target);
  };
  for (std::size_t i = 0; i < branches.size(); ++i) {
    if (!lead(branches[i].offset, hops_.empty() ? kLabel : first_hops_[i], i)) return false;
  }
  return std::ranges::all_of(
      hops_, [&](const Hop& hop) { return lead(offset_of(hop), hop.next, hop.branch); });
}

bool Islands::separate(std::uint64_t one, std::uint64_t other) const {
  const auto [low, high] = std::minmax(one, other);
  auto island = std::ranges::upper_bound(islands_, high, {}, &Island::offset);
  while (island != islands_.begin() && (--island)->offset + island->hops * kHopSize > low) {
    if (island->hops != 0) return true;
  }
  return false;
}

}  // namespace unkern::amdgpu
