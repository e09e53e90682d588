#pragma once

#include "target/nvidia/cubin/editable_cubin.h"

namespace unkern::nvidia {

/// By the bank's number; 0 for one that the module lacks.
using BankDigests = std::array<std::uint64_t, 32>;

/// Sums up what code can assume of each of the module's constant banks: the bytes, where each
/// variable lies, and whose addresses the driver fills in. Listings record these digests.
BankDigests digest_banks(const EditableCubin& cubin);

}  // namespace unkern::nvidia
