// What the rules of hazards tell instructions and processors apart by.
#pragma once

#include <algorithm>
#include <string_view>

#include "target/amdgpu/gcn/processor.h"

namespace unkern::gcn::hazards {

using Traits = std::uint64_t;

// The units, and the words behind `hazard=` in tables/properties/amdgpu.txt.
inline constexpr std::string_view kTraitNames[] = {
    "salu",         "valu",        "smem",       "vmem",     "lds",     "export",
    "agpr_read",    "agpr_write",  "arrive",     "barrier",  "buffer",  "clause",
    "delay",        "denorm_mode", "dgemm",      "div_fmas", "dot",     "early_m0",
    "float_atomic", "fma_f64",     "gws",        "hwreg",    "image",   "invalidate",
    "lane_read",    "lane_write",  "long_shift", "mask",     "message", "permlane",
    "rfe",          "sparse",      "tied",       "v_nop",    "vccz",    "xdl"};

consteval Traits named_trait(std::string_view name) {
  return Traits{1} << (std::ranges::find(kTraitNames, name) - std::begin(kTraitNames));
}
consteval Traits derived_trait(unsigned number) {
  return Traits{1} << (std::size(kTraitNames) + number);
}

inline constexpr Traits kSalu = named_trait("salu");
inline constexpr Traits kValu = named_trait("valu");  // LLVM counts copies to and from LDS too
inline constexpr Traits kSmem = named_trait("smem");
inline constexpr Traits kVmem = named_trait("vmem");
inline constexpr Traits kLds = named_trait("lds");
inline constexpr Traits kExport = named_trait("export");
inline constexpr Traits kAgprRead = named_trait("agpr_read");
inline constexpr Traits kAgprWrite = named_trait("agpr_write");
inline constexpr Traits kArrive = named_trait("arrive");
inline constexpr Traits kBarrier = named_trait("barrier");
inline constexpr Traits kBuffer = named_trait("buffer");
inline constexpr Traits kClause = named_trait("clause");
inline constexpr Traits kDelay = named_trait("delay");
inline constexpr Traits kDenormMode = named_trait("denorm_mode");
inline constexpr Traits kDgemm = named_trait("dgemm");  // a product of doubles
inline constexpr Traits kDivFmas = named_trait("div_fmas");
inline constexpr Traits kDot = named_trait("dot");
inline constexpr Traits kEarlyM0 = named_trait("early_m0");  // it reads m0 as it issues
inline constexpr Traits kFloatAtomic = named_trait("float_atomic");
inline constexpr Traits kFmaF64 = named_trait("fma_f64");
inline constexpr Traits kGws = named_trait("gws");  // it has no form but that for GDS
inline constexpr Traits kHwreg = named_trait("hwreg");
inline constexpr Traits kImage = named_trait("image");
inline constexpr Traits kInvalidate = named_trait("invalidate");  // loads must be done first
inline constexpr Traits kLaneRead = named_trait("lane_read");
inline constexpr Traits kLaneWrite = named_trait("lane_write");
inline constexpr Traits kLongShift = named_trait("long_shift");
inline constexpr Traits kMask = named_trait("mask");  // its third source has a bit for each lane
inline constexpr Traits kMessage = named_trait("message");
inline constexpr Traits kPermlane = named_trait("permlane");
inline constexpr Traits kRfe = named_trait("rfe");
inline constexpr Traits kSparse = named_trait("sparse");
inline constexpr Traits kTied = named_trait("tied");  // it reads the VGPR that it writes
inline constexpr Traits kVNop = named_trait("v_nop");
inline constexpr Traits kVccz = named_trait("vccz");
inline constexpr Traits kXdl = named_trait("xdl");  // a product in the pipe for narrow types

// These follow from other properties, from operands and from modifiers.
inline constexpr Traits kTranscendental = derived_trait(0);
inline constexpr Traits kMatrix = derived_trait(1);
inline constexpr Traits kDpp = derived_trait(2);
inline constexpr Traits kBranch = derived_trait(3);
inline constexpr Traits kFlat = derived_trait(4);  // its address may be one of LDS
inline constexpr Traits kWritesMemory = derived_trait(5);
inline constexpr Traits kWideStore = derived_trait(6);  // of more than 64 bits, with no soffset
inline constexpr Traits kGds = derived_trait(7);
inline constexpr Traits kLdsCopy = derived_trait(8);        // between LDS and other memory
inline constexpr Traits kLdsDirect = derived_trait(9);      // lds_param_load and lds_direct_load
inline constexpr Traits kShiftsResult = derived_trait(10);  // into a part of its register
inline constexpr Traits kWritesExec = derived_trait(11);
inline constexpr Traits kWritesSgpr = derived_trait(12);       // or vcc, m0 or exec
inline constexpr Traits kScalarOperation = derived_trait(13);  // of the salu, and not SOPP
inline constexpr Traits kScratchBase = derived_trait(14);      // it reads src_flat_scratch_base
inline constexpr Traits kFreesVgprs = derived_trait(15);
inline constexpr Traits kRaw = derived_trait(16);
inline constexpr Traits kCall = derived_trait(17);
inline constexpr Traits kExit = derived_trait(18);

// What it waits for. The last five are fields of s_wait_alu that are zero.
inline constexpr Traits kWaitcnt = derived_trait(19);
inline constexpr Traits kWaitsForAll = derived_trait(20);
inline constexpr Traits kWaitsForLgkm = derived_trait(21);
inline constexpr Traits kWaitsForStores = derived_trait(22);
inline constexpr Traits kVaVdst = derived_trait(23);
inline constexpr Traits kVaSdst = derived_trait(24);
inline constexpr Traits kVaVcc = derived_trait(25);
inline constexpr Traits kVmVsrc = derived_trait(26);
inline constexpr Traits kSaSdst = derived_trait(27);
inline constexpr Traits kAluWaits = kVaVdst | kVaSdst | kVaVcc | kVmVsrc | kSaSdst;

/// Sets of processors that have the same hazards.
using Families = std::uint16_t;
inline constexpr Families kGfx6 = 1 << 0, kGfx7 = 1 << 1, kGfx8 = 1 << 2, kGfx900 = 1 << 3,
                          kGfx908 = 1 << 4, kGfx90a = 1 << 5, kGfx942 = 1 << 6, kGfx950 = 1 << 7,
                          kGfx1010 = 1 << 8, kGfx1030 = 1 << 9, kGfx1100 = 1 << 10,
                          kGfx1150 = 1 << 11, kGfx1200 = 1 << 12, kGfx1250 = 1 << 13;
inline constexpr Families kFromGfx942 = kGfx942 | kGfx950;
inline constexpr Families kFromGfx90a = kGfx90a | kFromGfx942;
inline constexpr Families kGfx9 = kGfx900 | kGfx908 | kFromGfx90a;
inline constexpr Families kGcn = kGfx6 | kGfx7 | kGfx8 | kGfx9;
inline constexpr Families kGfx10 = kGfx1010 | kGfx1030;
inline constexpr Families kGfx11 = kGfx1100 | kGfx1150;
inline constexpr Families kGfx12 = kGfx1200 | kGfx1250;

constexpr Families family_of(const Processor& processor) {
  // By the first version.
  constexpr std::pair<unsigned, Families> kFamilies[] = {
      {1250, kGfx1250}, {1200, kGfx1200}, {1150, kGfx1150}, {1100, kGfx1100},
      {1030, kGfx1030}, {1010, kGfx1010}, {950, kGfx950},   {940, kGfx942},
      {912, kGfx900},   {910, kGfx90a},   {909, kGfx900},   {908, kGfx908},
      {900, kGfx900},   {800, kGfx8},     {700, kGfx7},     {0, kGfx6}};
  const auto is_it = [&](const auto& row) { return row.first <= processor.version(); };
  return std::ranges::find_if(kFamilies, is_it)->second;
}

}  // namespace unkern::gcn::hazards
