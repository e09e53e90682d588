// The matrix products of four warps: PTX's `wgmma`.
//
// Each warp computes its 16 rows when it issues the product, and holds the shared memory that it
// has read until its wait. The four leave a wait together, since one thread may then speak for them
// all.

#include "target/nvidia/execute/access.h"
#include "target/nvidia/execute/bulk_memory.h"
#include "target/nvidia/execute/fragments.h"
#include "target/nvidia/execute/meanings.h"
#include "target/nvidia/execute/products.h"

namespace unkern::execute {
namespace {

constexpr unsigned kSlabs = 2;
constexpr unsigned kMostTiles = 32;

/// Where a matrix lies in shared memory, as the PTX manual's "Matrix Descriptor" has it.
class Descriptor {
 public:
  Descriptor(u64 bits, bool is_transposed)
      : start_(field(bits)),
        leading_(field(bits >> 16)),
        stride_(field(bits >> 32)),
        span_(bits >> 62 == 0 ? kMatrixRowSize : 256 >> (bits >> 62)),
        is_transposed_(is_transposed) {
    if ((bits >> 49 & 7) != 0 && span_ != kMatrixRowSize)
      trap(Cause::kNotImplemented, 0,
           "uses a matrix descriptor with a base offset, which is not implemented");
  }

  /// Of one row of a core matrix. Tiles go along M or N, and slabs along K.
  u32 offset(unsigned tile, unsigned slab, unsigned row) const {
    return swizzled(start_ + corner(tile, slab) + row * span_, span_);
  }
  bool is_transposed() const { return is_transposed_; }

 private:
  static u32 field(u64 bits) { return (bits & 0x3fff) << 4; }

  u32 corner(unsigned tile, unsigned slab) const {
    if (span_ == kMatrixRowSize) return tile * stride_ + slab * leading_;
    if (!is_transposed_) return tile * stride_ + slab * kMatrixRowSize;
    const u32 along = tile * kMatrixRowSize;
    return along % span_ + along / span_ * leading_ + slab * stride_;
  }

  u32 start_;
  u32 leading_;
  u32 stride_;
  u32 span_;  // of the swizzle, and so from one row to the next
  bool is_transposed_;
};

/// Reads the slabs of one tile, or of two in a row.
void load_tiles(Warp& warp, const Descriptor& descriptor, unsigned first, unsigned count,
                Row* slabs) {
  const Mask lanes = kAllLanes >> (kLanes - 8 * kSlabs * count);
  const Access access{kMatrixRowSize, Use::kRead};
  Row offsets{};
  for (unsigned i = 0; i < kSlabs * count; ++i) {
    for (unsigned row = 0; row < 8; ++row)
      offsets[8 * i + row] = descriptor.offset(first + i / kSlabs, i % kSlabs, row);
  }
  SharedMemory& shared = warp.block.shared;
  const Pointers rows = locate_in_own_block(warp, offsets, lanes, access);
  for (unsigned i = 0; i < kSlabs * count; ++i) {
    slabs[i] = load_matrix(&rows[8 * i]);
    if (descriptor.is_transposed()) slabs[i] = transposed(slabs[i]);
  }
  for_each_lane(lanes, [&](unsigned lane) {
    shared.hold(warp.async.open_products.emplace_back(
        SharedMemory::Hold{offsets[lane], kMatrixRowSize, SharedMemory::kOutgoing}));
  });
}

Warpgroup& warpgroup_of(Warp& warp, Mask mask) {
  require_whole_warp(mask);
  const unsigned index = warp.index / Warpgroup::kWarps;
  if ((index + 1) * Warpgroup::kWarps > warp.block.warps.size())
    trap(Cause::kIllegal, 0, "is in a warpgroup that has fewer than four warps");
  return warp.block.async.warpgroups[index];
}

void commit(Warp& warp) {
  warp.async.product_groups.push_back(
      {&warp.block.shared, std::exchange(warp.async.open_products, {})});
}

struct GroupProduct {
  Product product;
  unsigned tiles = 0;
  Out out;
  std::optional<In<>> a;  // unless it is in shared memory
  In<> descriptors;       // A's and then B's
  bool transposes_a = false;
  bool transposes_b = false;
  u32 signs = 0;  // to flip in each word of A, for a negated A or B
  In<> c;
  Predicate adds;
  bool commits = false;

  void load_a(Warp& warp, std::array<Row, 2 * kSlabs>& slabs) const {
    if (a) {
      std::copy_n(warp[*a].rows, slabs.size(), slabs.begin());
    } else {
      const Descriptor descriptor(View<u64>{warp[descriptors].rows}[0], transposes_a);
      load_tiles(warp, descriptor, warp.index % Warpgroup::kWarps * 2, 2, slabs.data());
      std::swap(slabs[1], slabs[2]);
    }
    for (Row& slab : slabs) slab = each([&](u32 word) { return word ^ signs; }, slab);
  }

