// Where in a word each register and number of its text comes from.
//
// Texts with the same *skeleton* have the same kinds of value in the same places. For each bit of
// each value, the bits of the word that have always equalled it are kept. The true one is among
// them, so if only one run of bits is left, that is the field. Of a number, the field takes only
// the stretch that was seen to vary. A skeleton with too few lines borrows from others of its key.
#pragma once

#include <map>

#include "tools/infer/specimen.h"

namespace unkern::infer {

class Placement {
 public:
  explicit Placement(const Priors& priors);
  ~Placement();

  /// Returns whether the specimen has shown anything new.
  bool observe(const Specimen& specimen);
  /// Once all are observed.
  void settle();

  struct Placed {
    std::vector<std::optional<isa::Field>> fields;  // for each token, if it is known
    bool may_move = false;  // a number that has none might change with the instruction's address
    bool is_vague = false;  // an RZ may be any of several fields that other lines have shown
  };
  Placed fields_of(const Specimen& specimen) const;

 private:
  struct Skeleton;
  struct Catalogue;

  const Priors& priors_;
  std::map<Key, Catalogue> keys_;
};

}  // namespace unkern::infer
