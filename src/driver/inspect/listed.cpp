#include "driver/inspect/listed.h"

namespace unkern::inspect {

// Kernels go into images in the order of the listing, unless a skeleton says otherwise.
const ir::Function* Listed::function_of(const Module& module, const Kernel& kernel) {
  const std::scoped_lock lock(mutex_);
  const Binary::Impl::Listing& listing = *file_.listing;
  if (!text_) {
    parsed_ =
        listing::Parser().parse(text_.emplace(listing.text, listing.options), listing.options);
    lines_.emplace(text_->source);
  }
  const std::size_t place = listing.first_kernels.at(module.image().index) + kernel.number - 1;
  if (place < parsed_.kernels.size() &&
      parsed_.kernels[place].name.value_or("kernel") == kernel.name)
    return &parsed_.kernels[place];
  const auto named = std::ranges::find_if(
      parsed_.kernels, [&](const ir::Function& one) { return one.name == kernel.name; });
  return named != parsed_.kernels.end() ? &*named : nullptr;
}

proving::Version Listed::version_of(const Module& module, const Kernel& kernel) {
  proving::Version version{module, kernel, {}, file_.lacks_module};
  if (!file_.listing) return version;
  version.listed = [this, &module, &kernel] {
    const ir::Function* function = function_of(module, kernel);
    const bool has_own_lines = !text_->is_rewritten && !file_.listing->is_converted;
    return std::pair(function, has_own_lines ? &lines_.value() : nullptr);
  };
  return version;
}

bool Listed::has_lost_symbols(const Kernel& kernel) const {
  return file_.listing && file_.listing->detached.contains(kernel.name);
}

}  // namespace unkern::inspect
