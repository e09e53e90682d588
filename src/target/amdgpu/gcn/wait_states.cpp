// Pairs of instructions that must lie some way apart, as LLVM's GCNHazardRecognizer has them.
//
// Before gfx10 the hardware leaves some dependences to the program, which must fill a number of
// wait states. Later processors have errata instead: there only some instructions count, or the
// pair stays a hazard until a certain instruction comes between. Each is a row of kRules.

#include <optional>

#include "target/amdgpu/gcn/hazard_scan.h"

namespace unkern::gcn::hazards {
namespace {

/// Which accesses of an instruction a rule is about. None means the instruction as a whole.
using Operands = unsigned;
constexpr Operands kReads = 1 << 0, kWrites = 1 << 1, kTouches = kReads | kWrites;
constexpr Operands kVgpr = 1 << 2, kAgpr = 1 << 3, kSgpr = 1 << 4, kVcc = 1 << 5, kM0 = 1 << 6,
                   kExec = 1 << 7, kHardware = 1 << 8;
constexpr Operands kVector = kVgpr | kAgpr, kScalars = kSgpr | kVcc | kM0 | kExec,
                   kAny = kVector | kScalars;
constexpr Operands kNamed = 1 << 9;     // in the text
constexpr Operands kSum = 1 << 10;      // that a product adds to
constexpr Operands kFactors = 1 << 11;  // all that it reads but that

struct Side {
  Traits any;
  Operands operands = 0;
  Traits all = 0;
  Traits none = 0;

  bool admits(Traits traits) const { return (traits & any) != 0 && (traits & (all | none)) == all; }
};

struct Pair {
  const Scan& scan;
  Index first;
  Index second;
  const Access* earlier;  // these are null for an instruction as a whole
  const Access* later;
  unsigned distance;
  unsigned watched;      // of the instructions between them, up to 2
  unsigned most_passes;  // of the first, and of the products between them

