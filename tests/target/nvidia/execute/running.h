// Runs a few lines as a kernel, which has an array of words to itself.
#pragma once

#include <gmock/gmock.h>
#include <unkern/assemble.h>
#include <unkern/device.h>

#include "support/text.h"

namespace unkern::test {

using Words = std::vector<std::uint32_t>;

/// The lines start with the thread's number in R0, the address of its word in R2 and R3, and that
/// word in R4. What they leave in R4 is stored there.
struct Trial {
  std::string lines;
  Words words = Words(32);
  Geometry geometry{.block = {static_cast<std::uint32_t>(words.size())}, .shared = 4096};
  DeviceOptions options;
  Usage usage;
  std::string arch = "sm_90a";  // or a later one
  std::size_t missing = 0;      // bytes at the end of the words, which the kernel does not get

  Words operator()() {
    const bool is_hopper = arch == "sm_90a";
    const auto word = [&](unsigned early, unsigned late) {
      return concat("c[0x0][", Hex{is_hopper ? early : late}, "]\n");
    };
    const std::string listing = concat(
        ".target ", arch, "\n.kernel k\n.param 8\nS2R R0, SR_TID.X\nS2R R1, SR_CTAID.X\nLDC R2, ",
        word(0, 0x360), "IMAD R1, R1, R2, R0\nLDC.64 R2, ", word(0x210, 0x380),
        "IMAD.WIDE R2, R1, 0x4, R2\nLDC R1, ", word(0x28, 0x37c), is_hopper ? "ULDC" : "LDCU",
        ".64 UR4, ", word(0x208, 0x358), "LDG.E R4, desc[UR4][R2.64]\n", lines,
        "\nSTG.E desc[UR4][R2.64], R4\nEXIT\n");
    const Device device(arch, options);
    const Binary binary =
        Binary::from_bytes(assemble(listing, {.scheduling = {.allow_hazards = true}}).bytes);
    const LoadedModule module = device.load(binary.open(0));
    Words result = words;
    const std::uint64_t address =
        device.map({reinterpret_cast<std::uint8_t*>(result.data()), 4 * result.size() - missing})
            .address;
    device.launch(module.kernel(module.module().kernels()[0]), geometry,
                  std::bit_cast<std::array<std::uint8_t, 8>>(address));
    usage = device.usage();
    return result;
  }

  /// The message of a fault of that kind.
  std::string fault(KernelFault::Kind kind) {
    try {
      (*this)();
    } catch (const KernelFault& found) {
      return found.kind == kind ? found.what() : "another kind of fault";
    }
    return "no fault";
  }
};

template <typename Rule>
Words words_by(unsigned count, const Rule& rule) {
  Words words;
  for (unsigned thread = 0; thread < count; ++thread) words.push_back(rule(thread));
  return words;
}

}  // namespace unkern::test
