#pragma once

#include <atomic>
#include <set>

#include <unkern/binary.h>
#include <unkern/selection.h>

namespace unkern::input {

std::set<std::string> architectures_of(const Binary& binary);
/// "sm_90, sm_100"
std::string list_architectures(const std::set<std::string>& archs);
/// "no image matches the selection for sm_90"
std::string describe_no_image(const Selection& selection);

/// Applies a Selection to a Binary: first to its images, unopened, then to their kernels.
class Selector {
 public:
  /// Throws Error if the selection is malformed; and, unless it spans other files too, if it
  /// leaves no image.
  Selector(const Binary& binary, const Selection& selection, bool spans_files = false);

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
  bool has_id(const Kernel& kernel);
  std::vector<const Kernel*> with_names(std::span<const Kernel* const> kernels);

  std::vector<const Image*> images_;
  std::vector<Id> ids_;  // sorted
  std::vector<std::string> names_;
  std::vector<std::atomic<bool>> id_matched_;
  std::vector<std::atomic<bool>> name_matched_;
};

}  // namespace unkern::input
