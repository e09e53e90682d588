#include "editable/session.h"

namespace unkern::editable {

std::shared_ptr<Code> Session::open(const Module& module, const Kernel& kernel) {
  constexpr std::size_t kRecent = 8;
  std::weak_ptr<Code>& slot = open_[{kernel.image, kernel.number}];
  if (auto code = slot.lock()) return code;
  auto code = std::make_shared<Code>(tools, module, kernel);
  slot = recent_.emplace_back(code);
  if (recent_.size() > kRecent) recent_.pop_front();
  return code;
}

void Session::keep(const std::shared_ptr<Code>& code) {
  edited_.try_emplace({code->kernel().image, code->kernel().number}, code);
}

// With only the edited kernels selected, and in file order, each listing finds its own among
// kernels of one name.
Patched Session::patch(SchedulingOptions scheduling) {
  DecodeOptions options = tools.options;
  std::deque<std::string> listings;
  std::vector<Replacement> replacements;
  {
    const std::scoped_lock lock(mutex);
    for (const auto& [key, code] : edited_) {
      options.selection.ids.push_back(code->kernel().id());
      replacements.push_back({code->name(), listings.emplace_back(code->listing())});
    }
  }
  return unkern::patch(binary, replacements, options, scheduling);
}

}  // namespace unkern::editable
