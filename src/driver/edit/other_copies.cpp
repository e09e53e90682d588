#include "driver/edit/other_copies.h"

#include <algorithm>

#include "input/impl.h"
#include "support/fail.h"

namespace unkern::edit {
namespace {

// Unpacking all of a large library would take many times longer than patching it.
constexpr std::uint64_t kMostBytesSearched = 6 << 20;
constexpr std::size_t kMostNotes = 10;

using Names = std::set<std::string_view>;

// In PTX, a name follows `.entry`, or `.func` and perhaps a result.
Names defined_in_ptx(std::string_view text, const Names& wanted) {
  Names found;
  for (const std::string_view keyword : {".entry ", ".func "}) {
    for (std::size_t at = 0; (at = text.find(keyword, at)) != std::string_view::npos;) {
      at = text.find_first_not_of(' ', at + keyword.size());
      if (at != std::string_view::npos && text[at] == '(')
        at = text.find_first_not_of(") ", text.find(')', at));
      if (at == std::string_view::npos) break;
      const auto name = wanted.find(text.substr(at, text.find_first_of("( \r\n", at) - at));
      if (name != wanted.end()) found.insert(*name);
    }
  }
  return found;
}

Names defined_in(const Binary& binary, const Image& image, const Names& wanted) {
  Names found;
  try {
    const Module module = binary.open(image.index);
    if (image.kind == ImageKind::kPtx) return defined_in_ptx(as_text(module.bytes()), wanted);
    for (const Kernel& kernel : module.kernels()) {
      if (const auto name = wanted.find(kernel.name); name != wanted.end()) found.insert(*name);
    }
  } catch (const Error&) {
    // What cannot be read is copied as it is, and is not this patch's concern.
  }
  return found;
}

}  // namespace

// A pass over a whole file also edits functions that the linker has dropped, and that is harmless.
void refuse_superseded(const Binary& binary, const ChangedKernels& changed) {
  const auto& storage = binary.impl().contents.storage;
  const auto is_superseded = [&](const auto& entry) { return storage[entry.first].superseded; };
  const auto refuse = [&](std::size_t image, std::string_view name, std::string_view remedy) {
    fail(input::place_of(binary, binary.images()[image]),
         ": this is relocatable code that has been linked already, so its ", quote_name(name),
         " never runs", remedy);
  };
  for (const auto& [image, names] : changed) {
    if (!storage[image].superseded) continue;
    for (const Image& linked : binary.images()) {
      if (storage[linked.index].superseded || linked.kind != binary.images()[image].kind ||
          linked.arch != binary.images()[image].arch)
        continue;
      const auto edited = changed.find(linked.index);
      for (const std::string_view name : defined_in(binary, linked, {names.begin(), names.end()})) {
        if (edited == changed.end() || !edited->second.contains(std::string(name)))
          refuse(image, name, concat("; edit the linked copy, in image ", linked.index));
      }
    }
    if (!names.empty() && std::ranges::all_of(changed, is_superseded))
      refuse(image, *names.begin(), "");
  }
}

std::vector<std::string> describe_other_copies(const Binary& binary,
                                               const ChangedKernels& changed) {
  const auto& storage = binary.impl().contents.storage;
  Names wanted;
  std::set<const std::uint8_t*> fatbins;
  for (const auto& [image, names] : changed) {
    wanted.insert(names.begin(), names.end());
    fatbins.insert(storage[image].fatbin.data());
  }
  if (wanted.empty()) return {};
  std::vector<const Image*> others;
  for (const Image& image : binary.images()) {
    if (!changed.contains(image.index)) others.push_back(&image);
  }
  std::stable_partition(others.begin(), others.end(), [&](const Image* image) {
    return fatbins.contains(storage[image->index].fatbin.data());
  });

  std::map<std::string_view, std::set<std::string>> places;
  std::uint64_t searched = 0;
  bool searched_all = true;
  for (const Image* image : others) {
    const bool is_readable = is_machine_code(image->kind) || image->kind == ImageKind::kPtx;
    if (!is_readable || searched + image->size > kMostBytesSearched) {
      searched_all = false;
      continue;
    }
    searched += image->size;
    for (const std::string_view name : defined_in(binary, *image, wanted)) {
      places[name].insert(concat(image->arch, image->kind == ImageKind::kPtx ? " as PTX" : "",
                                 " (image ", image->index, ")"));
    }
  }

  std::vector<std::string> notes;
  for (const auto& [name, where] : places) {
    if (notes.size() >= kMostNotes) break;
    notes.push_back(
        concat(binary.name(), ": ", quote_name(name), " is unchanged in ", join(where, ", ")));
  }
  if (!searched_all || places.size() > kMostNotes) {
    notes.push_back(
        concat(binary.name(),
               ": any copies in other images, as PTX or for other architectures, are unchanged"));
  }
  return notes;
}

}  // namespace unkern::edit
