// The text files that describe NVIDIA's instructions. The stand-alone assembler has its own copies.
#pragma once

#include <string_view>

namespace unkern {

/// What sass::Latencies reads; empty if there is none for that architecture.
std::string_view built_in_latencies(unsigned sm);
/// The text of tables/properties/nvidia.txt.
std::string_view built_in_nvidia_properties();

}  // namespace unkern
