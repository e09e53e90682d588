#pragma once

#include <atomic>
#include <string>
#include <vector>

#include <unkern/binary.h>
#include <unkern/selection.h>

namespace unkern::model {

/// Applies a Selection to a Binary: first to its images, unopened, then to their kernels.
class Selector {
 public:
  /// Throws Error if the selection is malformed, or leaves no image.
  Selector(const Binary& binary, const Selection& selection);

  /// The sound images that may hold selected kernels, in order.
  const std::vector<const Image*>& images() const { return images_; }

  /// Whether it takes opening an image to know if it is selected.
  bool names_kernels() const { return !ids_.empty() || !names_.empty(); }

  /// Several threads may call this at once.
  std::vector<const Kernel*> select(const Module& module);

  /// What has matched no kernel in any call to select().
  std::vector<std::string> unmatched_names() const;
  std::vector<std::string> unmatched_ids() const;

 private:
  struct Id {
    std::size_t image;
    std::size_t number;
    auto operator<=>(const Id&) const = default;
  };

  static Id parse_id(std::string_view text);
  void keep_ids(std::vector<const Kernel*>& kernels);
  void keep_names(std::vector<const Kernel*>& kernels);

  std::vector<const Image*> images_;
  std::vector<Id> ids_;  // sorted
  std::vector<std::string> names_;
  std::vector<std::atomic<bool>> id_matched_;
  std::vector<std::atomic<bool>> name_matched_;
};

}  // namespace unkern::model
