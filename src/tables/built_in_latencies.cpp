#include "tables/built_in_latencies.h"

#include "base/text.h"

// The files of tables/latencies, each after a line with its name.
asm(".pushsection .rodata\n"
    "unkern_built_in_latencies: .incbin \"" UNKERN_LATENCIES
    "\"\n"
    ".byte 0\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char unkern_built_in_latencies[];

namespace unkern {

// Code for one architecture runs on the later ones of its family, so its distances are safe there.
std::string_view built_in_latencies(unsigned sm) {
  const std::string_view all = static_cast<const char*>(unkern_built_in_latencies);
  for (unsigned own = sm; own / 10 == sm / 10; --own) {
    const std::size_t start = all.find(base::concat("# sm_", own, "\n"));
    if (start != std::string_view::npos) return all.substr(start, all.find('#', start + 1) - start);
  }
  return {};
}

}  // namespace unkern
