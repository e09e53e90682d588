#include "target/tables/nvidia_data.h"

#include "support/embedded.h"
#include "support/text.h"

UNKERN_EMBEDDED(latencies)
UNKERN_EMBEDDED(nvidia_properties)

namespace unkern {

// sm_87 has no latency file. It runs sm_86 code, so it uses sm_86's. Each file starts with its
// name.
std::string_view built_in_latencies(unsigned sm) {
  const std::string_view all = embedded_latencies();
  for (unsigned own = sm; own / 10 == sm / 10; --own) {
    const std::size_t start = all.find(concat("# sm_", own, "\n"));
    if (start != std::string_view::npos) return all.substr(start, all.find('#', start + 1) - start);
  }
  return {};
}

std::string_view built_in_nvidia_properties() { return embedded_nvidia_properties(); }

}  // namespace unkern
