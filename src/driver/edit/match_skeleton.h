// Which function of its skeleton each of a module listing's stands for.
#pragma once

#include "driver/listing/parser.h"

namespace unkern::edit {

/// Has the installer add the functions that the skeleton lacks, and remove those that `.remove`
/// lines name or that a complete listing leaves out. The listing's kernels are then those of the
/// new image, in its order. Returns the installer's index of each. Throws Fault.
std::vector<std::size_t> match_skeleton(listing::Listing& parsed, ir::Installer& installer,
                                        std::vector<Fault>& notes);

/// Blames a function that cannot be added to an image under its name.
void check_new_name(const ir::Function& function);

}  // namespace unkern::edit