  unsigned passes() const { return scan.kind(first).passes; }
  bool first_is(Traits any) const { return scan.has(first, any); }
  bool second_is(Traits any) const { return scan.has(second, any); }
  bool is_same_range() const {
    return earlier->first == later->first && earlier->count == later->count;
  }
  bool is_same_opcode() const { return scan.kind(first).mnemonic == scan.kind(second).mnemonic; }
};

enum class Fix : std::uint8_t { kSNop, kVNop, kMoveVgpr, kMoveToNull, kWaitForStores, kWaitForAlu };

constexpr unsigned kForever = 255;

struct Rule {
  Families families;
  Side first;
  Side second;
  unsigned distance;  // that is needed, or the most that `needs` returns
  unsigned (*needs)(const Pair&) = nullptr;
  bool (*where)(const Pair&) = nullptr;  // a pair that fails this is passed over
  Traits counted = 0;                    // in place of wait states
  Side ended_by = {0};
  Traits watched = 0;
  Fix fix = Fix::kSNop;
  Traits awaited = 0;       // for Fix::kWaitForAlu, which ends it
  Families unproven = 0;    // where compiled code does not keep to it
  bool looks_past = false;  // the nearest pair, which otherwise hides the others
};

bool is_sum(const Scan& scan, Index index, const Access& access) {
  return access.slot == '0' || (access.slot == '3' && !scan.has(index, kSparse));
}

// Products from gfx90a on. The numbers go by the first one's passes and its pipe.

unsigned until_result(const Pair& pair) {
  const unsigned passes = pair.passes();
  if (pair.first_is(kDgemm)) return passes == 4 ? 6 : pair.scan.is(kGfx950) ? 19 : 11;
  if (pair.scan.is(kGfx90a)) return passes + 3;
  if (!pair.first_is(kXdl)) return passes + 2;
  return passes + (pair.scan.is(kGfx950) && passes != 2 ? 4 : 3);
}

unsigned until_read(const Pair& pair) {
  if (pair.first_is(kDgemm) && pair.second_is(kVmem | kLds | kExport))
    return pair.passes() == 4 ? 9 : 18;
  return until_result(pair);
}

unsigned until_overwritten(const Pair& pair) {
  return pair.first_is(kDgemm) ? std::min(until_result(pair), 11U) : until_result(pair);
}

unsigned until_added_to(const Pair& pair) {
  const unsigned passes = pair.passes();
  const bool is_gfx90a = pair.scan.is(kGfx90a);
  const bool are_dgemms = pair.first_is(kDgemm) && pair.second_is(kDgemm);
  if (pair.is_same_range()) {
    if (are_dgemms && passes == 4 && pair.is_same_opcode()) return 4;
    return !is_gfx90a && passes == 2 ? 2 : 0;
  }
  if (pair.first_is(kDgemm)) {
    if (is_gfx90a ? !are_dgemms : pair.second_is(kXdl)) return 0;
    return passes == 4 ? 4 : pair.scan.is(kGfx950) ? 17 : 9;
  }
  if (is_gfx90a) return passes + (pair.second_is(kDgemm) ? 1 : 0);
  if (!pair.first_is(kXdl)) return pair.second_is(kXdl) ? 0 : passes;
  return passes + (pair.scan.is(kGfx950) && (passes != 2 || pair.second_is(kXdl)) ? 2 : 1);
}

// On gfx1250, in vector instructions.
unsigned until_wmma_ends(const Pair& pair) {
  return pair.passes() * (pair.first_is(kSparse) ? 1 : 2) + (pair.second_is(kMatrix) ? 1 : 0);
}

// The later LLVM that Triton has leaves just one vector instruction behind a small product of
// 8-bit floats.
bool is_short_for_every_llvm(const Pair& pair) {
  const bool is_small = pair.passes() == 2 && !pair.first_is(kSparse) &&
                        pair.scan.kind(pair.first).mnemonic.find("16x16x64") != std::string::npos;
  return !is_small || pair.distance < (pair.second_is(kMatrix) ? 2U : 1U);
}

// A parameter load waits for all but so many vector instructions. They end in order, unless one
// is transcendental.
unsigned until_field_covers(const Pair& pair) {
  const unsigned field = pair.scan.word(pair.second) >> 16 & 15;
  return field != 0 && (pair.watched != 0 || pair.first_is(kTranscendental)) ? 15 : field;
}

bool is_watched(const Pair& pair) { return pair.watched != 0; }
bool is_other_range(const Pair& pair) { return !pair.is_same_range(); }

// LLVM does not count the result of a compare, a carry, or those of a dual instruction.
bool is_plain_result(const Pair& pair) {
  return pair.scan.kind(pair.second).second_half == 0 && pair.later->slot == '0' &&
         (is_vector(*pair.later) || pair.second_is(kLaneRead));
}

// LLVM takes the place in LDS that a copy fills for the result of a vector instruction.
bool is_place_in_lds(const Pair& pair) {
  return pair.later->slot == '0' &&
         pair.scan.kind(pair.second).properties->memory[0].space != "shared";
}

constexpr Traits kMemory = kVmem | kLds;
constexpr Traits kVectorUnits = kValu | kMemory | kExport;
constexpr Traits kAnything = ~Traits{0};

// clang-format off
constexpr Rule kRules[] = {
    // Scalar registers that the vector unit writes.
    {kGfx6, {kValu, kWrites}, {kSmem, kReads | kScalars}, 4},
    {kGfx6, {kSalu, kWrites}, {kSmem, kReads | kScalars, kBuffer}, 4},
    {kGfx8 | kGfx9, {kValu, kWrites}, {kVmem, kReads | kScalars}, 5},
    {.families = kGfx6 | kGfx7, .first = {kValu, kWrites}, .second = {kVmem, kReads | kScalars | kNamed},
     .distance = 5, .unproven = kGfx6 | kGfx7},
    {kGcn, {kValu, kWrites, kWritesExec}, {kDpp, kReads | kExec}, 5},
    {kGcn, {kValu, kWrites, kWritesSgpr}, {kDivFmas, kReads | kVcc}, 4},
    {kGcn, {kValu, kWrites, kWritesSgpr}, {kLaneRead | kLaneWrite, kReads | kScalars | kNamed}, 4, nullptr,
     [](const Pair& pair) { return pair.later->slot == '2'; }},
    {kGcn, {kValu, kWrites, kWritesSgpr}, {kValu, kReads | kVcc | kExec | kNamed}, 5, nullptr,
     [](const Pair& pair) { return pair.later->slot == 'z'; }},
    {kFromGfx942, {kValu, kWrites, kWritesSgpr}, {kValu, kReads | kScalars}, 2, nullptr,
     [](const Pair& pair) { return pair.later->slot != 'x' || is_vcc(*pair.later); }},
    {kFromGfx942, {kValu, kWrites, kWritesExec}, {kLaneRead | kLaneWrite, kReads | kExec}, 4},
    {kGfx950, {kValu, 0, kWritesExec}, {kPermlane}, 4},

    // Hardware registers and m0.
    {kGcn, {kHwreg, kWrites}, {kHwreg, kReads | kHardware}, 2},
    {kGfx6 | kGfx7, {kHwreg, kWrites}, {kHwreg, kWrites | kHardware}, 1},
    {kGfx8 | kGfx9, {kHwreg, kWrites}, {kHwreg, kWrites | kHardware}, 2},
    {kGfx8 | kGfx9, {kHwreg, kWrites | kHardware}, {kRfe}, 1, nullptr,
     [](const Pair& pair) { return pair.earlier->first == ids::kHardware + 3; }},  // TRAPSTS
    {.families = kGcn, .first = {kSalu, kWrites | kM0}, .second = {kMessage | kGds | kGws},
     .distance = 1, .unproven = kGfx6 | kGfx7},
    {kGfx9, {kSalu, kWrites | kM0}, {kEarlyM0 | kLdsCopy}, 1},

    // A call may have written anything. The wait behind a GWS instruction cannot be the last line.
    {kGfx8 | kGfx9, {kCall}, {kMessage | kGds | kGws}, 1},
    {kGfx9, {kCall}, {kEarlyM0 | kLdsCopy}, 1},
    {kGcn, {kCall}, {kDpp}, 2},
    {kGfx6, {kCall}, {kSmem, 0, kBuffer}, 4},
    {kGcn | kGfx10 | kGfx11, {kGws}, {kExit}, 2},

    // VGPRs.
    {kGcn, {kAnything, kWrites}, {kDpp, kReads | kVgpr}, 2},
    {kGcn & ~(kGfx6 | kFromGfx942), {kWideStore, kReads}, {kValu, kWrites | kVector}, 1, nullptr,
     [](const Pair& pair) { return pair.earlier->count > 2; }},
    {kFromGfx942, {kWideStore, kReads}, {kValu, kWrites | kVector}, 2, nullptr,
     [](const Pair& pair) { return pair.earlier->count > 2; }},
    {kFromGfx942, {kTranscendental, kWrites}, {kValu, kReads | kVector, 0, kTranscendental}, 1},
    {kFromGfx942, {kShiftsResult, kWrites}, {kValu, kTouches | kVector}, 1},
    {kFromGfx942, {kValu, kWrites}, {kLaneRead, kReads | kVector}, 1, nullptr,
     [](const Pair& pair) { return pair.later->slot == '1'; }},
    {kGfx950, {kValu, kWrites}, {kPermlane, kReads | kVgpr}, 2},

    // Products on gfx908. LLVM goes by the longest product since the first.
    {kGfx908, {kValu, kWrites, kWritesExec}, {kMatrix | kAgprWrite, kReads | kExec}, 4},
    {kGfx908, {kValu, kWrites}, {kMatrix | kAgprWrite, kReads | kVgpr}, 2},
    {kGfx908, {kMatrix, kWrites}, {kMatrix, kReads | kAgpr | kSum}, 2, nullptr, is_other_range},
    {kGfx908, {kMatrix, kWrites}, {kMatrix, kReads | kAgpr | kFactors}, 4},
    {kGfx908, {kMatrix, kWrites}, {kAgprRead, kReads | kAgpr}, 18,
     [](const Pair& pair) { return pair.most_passes + 2; }},
    {kGfx908, {kMatrix, kWrites}, {kAgprWrite, kWrites | kAgpr}, 15,
     [](const Pair& pair) { return pair.most_passes - 1; }},
    {kGfx908, {kMatrix, kReads | kSum}, {kAgprWrite, kWrites | kAgpr}, 13,
     [](const Pair& pair) { return std::max(pair.most_passes, 3U) - 3; }},
    {kGfx908, {kAgprWrite, kWrites}, {kMatrix, kReads | kAgpr | kSum}, 1},
    {kGfx908, {kAgprWrite, kWrites}, {kMatrix, kReads | kAgpr | kFactors}, 3},
    {kGfx908, {kAgprWrite, kWrites}, {kAgprRead | kAgprWrite, kTouches | kAgpr}, 3},
    {kGfx908, {kAgprRead, kWrites}, {kMemory, kReads | kVgpr}, 2},
    {.families = kGfx908, .first = {kValu, kWrites, 0, kMatrix | kAgprRead}, .second = {kMemory, kReads | kVgpr},
     .distance = 2, .where = is_watched, .watched = kAgprRead | kAgprWrite},

    // Products and dot products from gfx90a on.
    {kFromGfx90a, {kValu, kWrites, kWritesExec}, {kMatrix, kReads | kExec}, 4},
    {kFromGfx90a, {kValu, kWrites, 0, kMatrix | kDot}, {kMatrix, kReads | kAny | kNamed}, 2},
    {kFromGfx90a, {kMatrix, kWrites}, {kMatrix, kReads | kVector | kSum}, 19, until_added_to},
    {kFromGfx90a, {kMatrix, kWrites}, {kMatrix, kReads | kVector | kFactors}, 20, until_result},
    {kFromGfx90a, {kMatrix, kWrites}, {kVectorUnits, kReads | kVector, 0, kMatrix}, 20, until_read},
    {kFromGfx90a, {kMatrix, kWrites}, {kVectorUnits, kWrites | kVector, 0, kMatrix}, 20, until_overwritten},
    {kGfx90a, {kMatrix, kReads | kSum, 0, kDgemm}, {kVectorUnits, kWrites | kVector, 0, kMatrix}, 15,
     [](const Pair& pair) { return pair.passes() - 1; }},
    {kFromGfx942, {kXdl, kReads | kSum}, {kVectorUnits, kWrites | kVector, 0, kMatrix}, 15,
     [](const Pair& pair) { return pair.passes() - 1; }},
    {kFromGfx90a, {kDgemm}, {kFmaF64}, 2},
    {.families = kGfx90a, .first = {kValu, kWrites}, .second = {kMemory, kReads | kVector},
     .distance = 2, .where = is_watched, .watched = kDgemm},
    {kFromGfx90a, {kDot, kWrites}, {kVectorUnits, kTouches | kVector, 0, kMatrix}, 3,
     [](const Pair& pair) {
       const bool goes_on = pair.later->writes || is_sum(pair.scan, pair.second, *pair.later);
       return pair.is_same_opcode() && goes_on ? 0U : 3U;
     }},

    // gfx10.
    {kGfx1010, {kImage}, {kVmem, 0, kBuffer}, 1, nullptr,
     [](const Pair& pair) {
       return pair.scan.function.instructions[pair.first].encoding.size >= 16 && (pair.scan.word(pair.second) & 6) != 0;
     }},
    {.families = kGfx10, .first = {kFloatAtomic}, .second = {kDenormMode}, .distance = 3,
     .ended_by = {kValu | kWaitcnt}},
    {.families = kGfx1010, .first = {kMemory, kReads}, .second = {kSalu | kSmem, kWrites | kScalars | kNamed},
     .distance = kForever, .ended_by = {kValu | kWaitsForAll}, .fix = Fix::kWaitForAlu, .awaited = kVmVsrc},
    {.families = kGfx1010 | kGfx11 | kGfx12, .first = {kValu, 0, kWritesExec, kLaneRead}, .second = {kPermlane},
     .distance = kForever, .ended_by = {kValu, 0, 0, kVNop}, .fix = Fix::kMoveVgpr},
    {.families = kGfx1010, .first = {kSmem, kReads}, .second = {kValu, kWrites | kScalars, kWritesSgpr},
     .distance = kForever, .ended_by = {kScalarOperation | kWaitsForLgkm}, .fix = Fix::kMoveToNull},
    {.families = kGfx1010, .first = {kAnything, kReads, 0, kValu}, .second = {kValu, kWrites | kExec, kWritesExec},
     .distance = kForever, .ended_by = {kValu, 0, kWritesSgpr, kLaneRead}, .fix = Fix::kWaitForAlu,
     .awaited = kSaSdst},
    {.families = kGfx1010, .first = {kLds | kLdsCopy}, .second = {kVmem, 0, 0, kLdsCopy}, .distance = kForever,
     .where = is_watched, .ended_by = {kMemory | kWaitsForStores}, .watched = kBranch, .fix = Fix::kWaitForStores},
    {.families = kGfx1010, .first = {kVmem, 0, 0, kLdsCopy}, .second = {kLds | kLdsCopy}, .distance = kForever,
     .where = is_watched, .ended_by = {kMemory | kWaitsForStores}, .watched = kBranch, .fix = Fix::kWaitForStores},

    // From gfx11 on.
    {.families = kGfx11 | kGfx1200, .first = {kValu, kTouches}, .second = {kLdsDirect, kWrites | kVgpr},
     .distance = 15, .needs = until_field_covers, .counted = kValu, .ended_by = {kMemory | kExport},
     .watched = kTranscendental, .fix = Fix::kWaitForAlu, .awaited = kVaVdst},
    {.families = kGfx11 | kGfx1200, .first = {kMemory, kTouches}, .second = {kLdsDirect, kWrites | kVgpr, 0, kVmVsrc},
     .distance = kForever, .ended_by = {kValu | kExport | kWaitsForAll}, .fix = Fix::kWaitForAlu,
     .awaited = kVmVsrc},
    {.families = kGfx1100, .first = {kTranscendental, kWrites}, .second = {kValu, kReads | kVgpr}, .distance = 6,
     .where = [](const Pair& pair) { return pair.watched < 2; }, .counted = kValu,
     .ended_by = {kMemory | kExport}, .watched = kTranscendental, .fix = Fix::kWaitForAlu, .awaited = kVaVdst},
    {.families = kGfx1250, .first = {kTranscendental, kWrites},
     .second = {kValu, kReads | kAny | kNamed, 0, kTranscendental}, .distance = 1, .counted = kValu,
     .fix = Fix::kVNop},
    {.families = kGfx1250, .first = {kTranscendental, kReads | kNamed},
     .second = {kValu, kWrites | kAny, 0, kTranscendental}, .distance = 1, .where = is_plain_result,
     .counted = kValu, .fix = Fix::kVNop},
    {.families = kGfx11 | kGfx12, .first = {kMatrix, kWrites}, .second = {kMatrix, kReads | kVgpr | kFactors},
     .distance = 1, .where = [](const Pair& pair) { return pair.later->slot <= '3'; }, .counted = kValu,
     .fix = Fix::kVNop},
    {.families = kGfx1250, .first = {kXdl, kWrites}, .second = {kXdl, kReads | kVgpr | kFactors}, .distance = 9,
     .needs = until_wmma_ends, .where = [](const Pair& pair) { return pair.later->slot <= '3'; },
     .counted = kValu, .fix = Fix::kVNop, .looks_past = true},
    {.families = kGfx1250, .first = {kXdl, kWrites}, .second = {kValu, kTouches | kVgpr, 0, kMatrix | kTranscendental},
     .distance = 8, .needs = until_wmma_ends,
     .where = [](const Pair& pair) { return !pair.later->writes || is_plain_result(pair); },
     .counted = kValu, .fix = Fix::kVNop, .looks_past = true},
    {.families = kGfx1250, .first = {kXdl, kReads | kFactors},
     .second = {kValu, kWrites | kVgpr, 0, kMatrix | kTranscendental}, .distance = 8, .needs = until_wmma_ends,
     .where = [](const Pair& pair) { return pair.earlier->slot <= '3' && is_plain_result(pair); },
     .counted = kValu, .fix = Fix::kVNop, .looks_past = true},
    {.families = kGfx1250, .first = {kTranscendental, kReads | kNamed}, .second = {kLdsCopy, kReads | kVgpr},
     .distance = 1, .where = is_place_in_lds, .counted = kValu, .fix = Fix::kVNop, .unproven = kGfx1250},
    {.families = kGfx1250, .first = {kXdl, kReads | kFactors}, .second = {kLdsCopy, kReads | kVgpr},
     .distance = 8, .needs = until_wmma_ends,
     .where = [](const Pair& pair) { return pair.earlier->slot <= '3' && is_place_in_lds(pair); },
     .counted = kValu, .fix = Fix::kVNop, .unproven = kGfx1250, .looks_past = true},
    {.families = kGfx1250, .first = {kWritesSgpr, kWrites | kSgpr}, .second = {kScratchBase}, .distance = 10,
     .where = [](const Pair& pair) {
       const unsigned halves = pair.scan.kind(pair.second).scratch_base;
       return pair.earlier->meets({static_cast<ir::Register>(ids::kSgprs + (halves == 2 ? 103 : 102)),
                                   static_cast<std::uint8_t>(std::popcount(halves))});
     },
     .counted = kWritesSgpr, .fix = Fix::kWaitForAlu, .awaited = kSaSdst | kVaSdst},
};
// clang-format on

Operands file_of(const Access& access) {
  if (is_vector(access)) return access.first / 256 == ids::kAgprs / 256 ? kAgpr : kVgpr;
  if (access.first < ids::kM0) return is_vcc(access) ? kVcc : kSgpr;
  if (access.first < ids::kScc) return access.first < ids::kExec ? kM0 : kExec;
  return access.first >= ids::kHardware ? kHardware : 0;
}

// A side that names no file takes any.
bool is_among(const Scan& scan, Index index, const Access& access, Operands operands) {
  const bool is_read = !access.writes || (scan.has(index, kTied) && is_vector(access));
  if (!((operands & kReads) != 0 && is_read) && !((operands & kWrites) != 0 && access.writes))
    return false;
  const Operands files = operands & (kAny | kHardware);
  if (access.slot == ir::kAssumed || ((operands & kNamed) != 0 && access.slot == 'x') ||
      (files != 0 && (files & file_of(access)) == 0))
    return false;
  return (operands & (kSum | kFactors)) == 0 ||
         is_sum(scan, index, access) == ((operands & kSum) != 0);
}

// v1.l and v1.h do not overlap.
bool overlap(const Pair& pair) {
  const auto has = [&](std::uint32_t Lifter::Details::*halves, Index index, const Access* access) {
    return is_vector(*access) && (pair.scan.kind(index).*halves >> (access->slot - '0') & 1) != 0;
  };
  constexpr auto kLow = &Lifter::Details::low_halves, kHigh = &Lifter::Details::high_halves;
  return pair.earlier->meets(*pair.later) &&
         !(pair.scan.is(kGfx11) &&
           ((has(kLow, pair.first, pair.earlier) && has(kHigh, pair.second, pair.later)) ||
            (has(kHigh, pair.first, pair.earlier) && has(kLow, pair.second, pair.later))));
}

std::vector<Line> lines_to_fix(const Rule& rule, const Pair& pair, unsigned missing) {
  const Scan& scan = pair.scan;
  switch (rule.fix) {
    case Fix::kSNop: {
      const unsigned longest = scan.is(kGfx6 | kGfx7) ? 8 : 16;
      std::vector<Line> lines;
      for (; missing != 0; missing -= lines.back().states)
        lines.push_back(
            {concat("s_nop ", std::min(missing, longest) - 1), kSalu, std::min(missing, longest)});
      return lines;
    }
    case Fix::kVNop:
      return std::vector<Line>(missing, {"v_nop", kValu | kVNop});
    case Fix::kMoveVgpr: {
      // The hardware drops a v_nop. Under s_set_vgpr_msb, a move's two operands may differ.
      const auto accesses = scan.function.accesses_of(scan.function.instructions[pair.second]);
      const auto source = std::ranges::find(accesses, '1', &Access::slot);
      if (scan.banks(pair.second) != 0 || source == accesses.end() || !is_vector(*source))
        return {{"v_cmp_eq_u32_e64 null, 0, 0", kValu}};
      return {{concat("v_mov_b32_e32 v", source->first, ", v", source->first), kValu}};
    }
    case Fix::kMoveToNull:
      return {{"s_mov_b32 null, 0", kSalu | kScalarOperation}};
    case Fix::kWaitForStores:
      return {{"s_waitcnt_vscnt null, 0x0", kSalu | kWaitcnt | kWaitsForStores}};
    case Fix::kWaitForAlu:
      break;
  }
  return {scan.alu_wait(rule.awaited)};
}

std::string cause_of(const Rule& rule, const Pair& pair, unsigned needed) {
  const Scan& scan = pair.scan;
  const std::string subject =
      pair.earlier == nullptr || pair.later == nullptr
          ? "this comes "
          : concat(scan.name_of_register(std::max(pair.earlier->first, pair.later->first)),
                   pair.later->writes ? " is written " : " is read ");
  if (rule.fix != Fix::kSNop)
    return concat(subject, "too soon after ", scan.name_of(pair.first), " for ",
                  scan.lifter.processor().name);
  return concat(subject, counted(pair.distance, "wait state"), " after ", scan.name_of(pair.first),
                ", which needs at least ", needed);
}

/// Looks back from one instruction for the firsts of one rule.
class PairSearch {
 public:
  PairSearch(Scan& scan, const Rule& rule, Index second)
      : scan_(scan), rule_(rule), second_(second) {}

