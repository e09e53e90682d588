// Algorithms of Thrust and CUB, against those of the standard library.
#include <thrust/binary_search.h>
#include <thrust/copy.h>
#include <thrust/count.h>
#include <thrust/device_vector.h>
#include <thrust/extrema.h>
#include <thrust/find.h>
#include <thrust/inner_product.h>
#include <thrust/merge.h>
#include <thrust/partition.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/set_operations.h>
#include <thrust/sort.h>
#include <thrust/transform.h>
#include <thrust/unique.h>

#include <algorithm>
#include <cub/device/device_adjacent_difference.cuh>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <map>
#include <numeric>
#include <random>
#include <vector>

#include "verdict.h"

using thrust::device_vector;
using Ints = std::vector<int>;

constexpr int kCount = 50'021;  // several tiles of each algorithm, and part of another
constexpr int kRange = 10'000;

struct IsOdd {
  __host__ __device__ bool operator()(int x) const { return x % 2 != 0; }
};
struct Mix {
  __host__ __device__ int operator()(int x, int y) const { return x * 7 / (y + 1) ^ y; }
};
struct ByLastDigits {
  __host__ __device__ bool operator()(int x, int y) const { return x % 100 < y % 100; }
};

template <typename T>
std::vector<T> random_numbers(unsigned seed) {
  std::mt19937 generator(seed);
  std::vector<T> numbers(kCount);
  for (T& number : numbers) number = T(generator() % kRange);
  return numbers;
}

