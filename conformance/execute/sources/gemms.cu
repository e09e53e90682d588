// CUTLASS's matrix products, against three loops. SM is the number of the architecture.
// The elements are small whole numbers, so every order of additions gives the same bits.
#include <cutlass/gemm/device/gemm.h>

#if SM == 90
#include <cutlass/gemm/device/gemm_universal_adapter.h>

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
#endif

#include <random>

#include "verdict.h"

using cutlass::half_t;
using cutlass::gemm::GemmShape;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

// None is a whole number of tiles.
constexpr int kM = 264, kN = 144, kK = 336;
constexpr int kAlpha = 2, kBeta = -3;

template <typename T>
T* random_matrix(int size) {
  static std::mt19937 generator;
  T* elements = nullptr;
  cudaMallocManaged(&elements, size * sizeof(T));
  for (int i = 0; i < size; ++i) elements[i] = T(int(generator() % 9) - 4);
  return elements;
}

// D = alpha A B + beta C, where only B is stored by columns.
template <typename In, typename Out>
struct Problem {
  In* a = random_matrix<In>(kM * kK);
  In* b = random_matrix<In>(kK * kN);
  Out* c = random_matrix<Out>(kM * kN);
  Out* d = random_matrix<Out>(kM * kN);

  bool is_solved() const {
    if (cudaDeviceSynchronize() != cudaSuccess) return false;
    const std::vector<float> left(a, a + kM * kK), right(b, b + kK * kN);
    for (int m = 0; m < kM; ++m) {
      for (int n = 0; n < kN; ++n) {
        float sum = 0;
        for (int k = 0; k < kK; ++k) sum += left[m * kK + k] * right[n * kK + k];
        if (d[m * kN + n] != Out(kAlpha * sum + kBeta * c[m * kN + n])) return false;
      }
    }
    return true;
  }
};

template <typename In, typename Out, typename Class, typename Arch, typename... Shapes>
void check(const char* name) {
  cutlass::gemm::device::Gemm<In, RowMajor, In, ColumnMajor, Out, RowMajor, Out, Class, Arch,
                              Shapes...>
      gemm;
  const Problem<In, Out> p;
  const auto status =
      gemm({{kM, kN, kK}, {p.a, kK}, {p.b, kK}, {p.c, kN}, {p.d, kN}, {Out(kAlpha), Out(kBeta)}});
  verdict(name, status == cutlass::Status::kSuccess && p.is_solved());
}

#if SM == 90
template <typename Tile, typename Cluster, typename MainSchedule, typename EpilogueSchedule>
void check_hopper(const char* name) {
  namespace gemm = cutlass::gemm;
  namespace epilogue = cutlass::epilogue::collective;
  using cutlass::arch::OpClassTensorOp;
  using cutlass::arch::Sm90;
  using Epilogue = typename epilogue::CollectiveBuilder<
      Sm90, OpClassTensorOp, Tile, Cluster, epilogue::EpilogueTileAuto, float, float, float,
      RowMajor, 4, float, RowMajor, 4, EpilogueSchedule>::CollectiveOp;
  using Mainloop = typename gemm::collective::CollectiveBuilder<
      Sm90, OpClassTensorOp, half_t, RowMajor, 8, half_t, ColumnMajor, 8, float, Tile, Cluster,
      gemm::collective::StageCount<3>, MainSchedule>::CollectiveOp;
  using Gemm = gemm::device::GemmUniversalAdapter<
      gemm::kernel::GemmUniversal<cute::Shape<int, int, int>, Mainloop, Epilogue>>;

  const auto stride = [](std::int64_t row) {
    return cute::make_stride(row, cute::_1(), std::int64_t{0});
  };
  const Problem<half_t, float> p;
  const typename Gemm::Arguments arguments{gemm::GemmUniversalMode::kGemm,
                                           {kM, kN, kK},
                                           {p.a, stride(kK), p.b, stride(kK)},
                                           {{kAlpha, kBeta}, p.c, stride(kN), p.d, stride(kN)}};
  verdict(name, Gemm().run(arguments) == cutlass::Status::kSuccess && p.is_solved());
}
#endif

int main() {
  namespace arch = cutlass::arch;
  check<float, float, arch::OpClassSimt, arch::Sm50>("plain f32");
  check<half_t, float, arch::OpClassTensorOp, arch::Sm75, GemmShape<128, 64, 32>,
        GemmShape<64, 32, 32>, GemmShape<16, 8, 8>>("mma.sync f16");
#if SM >= 80
  check<cutlass::bfloat16_t, float, arch::OpClassTensorOp, arch::Sm80, GemmShape<128, 64, 32>,
        GemmShape<64, 32, 32>, GemmShape<16, 8, 16>>("mma.sync bf16, cp.async");
  check<std::int8_t, int, arch::OpClassTensorOp, arch::Sm80, GemmShape<64, 64, 64>,
        GemmShape<32, 32, 64>, GemmShape<16, 8, 32>>("mma.sync s8, cp.async");
#endif
#if SM == 90
  using cute::_1, cute::_2, cute::_64, cute::_128, cute::Shape;
  check_hopper<Shape<_128, _64, _64>, Shape<_2, _1, _1>,
               cutlass::gemm::KernelTmaWarpSpecializedCooperative,
               cutlass::epilogue::TmaWarpSpecializedCooperative>("TMA and wgmma, in clusters");
#endif
  return wrong_answers != 0;
}
