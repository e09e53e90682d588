// The hash tables have the sizes and the order that lld gives them.

#include "object/elf/symbol_tables.h"

#include <bit>
#include <numeric>

namespace unkern::elf {
namespace {

std::uint32_t sysv_hash_of(std::string_view name) {
  std::uint32_t hash = 0;
  for (const unsigned char c : name) {
    hash = (hash << 4) + c;
    hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
  }
  return hash;
}

std::uint32_t gnu_hash_of(std::string_view name) {
  std::uint32_t hash = 5381;
  for (const unsigned char c : name) hash = hash * 33 + c;
  return hash;
}

bool is_local(const Model::Symbol& symbol) {
  return ELF64_ST_BIND(symbol.entry.st_info) == STB_LOCAL;
}

void set_size_of_names(Model::Section& dynamic, std::uint64_t size) {
  Buffer& bytes = dynamic.content.edit();
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Elf64_Dyn)) {
    if (read_at<Elf64_Dyn>(bytes, at, dynamic.name).d_tag == DT_STRSZ)
      write_at(bytes, at, Elf64_Dyn{DT_STRSZ, {size}}, dynamic.name);
  }
}

// Of a section that belongs to a table of symbols. `new_indices` has 0 for those that are dropped.
void renumber_symbols(Model::Section& section, std::span<const Model::Symbol> old,
                      std::span<const std::uint32_t> new_indices) {
  constexpr Elf64_Word kTakenAddresses = 0x6fff4c03;  // SHT_LLVM_ADDRSIG
  const auto renumber = [&](std::uint32_t& symbol) {
    if (symbol >= old.size()) fail(printable(section.name), ": there is no symbol ", symbol);
    if (symbol != 0 && new_indices[symbol] == 0 && !section.name.starts_with(".rela.debug_"))
      fail("`", printable(old[symbol].name), "` cannot be removed, since ", printable(section.name),
           " still refers to it");
    symbol = new_indices[symbol];
  };
  if (section.has_relocations()) {
    std::vector<Relocation> relocations = section.relocations();
    for (Relocation& relocation : relocations) renumber(relocation.symbol);
    section.set_relocations(relocations);
  } else if (section.header.sh_type == SHT_GROUP) {
    renumber(section.header.sh_info);
  } else if (section.header.sh_type == kTakenAddresses) {
    section.header.sh_link = 0;  // as objcopy leaves it, which tells a linker to ignore it
  } else {
    fail(printable(section.name), ": it goes by the numbers of symbols, and is not read");
  }
}

}  // namespace

// Two counts, the buckets, and a chain for each symbol.
Buffer make_hash_table(std::span<const Model::Symbol> symbols) {
  const Elf32_Word count = symbols.size();
  std::vector<Elf32_Word> words(2 + 2 * std::size_t{count});
  words[0] = words[1] = count;
  for (Elf32_Word i = 1; i < count; ++i)
    words[2 + count + i] = std::exchange(words[2 + sysv_hash_of(symbols[i].name) % count], i);
  return to_buffer(bytes_of_all(words));
}

