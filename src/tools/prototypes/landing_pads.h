// Where a function goes on when a call throws: .eh_frame leads to its table of call sites.
#pragma once

#include "tools/prototypes/shared_object.h"

namespace unkern::prototypes {

struct LandingPad {
  Address address;
  std::uint64_t pushed;  // bytes of arguments, which the unwinder takes off the stack
};

/// For the call at that address. Tables in other encodings than gcc's and clang's show none.
std::optional<LandingPad> find_landing_pad(const SharedObject& library, Address call);

}  // namespace unkern::prototypes