Ints sorted(Ints numbers) {
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

template <typename T>
T* raw(device_vector<T>& vector) {
  return vector.data().get();
}

template <typename T>
std::vector<T> fetch(device_vector<T>& vector, std::size_t count = kCount) {
  std::vector<T> copy(count);
  cudaMemcpy(copy.data(), raw(vector), count * sizeof(T), cudaMemcpyDeviceToHost);
  return copy;
}

// CUB's algorithms are called twice: for the size of their scratch space, and to work.
template <typename Algorithm>
void with_scratch(Algorithm algorithm) {
  std::size_t size = 0;
  algorithm(nullptr, size);
  device_vector<char> scratch(size);
  algorithm(raw(scratch), size);
}

const Ints a = random_numbers<int>(1), b = random_numbers<int>(2);
const Ints sorted_a = sorted(a), sorted_b = sorted(b);

void reductions() {
  device_vector<int> x = a;
  verdict("thrust::reduce", thrust::reduce(x.begin(), x.end()) == std::reduce(a.begin(), a.end()));
  verdict("thrust::count_if", thrust::count_if(x.begin(), x.end(), IsOdd()) ==
                                  std::count_if(a.begin(), a.end(), IsOdd()));
  verdict("thrust::max_element", thrust::max_element(x.begin(), x.end()) - x.begin() ==
                                     std::max_element(a.begin(), a.end()) - a.begin());
  verdict("thrust::find", thrust::find(x.begin(), x.end(), a.back()) - x.begin() ==
                              std::find(a.begin(), a.end(), a.back()) - a.begin());

  // Whole numbers, so that the order of the additions does not matter.
  const auto c = random_numbers<double>(3);
  device_vector<double> z = c;
  verdict("thrust::inner_product", thrust::inner_product(z.begin(), z.end(), z.begin(), 0.0) ==
                                       std::inner_product(c.begin(), c.end(), c.begin(), 0.0));

  const Ints ends = {0, 1, 1, 700, 20'000, kCount};
  device_vector<int> offsets = ends, out(ends.size() - 1);
  with_scratch([&](void* scratch, std::size_t& size) {
    cub::DeviceSegmentedReduce::Sum(scratch, size, raw(x), raw(out), out.size(), raw(offsets),
                                    raw(offsets) + 1);
  });
  Ints sums;
  for (std::size_t i = 1; i < ends.size(); ++i)
    sums.push_back(std::reduce(a.begin() + ends[i - 1], a.begin() + ends[i]));
  verdict("cub::DeviceSegmentedReduce", fetch(out, sums.size()) == sums);

  Ints bins(100);
  for (const int number : a) ++bins[number / (kRange / 100)];
  device_vector<int> histogram(100);
  with_scratch([&](void* scratch, std::size_t& size) {
    cub::DeviceHistogram::HistogramEven(scratch, size, raw(x), raw(histogram), 101, 0, kRange,
                                        kCount);
  });
  verdict("cub::DeviceHistogram", fetch(histogram, 100) == bins);
}

void scans() {
  device_vector<int> x = a, y = b, out(kCount);
  Ints expected(kCount);

  thrust::transform(x.begin(), x.end(), y.begin(), out.begin(), Mix());
  std::transform(a.begin(), a.end(), b.begin(), expected.begin(), Mix());
  verdict("thrust::transform", fetch(out) == expected);

  thrust::inclusive_scan(x.begin(), x.end(), out.begin());
  std::inclusive_scan(a.begin(), a.end(), expected.begin());
  verdict("thrust::inclusive_scan", fetch(out) == expected);

  with_scratch([&](void* scratch, std::size_t& size) {
    cub::DeviceAdjacentDifference::SubtractLeftCopy(scratch, size, raw(x), raw(out), kCount);
  });
  std::adjacent_difference(a.begin(), a.end(), expected.begin());
  verdict("cub::DeviceAdjacentDifference", fetch(out) == expected);
}

void selections() {
  device_vector<int> x = a, runs = sorted_a, out(kCount), more(kCount);
  Ints expected;

  auto end = thrust::copy_if(x.begin(), x.end(), out.begin(), IsOdd());
  std::copy_if(a.begin(), a.end(), std::back_inserter(expected), IsOdd());
  verdict("thrust::copy_if", fetch(out, end - out.begin()) == expected);

  Ints keys, lengths, sums;
  for (int i = 0; i < kCount; ++i) {
    if (i == 0 || sorted_a[i] != keys.back())
      keys.push_back(sorted_a[i]), lengths.push_back(0), sums.push_back(0);
    ++lengths.back();
    sums.back() += a[i];
  }
  end = thrust::unique_copy(runs.begin(), runs.end(), out.begin());
  verdict("thrust::unique_copy", fetch(out, end - out.begin()) == keys);

  end =
      thrust::reduce_by_key(runs.begin(), runs.end(), x.begin(), more.begin(), out.begin()).second;
  verdict("thrust::reduce_by_key", fetch(out, end - out.begin()) == sums);

  device_vector<int> count(1);
  with_scratch([&](void* scratch, std::size_t& size) {
    cub::DeviceRunLengthEncode::Encode(scratch, size, raw(runs), raw(more), raw(out), raw(count),
                                       kCount);
  });
  verdict("cub::DeviceRunLengthEncode", fetch(out, fetch(count, 1)[0]) == lengths);

  thrust::stable_partition(x.begin(), x.end(), IsOdd());
  expected = a;
  std::stable_partition(expected.begin(), expected.end(), IsOdd());
  verdict("thrust::stable_partition", fetch(x) == expected);
}

void sorts() {
  device_vector<int> x = a;
  thrust::sort(x.begin(), x.end());
  verdict("thrust::sort", fetch(x) == sorted_a);

  x = a;
  with_scratch([&](void* scratch, std::size_t& size) {
    cub::DeviceMergeSort::StableSortKeys(scratch, size, raw(x), kCount, ByLastDigits());
  });
  Ints expected = a;
  std::stable_sort(expected.begin(), expected.end(), ByLastDigits());
  verdict("cub::DeviceMergeSort", fetch(x) == expected);

  auto keys = random_numbers<float>(4);
  for (float& key : keys) key = (key - kRange / 2) / 7;
  std::multimap<float, int, std::greater<>> pairs;
  for (int i = 0; i < kCount; ++i) pairs.emplace(keys[i], b[i]);
  expected.clear();
  for (const auto& pair : pairs) expected.push_back(pair.second);
  device_vector<float> keys_in = keys, keys_out(kCount);
  device_vector<int> values = b;
  with_scratch([&](void* scratch, std::size_t& size) {
    cub::DeviceRadixSort::SortPairsDescending(scratch, size, raw(keys_in), raw(keys_out),
                                              raw(values), raw(x), kCount);
  });
  verdict("cub::DeviceRadixSort", fetch(x) == expected);
}

void on_sorted_ranges() {
  device_vector<int> x = sorted_a, y = sorted_b, out(2 * kCount);
  const Ints &p = sorted_a, &q = sorted_b;
  Ints expected;

  thrust::merge(x.begin(), x.end(), y.begin(), y.end(), out.begin());
  std::merge(p.begin(), p.end(), q.begin(), q.end(), std::back_inserter(expected));
  verdict("thrust::merge", fetch(out, 2 * kCount) == expected);

  const auto end = thrust::set_intersection(x.begin(), x.end(), y.begin(), y.end(), out.begin());
  expected.clear();
  std::set_intersection(p.begin(), p.end(), q.begin(), q.end(), std::back_inserter(expected));
  verdict("thrust::set_intersection", fetch(out, end - out.begin()) == expected);

  y = b;
  thrust::lower_bound(x.begin(), x.end(), y.begin(), y.end(), out.begin());
  expected.clear();
  for (const int key : b) expected.push_back(std::lower_bound(p.begin(), p.end(), key) - p.begin());
  verdict("thrust::lower_bound", fetch(out) == expected);
}

int main() {
  reductions();
  scans();
  selections();
  sorts();
  on_sorted_ranges();
  return wrong_answers != 0;
}
