#pragma once

#include <deque>

#include <unkern/assemble.h>

#include "listing/draft.h"
#include "sass/assembler.h"

namespace unkern::listing {

/// Reads listings. It learns as it goes, so keep one for many.
class Parser {
 public:
  /// Throws Error with all that is wrong in the listing.
  Draft parse(const base::Source& source, const AssembleOptions& options);

 private:
  // By thread and architecture.
  std::deque<std::map<std::string, sass::Assembler, std::less<>>> assemblers_;
};

}  // namespace unkern::listing
