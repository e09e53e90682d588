#include "target/nvidia/execute/fragments.h"

#include "target/nvidia/execute/access.h"
#include "target/nvidia/execute/meanings.h"

namespace unkern::execute {
namespace {

struct Layout {
  bool is_transposed;
  unsigned count;

  /// Each gives the address of one row.
  Mask lanes() const { return kAllLanes >> (kLanes - 8 * count); }
};

Layout take_layout(Decoder& d) {
  d.require(d.has("16"));
  return {d.exactly_one_of("M88 MT88") == 1, 1U << d.one_of("1 2 4").value_or(0)};
}

Action load_matrices(Decoder& d) {
  const Layout layout = take_layout(d);
  const Out out = d.out(layout.count);
  return [=, address = d.address(false)](Warp& warp, Mask mask) {
    require_whole_warp(mask);
    const Pointers rows =
        locate(warp, Space::kShared, address, layout.lanes(), {kMatrixRowSize, Use::kRead});
    for (unsigned i = 0; i < layout.count; ++i) {
      const Row matrix = load_matrix(&rows[8 * i]);
      warp.rows[out.row + i] = layout.is_transposed ? transposed(matrix) : matrix;
    }
  };
}

Action store_matrices(Decoder& d) {
  const Layout layout = take_layout(d);
  const Address address = d.address(false);
  return [=, in = d.in(layout.count)](Warp& warp, Mask mask) {
    require_whole_warp(mask);
    const Pointers rows =
        locate(warp, Space::kShared, address, layout.lanes(), {kMatrixRowSize, Use::kWrite});
    for (unsigned i = 0; i < layout.count; ++i) {
      const Row matrix = layout.is_transposed ? transposed(warp[in].rows[i]) : warp[in].rows[i];
      for (unsigned row = 0; row < 8; ++row)
        std::memcpy(rows[8 * i + row], &matrix[4 * row], kMatrixRowSize);
    }
  };
}

Action transpose_matrix(Decoder& d) {
  d.require(d.has("16") && d.has("MT88"));
  const Out out = d.out();
  return Action::scalar([=, in = d.in()](Warp& warp, Mask mask) {
    require_whole_warp(mask);
    warp.rows[out.row] = transposed(*warp[in].rows);
  });
}

constexpr Meaning kMeanings[] = {
    {"LDSM", load_matrices}, {"STSM", store_matrices}, {"MOVM", transpose_matrix}};

}  // namespace

Meanings fragment_meanings() { return kMeanings; }

}  // namespace unkern::execute