  void run(BlockIndex block) {
    Path start;
    if (rule_.second.operands == 0) start.wanted = 1;
    const auto accesses = scan_.accesses(second_);
    for (std::size_t i = 0; i < accesses.size() && rule_.second.operands != 0; ++i)
      start.wanted |= is_among(scan_, second_, accesses[i], rule_.second.operands) ? 1U << i : 0;
    if (start.wanted == 0) return;
    const bool has_forked = scan_.walk_back(
        block, second_, start, [&](Path& path, const Step& step) { return take(path, step); });
    if (has_forked && scan_.is_mending() && scan_.is(kGfx9)) {
      for (std::uint32_t rest = start.wanted; rest != 0; rest &= rest - 1) {
        if (rule_.needs != nullptr) mix_paths(block, std::countr_zero(rest));
        if (rule_.watched != 0) watch_other_paths(block, std::countr_zero(rest));
      }
    }

    // The lines for the worst pair mend them all.
    unsigned most = 0;
    for (const auto& [pair, needed] : found_) most = std::max(most, needed - pair.distance);
    for (const auto& one : found_) {
      const Pair& pair = one.first;
      const bool is_proven = !scan_.is(rule_.unproven) &&
                             (rule_.needs != until_wmma_ends || is_short_for_every_llvm(pair));
      scan_.demand(
          {second_, pair.first, rule_.fix == Fix::kSNop ? kMissingWaitStates : kMissingWorkaround,
           one.second - pair.distance, is_proven},
          [&] {
            return Remedy{cause_of(rule_, pair, one.second), lines_to_fix(rule_, pair, most)};
          });
      if (scan_.is_mending()) break;
    }
  }

