// From what is known of a function to its parameters and its result.
#pragma once

#include <unkern/prototypes.h>

#include "tools/prototypes/siblings.h"

namespace unkern::prototypes {

/// "rdi", "xmm0" or "stack+0".
std::string location_of(unsigned input);
std::string_view register_name(Register r);

/// Lowers the confidence, and says why.
void add_doubt(Prototype& prototype, Confidence at_most, std::string why);

/// A long double, or with two registers a complex one.
void set_x87_result(Prototype& prototype, unsigned registers);
/// As far as the code shows it. Any doubt is added to `prototype`.
Convention choose_convention(const Summary& function, const Siblings& siblings,
                             Prototype& prototype);

/// Fills in all of `prototype` but the export that it is for.
void describe(const Summary& function, const Siblings& siblings, Prototype& prototype);

}  // namespace unkern::prototypes
