#include "input/names.h"

#include "input/impl.h"
#include "support/parallel.h"
#include "support/spelling.h"
#include "target/images.h"

namespace unkern::input {
namespace {

constexpr std::size_t kSuggestions = 5;

// Template names run to thousands of characters, and comparing costs the product of two lengths.
constexpr std::size_t kMaxWanted = 64;
constexpr std::size_t kMaxCompared = 256;

/// Ordered by distance, then shortest first.
using Ranking = std::set<std::tuple<std::size_t, std::size_t, std::string>>;

void trim(Ranking& ranking) {
  while (ranking.size() > kSuggestions) ranking.erase(std::prev(ranking.end()));
}

std::string without_stars(std::string_view text, std::size_t limit) {
  std::string result(text.substr(0, limit));
  std::erase(result, '*');
  return result;
}

Ranking rank(const Module& module, std::string_view wanted) {
  const std::string key = without_stars(wanted, kMaxWanted);
  Ranking ranking;
  for (const Kernel& kernel : module.kernels()) {
    std::string name = wanted.starts_with("_Z") ? std::string(kernel.name) : kernel.demangled();
    const std::size_t length = name.size();
    const std::size_t edits =
        edit_distance(key, without_stars(name, kMaxCompared), NameMatch::kPart);
    ranking.emplace(edits, length, std::move(name));
    trim(ranking);
  }
  return ranking;
}

constexpr std::size_t kHeadSize = 128 << 10;  // zstd unpacks blocks of this size
constexpr std::size_t kMostNames = 16;

}  // namespace

std::vector<std::string> nearest_names(const Binary& binary, std::span<const Image* const> images,
                                       std::string_view wanted, unsigned threads) {
  const OrderedLoop loop(images.size(), threads);
  std::vector<Ranking> rankings(loop.slots());
  Ranking best;
  loop.run(
      [&](std::size_t task, std::size_t /*worker*/, std::size_t slot) {
        rankings[slot].clear();
        if (!is_machine_code(images[task]->kind)) return;
        try {
          rankings[slot] = rank(binary.open(images[task]->index), wanted);
        } catch (const Error&) {
          // A corrupt image has no names to offer, and was reported when it was first opened.
        }
      },
      [&](std::size_t /*task*/, std::size_t slot) {
        best.merge(rankings[slot]);
        trim(best);
      });

  std::vector<std::string> names;
  for (const auto& [edits, length, name] : best) names.push_back(printable(name));
  return names;
}

bool may_hold(const Binary& binary, const Image& image, std::span<const std::string_view> names) {
  const auto string_tables_in = target::vendor_of(image.kind).string_tables;
  if (string_tables_in == nullptr || image.compression != Compression::kZstd ||
      image.size <= kHeadSize || names.size() > kMostNames)
    return true;
  const container::Storage& storage = binary.impl().contents.storage[image.index];
  if (!storage.entry) return true;
  const Buffer head = binary.impl().file.use([&](Bytes /*all*/) {
    return container::unpack_head(image.compression, storage.payload, kHeadSize);
  });
  const auto tables = string_tables_in(as_text(head));
  return !tables || std::ranges::any_of(names, [&](std::string_view name) {
    return memmem(tables->data(), tables->size(), name.data(), name.size()) != nullptr;
  });
}

}  // namespace unkern::input
