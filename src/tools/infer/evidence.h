// Gathering the lines of listings, and holding them against each other.
#pragma once

#include <unordered_map>

#include "target/nvidia/isa/table.h"
#include "tools/infer/specimen.h"

namespace unkern::infer {

class Evidence {
 public:
  /// `given` has the forms that are not learned again, and came from the file `given_name`.
  Evidence(const Priors& priors, const isa::Table& given, std::string given_name)
      : priors_(priors), given_(given), names_{std::move(given_name)} {}

  /// These throw Error, with both lines, for one that contradicts another or the given forms.
  void add_saved(std::span<const Sighting> sightings);
  /// Also for a listing with no code of the architecture.
  void add_listing(std::string_view text, const std::string& name);

  /// Those that the given forms do not read, with few repeats.
  const std::vector<Sighting>& sightings() const { return sightings_; }
  std::size_t line_count() const { return line_count_; }

 private:
  struct Place {
    std::size_t file;
    std::size_t line;
  };
  struct First {
    std::size_t index;
    Place place;
    bool is_repeated = false;  // at another address
  };

  void add(const Sighting& sighting, Place place);
  std::string describe(Place place) const;

  const Priors& priors_;
  const isa::Table& given_;
  std::vector<std::string> names_;
  std::vector<Sighting> sightings_;
  std::unordered_map<Word, First, isa::WordHash> firsts_;
  std::size_t line_count_ = 0;
};

}  // namespace unkern::infer
