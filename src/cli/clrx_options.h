// The options of the clrx style, spelled as clrxdisasm spells them.
#pragma once

#include <unkern/disassemble.h>

#include "cli/arguments.h"

namespace unkern::cli {

class ClrxOptions {
 public:
  void declare(Arguments& arguments);

  /// Puts them into options whose style is settled. Throws Error if they do not suit it.
  void apply(DisassembleOptions& options, bool is_raw) const;

 private:
  struct Switch {
    const char* name;
    bool* is_on;
    const char* help;
  };

  std::vector<Switch> switches_;
  clrx::Options style_;
  clrx::Provenance provenance_;
  bool all_ = false;
  bool no_code_ = false;
  bool no_positions_ = false;
};

}  // namespace unkern::cli