// Four counts, a Bloom filter, the buckets, and the hash of each symbol that can be looked up.
// Those come last in their table, bucket by bucket.
GnuHashTable make_gnu_hash_table(std::span<const Model::Symbol> symbols) {
  constexpr std::uint32_t kFilterShift = 26;
  constexpr std::size_t kFilterBits = 12;  // for each symbol
  std::vector<std::uint32_t> order(symbols.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<std::uint32_t> hashes;
  for (const Model::Symbol& symbol : symbols) hashes.push_back(gnu_hash_of(symbol.name));
  const std::span hashed(std::ranges::stable_partition(order, [&](std::uint32_t i) {
    return is_local(symbols[i]) || symbols[i].entry.st_shndx == SHN_UNDEF;
  }));
  const Elf32_Word first = symbols.size() - hashed.size();
  std::vector<Elf32_Word> buckets(std::max<std::size_t>(hashed.size() / 4, 1));
  std::vector<std::uint64_t> filter(std::bit_ceil(hashed.size() * kFilterBits / 64 + 1));
  const auto bucket_of = [&](std::uint32_t i) { return hashes[i] % buckets.size(); };
  std::ranges::stable_sort(hashed, {}, bucket_of);

  std::vector<Elf32_Word> chains(hashed.size());
  for (std::size_t i = hashed.size(); i-- > 0;) {
    const std::uint32_t hash = hashes[hashed[i]];
    filter[hash / 64 % filter.size()] |= 1ULL << hash % 64 | 1ULL << (hash >> kFilterShift);
    const bool ends_bucket = std::exchange(buckets[bucket_of(hashed[i])], first + i) == 0;
    chains[i] = ends_bucket ? hash | 1 : hash & ~1U;
  }
  const Elf32_Word counts[] = {static_cast<Elf32_Word>(buckets.size()), first,
                               static_cast<Elf32_Word>(filter.size()), kFilterShift};
  Buffer content = to_buffer(bytes_of(counts));
  for (const Bytes part : {bytes_of_all(filter), bytes_of_all(buckets), bytes_of_all(chains)})
    append(content, part);
  return {std::move(content), std::move(order)};
}

void edit_dynamic_symbols(Model& model, std::span<const Model::Symbol> added,
                          const SymbolFilter& is_dropped) {
  const auto table = std::ranges::find(model.sections, Elf64_Word{SHT_DYNSYM},
                                       [](const auto& one) { return one.header.sh_type; });
  if (table == model.sections.end()) return;
  const std::vector<Model::Symbol> old = model.symbols_in(*table);
  if (old.empty()) fail(printable(table->name), ": it lacks its first entry");
  std::vector<Model::Symbol> symbols;
  std::vector<std::uint32_t> old_indices;
  for (std::uint32_t i = 0; i < old.size(); ++i) {
    if (i != 0 && is_dropped(old[i])) continue;
    symbols.push_back(old[i]);
    old_indices.push_back(i);
  }
  if (added.empty() && symbols.size() == old.size()) return;
  Content& old_names = model.sections[table->header.sh_link].content;
  Buffer names = to_buffer(old_names.bytes());
  for (const Model::Symbol& symbol : added) {
    symbols.emplace_back(symbol).entry.st_name = names.size();
    append(names, as_bytes(symbol.name));
    names.push_back(0);
  }
  const GnuHashTable gnu = make_gnu_hash_table(symbols);

  std::vector<Model::Symbol> fresh;
  std::vector<std::uint32_t> new_indices(old.size());
  Buffer entries;
  for (const std::uint32_t i : gnu.order) {
    if (i < old_indices.size()) new_indices[old_indices[i]] = fresh.size();
    append(entries, bytes_of(fresh.emplace_back(symbols[i]).entry));
  }
  for (Model::Section& section : model.sections) {
    const Elf64_Word type = section.header.sh_type;
    if (type == SHT_DYNAMIC) set_size_of_names(section, names.size());
    if (section.header.sh_link != table - model.sections.begin()) continue;
    if (type == SHT_HASH || type == SHT_GNU_HASH) {
      section.content = Content(type == SHT_HASH ? make_hash_table(fresh) : gnu.content);
    } else {
      renumber_symbols(section, old, new_indices);
    }
  }
  table->header.sh_info = std::ranges::count_if(fresh, is_local);
  table->content = Content(std::move(entries));
  if (!added.empty()) old_names = Content(std::move(names));
}

void drop_symbols(Model& model, const std::vector<bool>& is_dropped) {
  const std::size_t table = model.symbol_section();
  if (table == 0) return;
  std::vector<Model::Symbol> kept;
  std::vector<std::uint32_t> new_indices(model.symbols.size());
  for (std::size_t i = 0; i < model.symbols.size(); ++i) {
    if (is_dropped[i]) continue;
    new_indices[i] = kept.size();
    kept.push_back(model.symbols[i]);
  }
  for (Model::Section& section : model.sections) {
    if (section.header.sh_link == table) renumber_symbols(section, model.symbols, new_indices);
  }
  model.sections[table].header.sh_info = std::ranges::count_if(kept, is_local);
  model.symbols = std::move(kept);
}

}  // namespace unkern::elf