 private:
  struct Path {
    std::uint32_t wanted = 0;  // a bit for each access of the second that has met no first yet
    std::uint8_t distance = 0;
    std::uint8_t watched = 0;
    std::uint8_t most_passes = 0;

    bool operator==(const Path&) const = default;
  };

  bool take(Path& path, const Step& step) {
    if (step.index != kNowhere && rule_.first.admits(step.traits)) {
      path.most_passes = std::max(
          path.most_passes, scan_.is(kGfx908) ? scan_.kind(step.index).passes : std::uint8_t{0});
      for (std::uint32_t rest = path.wanted; rest != 0; rest &= rest - 1) {
        if (meet(path, step.index, std::countr_zero(rest)) && !rule_.looks_past)
          path.wanted ^= rest & -rest;
      }
    }
    if (step.has(rule_.watched) && path.watched < 2) ++path.watched;
    if (rule_.distance != kForever)
      path.distance += rule_.counted == 0 ? step.states : step.has(rule_.counted);
    const bool is_awaited = rule_.awaited != 0 && (step.traits & rule_.awaited) == rule_.awaited;
    return path.wanted != 0 && path.distance < rule_.distance && !is_awaited &&
           !rule_.ended_by.admits(step.traits);
  }

  bool meet(const Path& path, Index first, unsigned access) {
    Pair pair{scan_,   first,         second_,      nullptr,
              nullptr, path.distance, path.watched, path.most_passes};
    if (rule_.second.operands != 0) pair.later = &scan_.accesses(second_)[access];
    if (rule_.first.operands == 0) return judge(pair);
    for (const Access& earlier : scan_.accesses(first)) {
      pair.earlier = &earlier;
      const bool is_pair = pair.later == nullptr || overlap(pair);
      if (is_pair && is_among(scan_, first, earlier, rule_.first.operands) && judge(pair))
        return true;
    }
    return false;
  }

