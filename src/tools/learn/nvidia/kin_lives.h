#pragma once

#include <unkern/table.h>

#include "target/nvidia/isa/table.h"
#include "tools/learn/nvidia/oracle.h"

namespace unkern::learn {

/// Says of a word what the built-in table of a later architecture says of the same text. Before
/// Maxwell, nvdisasm has some operands too narrow, and before sm_35 there is no nvdisasm to ask.
class KinLives : public LifeOracle {
 public:
  /// What `first` marks, if given, is marked too.
  explicit KinLives(const isa::TableSpec& table, LifeOracle* first = nullptr);

  bool has_kin() const { return kin_.has_value(); }

  std::vector<std::vector<Lives>> ask(std::span<const std::vector<Word>> groups) override;

 private:
  void mark(Word word, Lives& lives) const;

  isa::PackedTable table_;
  std::optional<Table> kin_;
  LifeOracle* first_;
};

}  // namespace unkern::learn
