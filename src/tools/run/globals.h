// `run --globals`: the variables of a program's modules, as files.
#pragma once

#include <filesystem>

#include "tools/run/journal.h"

namespace unkern::run {

/// Writes each as NAME.npy; and where several have one name, the later ones as NAME.2.npy and so
/// on. Throws Error.
void save_globals(std::span<const Global> globals, const std::filesystem::path& directory);

}  // namespace unkern::run
