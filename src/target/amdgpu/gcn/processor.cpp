#include "target/amdgpu/gcn/processor.h"

#include "support/strings.h"

namespace unkern::gcn {
namespace {

constexpr bool kXnack = true;
constexpr bool kSramecc = true;

constexpr Processor kProcessors[] = {
    {"gfx600", 0x20, 6, 0, 0},
    {"gfx601", 0x21, 6, 0, 1},
    {"gfx602", 0x3a, 6, 0, 2},
    {"gfx700", 0x22, 7, 0, 0},
    {"gfx701", 0x23, 7, 0, 1},
    {"gfx702", 0x24, 7, 0, 2},
    {"gfx703", 0x25, 7, 0, 3},
    {"gfx704", 0x26, 7, 0, 4},
    {"gfx705", 0x3b, 7, 0, 5},
    {"gfx801", 0x28, 8, 0, 1, kXnack},
    {"gfx802", 0x29, 8, 0, 2},
    {"gfx803", 0x2a, 8, 0, 3},
    {"gfx805", 0x3c, 8, 0, 5},
    {"gfx810", 0x2b, 8, 1, 0, kXnack},
    {"gfx900", 0x2c, 9, 0, 0, kXnack},
    {"gfx902", 0x2d, 9, 0, 2, kXnack},
    {"gfx904", 0x2e, 9, 0, 4, kXnack},
    {"gfx906", 0x2f, 9, 0, 6, kXnack, kSramecc},
    {"gfx908", 0x30, 9, 0, 8, kXnack, kSramecc, Agprs::kSeparate},
    {"gfx909", 0x31, 9, 0, 9, kXnack},
    {"gfx90a", 0x3f, 9, 0, 10, kXnack, kSramecc, Agprs::kUnified},
    {"gfx90c", 0x32, 9, 0, 12, kXnack},
    {"gfx940", 0x40, 9, 4, 0, kXnack, kSramecc, Agprs::kUnified},
    {"gfx941", 0x4b, 9, 4, 1, kXnack, kSramecc, Agprs::kUnified},
    {"gfx942", 0x4c, 9, 4, 2, kXnack, kSramecc, Agprs::kUnified},
    {"gfx950", 0x4f, 9, 5, 0, kXnack, kSramecc, Agprs::kUnified},
    {"gfx9-generic", 0x51, 9, 0, 0, kXnack},
    {"gfx9-4-generic", 0x5f, 9, 4, 0, kXnack, kSramecc, Agprs::kUnified},
    {"gfx1010", 0x33, 10, 1, 0, kXnack},
    {"gfx1011", 0x34, 10, 1, 1, kXnack},
    {"gfx1012", 0x35, 10, 1, 2, kXnack},
    {"gfx1013", 0x42, 10, 1, 3, kXnack},
    {"gfx1030", 0x36, 10, 3, 0},
    {"gfx1031", 0x37, 10, 3, 1},
    {"gfx1032", 0x38, 10, 3, 2},
    {"gfx1033", 0x39, 10, 3, 3},
    {"gfx1034", 0x3e, 10, 3, 4},
    {"gfx1035", 0x3d, 10, 3, 5},
    {"gfx1036", 0x45, 10, 3, 6},
    {"gfx10-1-generic", 0x52, 10, 1, 0, kXnack},
    {"gfx10-3-generic", 0x53, 10, 3, 0},
    {"gfx1100", 0x41, 11, 0, 0},
    {"gfx1101", 0x46, 11, 0, 1},
    {"gfx1102", 0x47, 11, 0, 2},
    {"gfx1103", 0x44, 11, 0, 3},
    {"gfx1150", 0x43, 11, 5, 0},
    {"gfx1151", 0x4a, 11, 5, 1},
    {"gfx1152", 0x55, 11, 5, 2},
    {"gfx1153", 0x58, 11, 5, 3},
    {"gfx11-generic", 0x54, 11, 0, 0},
    {"gfx1200", 0x48, 12, 0, 0},
    {"gfx1201", 0x4e, 12, 0, 1},
    {"gfx1250", 0x49, 12, 5, 0, kXnack, kSramecc},
    {"gfx1251", 0x5a, 12, 5, 1, kXnack, kSramecc},
    {"gfx12-generic", 0x59, 12, 0, 0},
};

/// What else LLVM and AMD's older drivers call a processor. The odd numbers of gfx9 meant XNACK.
constexpr std::pair<std::string_view, std::string_view> kOtherNames[] = {
    {"gfx600", "Tahiti"},
    {"gfx601", "Pitcairn CapeVerde Verde"},
    {"gfx602", "Oland Hainan"},
    {"gfx700", "Kaveri Spectre Spooky"},
    {"gfx701", "Hawaii"},
    {"gfx703", "Kabini Kalindi Mullins"},
    {"gfx704", "Bonaire"},
    {"gfx801", "Carrizo"},
    {"gfx802", "Iceland Topaz Tonga"},
    {"gfx803", "Fiji Ellesmere Baffin gfx804 Dummy Goose Horse"},
    {"gfx803", "Polaris10 Polaris11 Polaris12 Polaris20 Polaris21 Polaris22"},
    {"gfx805", "TongaPro"},
    {"gfx810", "Stoney"},
    {"gfx900", "Vega10 gfx901"},
    {"gfx902", "Vega11 Raven gfx903"},
    {"gfx904", "Vega12 gfx905"},
    {"gfx906", "Vega20 gfx907"},
    {"gfx1010", "Navi10 gfx1000"},
};

std::string_view usual_name(std::string_view name) {
  for (auto [usual, others] : kOtherNames) {
    while (!others.empty()) {
      if (equal_ignoring_case(take_until(others, ' '), name)) return usual;
    }
  }
  return name;
}

template <typename Predicate>
const Processor* find(const Predicate& is_wanted) {
  const auto* found = std::ranges::find_if(kProcessors, is_wanted);
  return found == std::end(kProcessors) ? nullptr : found;
}

}  // namespace

std::span<const Processor> processors() { return kProcessors; }

const Processor* find_processor(std::string_view name) {
  name = usual_name(name.substr(0, name.find(':')));
  return find([&](const Processor& one) { return equal_ignoring_case(one.name, name); });
}

const Processor* processor_of_mach(unsigned mach) {
  return find([&](const Processor& one) { return one.mach == mach; });
}

}  // namespace unkern::gcn
