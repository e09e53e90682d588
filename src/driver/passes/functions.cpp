// Adding functions to an image under edit, and removing them. Both are listings for `patch`.

#include "driver/edit/kernel_finder.h"
#include "driver/listing/outline.h"
#include "driver/listing/parser.h"
#include "driver/passes/session.h"
#include "input/selector.h"
#include "support/fail.h"
#include "target/images.h"

namespace unkern::passes {
namespace {

// Handles tell kernels apart by their image's index, so the new bytes stand in for that image.
Module in_place_of(const Binary& binary, const Image& image, const Buffer& bytes) {
  container::Unpacked unpacked{.storage = std::make_shared<std::uint8_t[]>(bytes.size())};
  std::ranges::copy(bytes, unpacked.storage.get());
  unpacked.bytes = {unpacked.storage.get(), bytes.size()};
  auto module = target::open_module(binary, image, std::move(unpacked), "");
  for (Kernel& kernel : module->kernels) kernel.image = image.index;
  return Module::Impl::handle_of(std::move(module));
}

}  // namespace

std::pair<Module, const Kernel*> Session::add(std::string_view listing,
                                              std::optional<std::size_t> image) {
  const std::scoped_lock one_at_a_time(adding_);
  Selection selection;
  if (image) selection.images = {*image};
  const std::vector<const Image*> images = input::Selector(binary, selection).images();
  const AssembleOptions assembling{.name = "the new kernel",
                                   .default_arch = images.size() == 1 ? images[0]->arch : "",
                                   .table = options.table,
                                   .threads = 1};
  const listing::Text text(listing, assembling);
  Faults faults;
  const listing::Outline outline = listing::find_outline(text.source, nullptr, assembling, faults);
  text.source.report(std::move(faults.list));
  const auto is_plain = [](const listing::Outline::Part& part) {
    return part.skeleton.empty() && part.removals.empty();
  };
  if (outline.kernels.size() != 1 || !outline.kernels[0].name ||
      !std::ranges::all_of(outline.parts, is_plain))
    fail(assembling.name, ": expected a listing of one `.kernel` and nothing else");
  listing::Parser().parse(text.source, assembling);  // whose messages count the caller's lines

  const ir::Function& function = outline.kernels[0];
  faults.attempt([&] { image = edit::find_home(binary, selection, function, {}); });
  text.source.report(std::move(faults.list));
  std::string own = concat(".version ", listing::kListingVersion, "\n.target ", function.arch,
                           "\n.kernel ", quote_name(function.name.value()), "\n.new\n");
  for (const listing::Outline::Part& part : outline.parts) {
    for (const ir::Variable& variable : part.variables) {
      std::string_view rest(variable.at, text.source.code().end());
      put(own, take_line(rest), "\n");
    }
  }
  put(own, function.lines, "\n.end\n");

  const Module original = binary.open(image.value());
  const Module module = in_place_of(
      binary, original.image(),
      patch_alone(original, {.allow_hazards = true}, Replacement{assembling.name, own}));
  const Kernel& kernel = module.kernels().back();
  if (kernel.name != function.name) fail(assembling.name, ": its image does not have it last");
  const Key key{kernel.image, kernel.number};
  const std::scoped_lock lock(mutex);
  const auto code = std::make_shared<Code>(targets_.of(module), module, kernel, own);
  originals_.emplace(kernel.image, original);
  added_.insert(key);
  open_[key] = code;
  keep(code);
  return {module, &kernel};
}

void Session::add_once(std::string listing, std::size_t image) {
  const std::scoped_lock one_at_a_time(adding_);
  std::pair key(image, std::move(listing));
  if (added_once_.contains(key)) return;
  add(key.second, image);
  added_once_.insert(std::move(key));
}

void Session::remove(const Module& module, const Kernel& kernel) {
  const std::scoped_lock lock(mutex);
  removed_.emplace(Key{kernel.image, kernel.number},
                   concat(".target ", module.arch(), "\n.remove ", quote_name(kernel.name), "\n"));
}

bool Session::is_removed(const Kernel& kernel) {
  const std::scoped_lock lock(mutex);
  return removed_.contains({kernel.image, kernel.number});
}

}  // namespace unkern::passes
