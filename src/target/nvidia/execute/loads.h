#pragma once

#include "target/nvidia/execute/access.h"
#include "target/nvidia/execute/decoder.h"

namespace unkern::execute {

struct Reach {
  Space space;
  bool is_strong;  // so it may be meant to see what another thread writes
};

/// From the mnemonic. It takes the modifiers that only concern caches and the order of accesses.
Reach take_space(Decoder& d);

constexpr bool has_wide_addresses(Space space) {
  return space == Space::kGlobal || space == Space::kGeneric;
}

/// For an access by which the warp may be waiting for another, or for the host.
void note_poll(Warp& warp, Space space, const Address& address, Mask mask);

}  // namespace unkern::execute
