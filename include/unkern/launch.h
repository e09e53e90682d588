/// @file
/// Running one kernel on the caller's arrays, and saying what a run has used.
#pragma once

#include <string>

#include <unkern/device.h>

namespace unkern {

/// What `--profile` writes; docs/launch.md describes it.
std::string profile_json(const Usage& usage);

/// One line that names the approximate instructions that ran. Empty if none did.
std::string approximation_note(const Usage& usage);

}  // namespace unkern
