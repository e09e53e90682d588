// The names of architectures, of either vendor.
#pragma once

#include <string>
#include <string_view>

namespace unkern::target {

/// "sm_90" out of "sm_90a", "sm_90f" or "sm_90"; and "gfx90a" out of "gfx90a:xnack+".
/// A code name gives way to its number.
std::string_view base_arch(std::string_view arch);

/// Whether `wanted` is `arch`, or that with some of its suffixes or features left out.
bool selects(std::string_view wanted, std::string_view arch);

/// Whether code that says it is for `target` can take the place of code for `arch`.
bool is_for(std::string_view target, std::string_view arch);

/// As a `.target` line may spell it, in the way that images do.
std::string usual_name(std::string_view arch);

/// Whether it stands for an image that does not say its processor.
bool is_unsaid(std::string_view arch);

}  // namespace unkern::target
