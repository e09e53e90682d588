// What `patch` gives: the new file, mostly as stretches of the original.
#pragma once

#include <unkern/patch.h>

#include "support/rope.h"

namespace unkern {

struct Patched::Impl {
  Binary original;
  Rope bytes;
  std::vector<std::string> notes;
};

}  // namespace unkern
