// The memory that a program has allocated or registered.
#pragma once

#include "tools/runtime/calls.h"

namespace unkern::runtime {

/// The device has as much as the host.
std::size_t total_memory();

/// As cudaDeviceReset does.
void free_all_memory();

/// Lets kernels reach a variable by the address that it has on the host, which is returned.
Address add_managed_variable(const Allocation& variable);
std::optional<Allocation> find_managed_variable(Address address);
void forget_managed_variable(Address address);

inline std::uint8_t* host_pointer(Address address) {
  return reinterpret_cast<std::uint8_t*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace unkern::runtime