  void operator()(Warp& warp) const {
    std::array<Row, 2 * kSlabs> rows;
    load_a(warp, rows);
    std::array<Row, kMostTiles * kSlabs> columns;
    const Descriptor descriptor(View<u64>{warp[descriptors + 2].rows}[0], transposes_b);
    for (unsigned tile = 0; tile < tiles; tile += 2)
      load_tiles(warp, descriptor, tile, std::min(tiles - tile, 2U), &columns[tile * kSlabs]);
    Row* const sums = warp.rows + out.row;
    const std::size_t size = sizeof(Row) * tiles * product.sum_rows;
    if (warp[adds] == 0) {
      std::memset(sums->data(), 0, size);
    } else if (warp[c].rows != sums) {
      std::memmove(sums->data(), warp[c].rows, size);
    }
    product(warp, {rows.data(), columns.data(), sums, kSlabs, tiles});
    if (commits) commit(warp);
  }
};

unsigned take_tiles(Decoder& d, unsigned depth) {
  for (unsigned tiles = 1; tiles <= kMostTiles; ++tiles) {
    if (d.has(concat("64x", 8 * tiles, "x", depth))) return tiles;
  }
  d.refuse();
}

// What makes `wgmma.commit_group` where no product is at hand to carry it.
Action commit_only(Decoder& d) {
  d.require(d.take("gdesc[URZ]") && d.take("RZ") && d.take("!UPT") && d.take("gsb0"));
  return Action::scalar([](Warp& warp, Mask) { commit(warp); });
}

Action multiply(Decoder& d) {
  GroupProduct all{take_product(d)};
  const unsigned bits = all.product.bits;
  all.tiles = take_tiles(d, kSlabs * kSlabBits / bits);
  if (d.take("RZ")) return commit_only(d);
  all.out = d.out(all.tiles * all.product.sum_rows);
  bool negates = false;
  if (d.next_is(OperandKind::kRegister)) {
    negates = d.peek().text.starts_with('-');
    all.a = d.register_in(d.take().registers[0], 2 * kSlabs);
  }
  d.require(d.peek().text.starts_with("gdesc["));
  unsigned suffixes = 0;
  const auto has = [&](std::string_view suffix) {
    return d.suffix_of(suffix).has_value() && ++suffixes != 0;
  };
  negates ^= !all.a && has("negA");
  negates ^= has("negB");
  all.transposes_a = !all.a && bits == 16 && has("tnspA");
  all.transposes_b = bits == 16 && has("tnspB");
  d.require(std::ranges::count(d.peek().text, '.') == suffixes);
  all.descriptors = d.register_in(d.take().registers[0], 4);
  d.require(!negates || std::holds_alternative<FloatProduct>(all.product.arithmetic));
  all.signs = !negates ? 0 : bits == 32 ? 0x80000000 : bits == 16 ? 0x80008000 : 0x80808080;
  all.c = d.in(all.tiles * all.product.sum_rows);
  all.adds = d.optional_predicate(true);
  all.commits = d.take("gsb0");
  return [kept = d.keep(all)](Warp& warp, Mask mask) {
    warpgroup_of(warp, mask);
    (*kept)(warp);
  };
}

void await_products(Warp& warp, Mask mask, std::size_t most) {
  Warpgroup& group = warpgroup_of(warp, mask);
  std::vector<HeldBytes>& groups = warp.async.product_groups;
  for (; groups.size() > most; groups.erase(groups.begin())) groups.front().release();
  std::optional<Races>& races = warp.block.cluster.races;
  if (races) races->release(warp.rank, group.clock);
  const u64 until = ++warp.async.product_waits * Warpgroup::kWarps;
  if (++group.waits < until)
    return warp.paths.park(mask,
                           {.kind = Wait::Kind::kEvent, .counter = &group.waits, .until = until});
  for (unsigned i = 0; i < Warpgroup::kWarps && races; ++i)
    races->acquire(warp.rank - warp.index % Warpgroup::kWarps + i, group.clock);
}

// ARRIVE orders accesses to registers, which here take place at once.
Action synchronise(Decoder& d) {
  if (d.has("ARRIVE"))
    return Action::scalar([](Warp& warp, Mask mask) { warpgroup_of(warp, mask); });
  d.require(d.has("DEPBAR") && d.has("LE") && d.take("gsb0"));
  return Action::scalar(
      [most = d.number()](Warp& warp, Mask mask) { await_products(warp, mask, most); });
}

constexpr Meaning kMeanings[] = {{"HGMMA QGMMA IGMMA BGMMA", multiply}, {"WARPGROUP", synchronise}};

}  // namespace

Meanings warpgroup_product_meanings() { return kMeanings; }

}  // namespace unkern::execute