  // Where paths join, LLVM searches each block once. It takes the distance from the nearest first
  // that it finds, and the kind of product from the one that it has seen last. That may be more
  // than any path needs. Mending adds it too, so as never to add less than LLVM.
  void mix_paths(BlockIndex block, unsigned access) {
    unsigned reach = scan_.is(kGfx908) ? 18 : 19;
    if ((rule_.first.operands & kReads) != 0) reach = rule_.distance;
    // LLVM asks all of its rules before it adds a line for any.
    for (const Line& line : scan_.lines_before(second_)) reach += line.states;
    const bool takes_any_product = scan_.is(kGfx908) || scan_.has(second_, kMatrix);
    const Access* later = &scan_.accesses(second_)[access];
    std::optional<Pair> last;
    unsigned nearest = kForever;
    unsigned most_passes = 0;
    scan_.walk_back_once(block, second_, 0U, [&](unsigned& distance, const Step& step) {
      if (step.index != kNowhere && rule_.first.admits(step.traits)) {
        for (const Access& earlier : scan_.accesses(step.index)) {
          const Pair pair{scan_, step.index, second_, &earlier, later, distance, 0, 0};
          if (!is_among(scan_, step.index, earlier, rule_.first.operands)) continue;
          most_passes = std::max(most_passes, pair.passes());
          if (takes_any_product || overlap(pair)) last.emplace(pair);
          if (!overlap(pair)) continue;
          nearest = std::min(nearest, distance);
          return false;
        }
      }
      distance += step.states;
      return distance < reach;
    });
    if (!last) return;
    last->distance = nearest;
    last->most_passes = most_passes;
    judge(*last);
  }

