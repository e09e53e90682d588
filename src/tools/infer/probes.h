// The words whose text would teach a table most.
//
// It takes three rounds to learn an opcode that no listing has shown: one finds a legal word of it,
// the next flips each of its bits, and the last puts the values that this has found together.
// The opcodes of the listings go first, then those whose mnemonics compilers use in any generation.
#pragma once

#include "target/nvidia/isa/table.h"
#include "tools/infer/clusters.h"

namespace unkern::infer {

/// None that the table reads already.
std::vector<Word> choose_probes(const isa::Table& table, std::span<const Cluster> clusters,
                                std::size_t most, const isa::Table* sieve, const Priors& priors);

}  // namespace unkern::infer
