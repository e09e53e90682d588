#pragma once

#include <string_view>

namespace unkern {

/// The text that sass/latencies.h reads; empty if there is none for that architecture.
std::string_view built_in_latencies(unsigned sm);

}  // namespace unkern