  // LLVM also lets the watched instruction lie on another path than the first.
  void watch_other_paths(BlockIndex block, unsigned access) {
    const bool is_gfx908 = scan_.is(kGfx908);
    bool has_watched = false;
    const auto take_step = [&](unsigned& distance, const Step& step) {
      has_watched |= step.has(rule_.watched) && (!is_gfx908 || distance == 0);
      if (has_watched && step.index != kNowhere && rule_.first.admits(step.traits)) {
        const Path path{.distance = static_cast<std::uint8_t>(is_gfx908 ? 1 : distance),
                        .watched = 1};
        if (meet(path, step.index, access)) return false;
      }
      distance += step.states;
      return distance < rule_.distance;
    };
    // On gfx908 the order of the paths makes no difference.
    if (is_gfx908) scan_.walk_back_once(block, second_, 0U, take_step);
    scan_.walk_back_once(block, second_, 0U, take_step);
  }

  // Returns whether the rule is about this pair, close or not.
  bool judge(const Pair& pair) {
    if (rule_.where != nullptr && !rule_.where(pair)) return false;
    const unsigned needed = rule_.needs != nullptr       ? rule_.needs(pair)
                            : rule_.distance == kForever ? 1
                                                         : rule_.distance;
    if (pair.distance < needed) found_.emplace_back(pair, needed);
    return true;
  }

