#include "driver/passes/session.h"

#include "driver/edit/patch_in_batches.h"
#include "object/container/compression.h"
#include "support/fail.h"

namespace unkern::passes {

std::string Session::Packed::unpack() const {
  return std::string(as_text(container::unpack(Compression::kZstd, bytes, size).bytes));
}

std::shared_ptr<Code> Session::open(const Module& module, const Kernel& kernel) {
  constexpr std::size_t kRecent = 8;
  const Key key{kernel.image, kernel.number};
  if (removed_.contains(key)) fail(binary.name(), ": kernel ", kernel.id(), " has been removed");
  std::weak_ptr<Code>& slot = open_[key];
  if (auto code = slot.lock()) return code;
  const auto packed = edited_.find(key);
  const bool is_packed = packed != edited_.end();
  const auto place = [&] { return concat(binary.name(), ": kernel ", kernel.id()); };
  ir::Target& target = within(place, [&]() -> ir::Target& { return targets_.of(module); });
  auto code = std::make_shared<Code>(target, module, kernel,
                                     is_packed ? std::get<1>(packed->second)->unpack() : "");
  slot = recent_.emplace_back(code);
  if (recent_.size() > kRecent) recent_.pop_front();
  if (is_packed) {
    edited_.erase(packed);
    keep(code);
  }
  pack_idle_kernels();
  return code;
}

void Session::keep(const std::shared_ptr<Code>& code) {
  const Key key{code->kernel().image, code->kernel().number};
  if (!edited_.try_emplace(key, code).second) return;
  whole_.push_back(key);
  whole_size_ += code->kernel().code.size();
}

void Session::edit(const Module& module, const Kernel& kernel,
                   const std::function<void(Code&)>& action) {
  const std::scoped_lock lock(mutex);
  const std::shared_ptr<Code> code = open(module, kernel);
  action(*code);
  keep(code);
}

std::uint32_t Session::enlarge(const Module& module, const Kernel& kernel, const ir::Room& room) {
  std::uint32_t offset = 0;
  edit(module, kernel, [&](Code& code) { offset = code.enlarge(room); });
  return offset;
}

// A few are looked at each time, so that kernels whose handles are held cost little.
void Session::pack_idle_kernels() {
  constexpr std::size_t kMostWhole = 2 << 20;
  constexpr int kTries = 16;
  for (int i = 0; i < kTries && whole_size_ > kMostWhole; ++i) {
    const Key key = whole_.front();
    auto& entry = edited_.at(key);
    const std::shared_ptr<Code>& code = std::get<0>(entry);
    if (code.use_count() == 1) {
      const std::string text = code->listing();
      Buffer bytes = container::pack(Compression::kZstd, as_bytes(text), container::Effort::kQuick);
      bytes.shrink_to_fit();
      whole_size_ -= code->kernel().code.size();
      entry = std::make_shared<const Packed>(Packed{std::move(bytes), text.size()});
      open_.erase(key);
    } else {
      whole_.push_back(key);
    }
    whole_.pop_front();
  }
}

// With only the edited kernels selected, and in file order, each listing finds its own among
// kernels of one name. One image's listings are whole at a time.
Patched Session::patch(SchedulingOptions scheduling) {
  std::map<std::size_t,
           std::map<std::size_t, std::variant<std::string, std::shared_ptr<const Packed>>>>
      images;
  std::set<Key> added;
  {
    const std::scoped_lock lock(mutex);
    added = added_;
    for (const auto& [key, entry] : edited_) {
      if (removed_.contains(key)) continue;
      auto& listing = images[key.first][key.second];
      entry.index() == 0 ? listing = std::get<0>(entry)->listing() : listing = std::get<1>(entry);
    }
    for (const auto& [key, listing] : removed_) {
      if (!added.contains(key)) images[key.first][key.second] = listing;
    }
  }
  const auto give = [&](const edit::BatchTaker& take) {
    for (auto& [image, kernels] : images) {
      Selection selection;
      selection.images = {image};
      std::vector<Replacement> replacements;
      for (auto& [number, listing] : kernels) {
        if (listing.index() != 0) listing = std::get<1>(listing)->unpack();
        const std::string id = concat(image, ".", number);
        if (!added.contains({image, number})) selection.ids.push_back(id);
        replacements.push_back({concat(binary.name(), ": kernel ", id), std::get<0>(listing)});
      }
      take(replacements, selection);
      kernels.clear();
    }
  };
  return edit::patch_in_batches(binary, give, options, scheduling);
}

// Empty if there is nothing to do.
Buffer Session::patch_alone(const Module& module, SchedulingOptions scheduling,
                            std::optional<Replacement> addition) {
  const std::size_t image = module.image().index;
  DecodeOptions own = options;
  std::deque<std::string> listings;
  std::vector<Replacement> replacements;
  Module original = module;
  {
    const std::scoped_lock lock(mutex);
    if (originals_.contains(image)) original = originals_.at(image);
    for (const auto& [key, entry] : edited_) {
      if (key.first != image) continue;
      listings.push_back(entry.index() == 0 ? std::get<0>(entry)->listing()
                                            : std::get<1>(entry)->unpack());
      if (!added_.contains(key)) own.selection.ids.push_back(concat("0.", key.second));
      replacements.push_back(
          {concat(binary.name(), ": kernel ", image, ".", key.second), listings.back()});
    }
  }
  if (addition) replacements.push_back(*addition);
  if (replacements.empty()) return {};
  const Binary alone = Binary::from_bytes(to_buffer(original.bytes()), binary.name());
  return unkern::patch(alone, replacements, own, scheduling).bytes();
}

Module Session::patch_image(const Module& module, SchedulingOptions scheduling) {
  Buffer patched = patch_alone(module, scheduling);
  return patched.empty() ? module : Binary::from_bytes(std::move(patched), binary.name()).open(0);
}

}  // namespace unkern::passes
