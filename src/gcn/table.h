#pragma once

#include "gcn/processor.h"

namespace unkern::gcn {

/// One processor's encodings. `unkern::Table::built_in("gfx942")->gcn()` is one.
class Table {
 public:
  const Processor& processor() const;
};

}  // namespace unkern::gcn