  Scan& scan_;
  const Rule& rule_;
  Index second_;
  std::vector<std::pair<Pair, unsigned>> found_;  // with the distance that each needs
};

// Most searches end within their block with no first in sight, which is quick to see.
bool may_have_a_first(const Scan& scan, const Rule& rule, const ir::Block& block, Index second) {
  if (rule.counted != 0 && rule.counted != kValu) return true;
  unsigned distance = 0;
  for (Index i = second; i-- > block.first;) {
    const Traits traits = scan.traits(i);
    if (rule.first.admits(traits) || second - i > 64) return true;
    distance += rule.counted == 0 || (traits & rule.counted) != 0 ? 1 : 0;
    if (distance >= rule.distance || rule.ended_by.admits(traits)) return false;
  }
  return true;
}

}  // namespace

void check_wait_states(Scan& scan) {
  std::vector<const Rule*> rules;
  for (const Rule& rule : kRules) {
    if (scan.is(rule.families) && scan.has_any(rule.first.any) && scan.has_any(rule.second.any) &&
        (rule.first.all == 0 || scan.has_any(rule.first.all)))
      rules.push_back(&rule);
  }
  const Traits with_errata = traits_with_errata(scan);
  for (BlockIndex index = 0; index < scan.function.blocks.size(); ++index) {
    const ir::Block& block = scan.function.blocks[index];
    for (Index i = block.first; i < block.end && block.is_reached; ++i) {
      if (scan.is_mending() && !scan.mends(i)) continue;
      const Traits traits = scan.traits(i);
      if ((traits & (kSmem | kVmem)) != 0) check_soft_clause(scan, i);
      for (const Rule* rule : rules) {
        if (rule->second.admits(traits) && may_have_a_first(scan, *rule, block, i))
          PairSearch(scan, *rule, i).run(index);
      }
      if ((traits & with_errata) != 0) check_errata(scan, index, i);
    }
  }
}

}  // namespace unkern::gcn::hazards
