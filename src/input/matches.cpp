#include "input/matches.h"

#include "support/text.h"

namespace unkern::input {
namespace {

void keep_common(std::optional<std::vector<std::string>>& kept,
                 const std::vector<std::string>& items) {
  if (!kept) kept = items;
  std::erase_if(*kept,
                [&](const std::string& item) { return std::ranges::count(items, item) == 0; });
}

}  // namespace

void Matches::add(const Binary& binary, const Selector& selector) {
  const std::scoped_lock lock(mutex_);
  archs_.merge(architectures_of(binary));
  most_images_ = std::max(most_images_, binary.images().size());
  if (selector.images().empty()) return;
  keep_common(unmatched_ids_, selector.unmatched_ids());
  keep_common(unmatched_names_, selector.unmatched_names());
}

std::vector<std::string> Matches::describe_unmatched(const Selection& selection) const {
  std::vector<std::string> messages;
  if (most_images_ == 0) return messages;
  for (const std::size_t image : selection.images) {
    if (image >= most_images_) messages.push_back(concat("no file has an image ", image));
  }
  if (!unmatched_ids_ || !unmatched_names_) {
    messages.push_back(
        concat(describe_no_image(selection), "; the files hold ", list_architectures(archs_)));
    return messages;
  }
  for (const std::string& id : *unmatched_ids_)
    messages.push_back("no selected kernel in any file has the id " + id);
  for (const std::string& name : *unmatched_names_)
    messages.push_back(concat("no kernel in any file matches '", printable(name), "'"));
  return messages;
}

}  // namespace unkern::input
