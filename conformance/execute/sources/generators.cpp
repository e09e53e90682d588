// cuRAND's generators on the device, against the same ones on the host.
// MT19937 takes billions of instructions to seed, so it runs only if there is an argument.
#include <curand.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "verdict.h"

constexpr std::size_t kCount = 20'000;

struct Kind {
  const char* name;
  curandRngType_t type;
  bool has_64_bits = false;
};

class Twins {
 public:
  explicit Twins(const Kind& kind) : name_(kind.name) {
    curandCreateGenerator(&device_, kind.type);
    curandCreateGeneratorHost(&host_, kind.type);
    for (curandGenerator_t generator : {device_, host_}) {
      if (kind.type < CURAND_RNG_QUASI_DEFAULT) {
        curandSetPseudoRandomGeneratorSeed(generator, 2027);
      } else {
        curandSetQuasiRandomGeneratorDimensions(generator, 4);
      }
    }
  }
  ~Twins() {
    curandDestroyGenerator(device_);
    curandDestroyGenerator(host_);
  }

  template <typename T, typename... More>
  void compare(const char* what, double tolerance,
               curandStatus_t (*generate)(curandGenerator_t, T*, std::size_t, More...),
               More... more) {
    std::vector<T> expected(kCount), found(kCount);
    void* numbers = nullptr;
    cudaMalloc(&numbers, kCount * sizeof(T));
    const bool ran =
        generate(host_, expected.data(), kCount, more...) == CURAND_STATUS_SUCCESS &&
        generate(device_, static_cast<T*>(numbers), kCount, more...) == CURAND_STATUS_SUCCESS;
    cudaMemcpy(found.data(), numbers, kCount * sizeof(T), cudaMemcpyDeviceToHost);
    cudaFree(numbers);
    const auto agree = [&](T a, T b) {
      return a == b || std::abs(double(a) - double(b)) < tolerance;
    };
    verdict((name_ + " " + what).c_str(),
            ran && std::equal(found.begin(), found.end(), expected.begin(), agree));
  }

 private:
  std::string name_;
  curandGenerator_t device_ = nullptr;
  curandGenerator_t host_ = nullptr;
};

int main(int argc, char**) {
  const Kind kinds[] = {
      {"Philox", CURAND_RNG_PSEUDO_PHILOX4_32_10},
      {"XORWOW", CURAND_RNG_PSEUDO_XORWOW},
      {"MRG32k3a", CURAND_RNG_PSEUDO_MRG32K3A},
      {"MTGP32", CURAND_RNG_PSEUDO_MTGP32},
      {"MT19937", CURAND_RNG_PSEUDO_MT19937},
      {"Sobol32", CURAND_RNG_QUASI_SOBOL32},
      {"scrambled Sobol32", CURAND_RNG_QUASI_SCRAMBLED_SOBOL32},
      {"Sobol64", CURAND_RNG_QUASI_SOBOL64, true},
      {"scrambled Sobol64", CURAND_RNG_QUASI_SCRAMBLED_SOBOL64, true},
  };
  for (const Kind& kind : kinds) {
    if (kind.type == CURAND_RNG_PSEUDO_MT19937 && argc == 1) continue;
    Twins twins(kind);
    if (kind.has_64_bits) {
      twins.compare("bits", 0, curandGenerateLongLong);
    } else {
      twins.compare("bits", 0, curandGenerate);
    }
    twins.compare("uniform", 0, curandGenerateUniform);
    // The host has other logarithms and sines than the device.
    twins.compare("normal", 1e-4, curandGenerateNormal, 0.0F, 1.0F);
    // The host's MTGP32 rounds its doubles to floats.
    const double tolerance = kind.type == CURAND_RNG_PSEUDO_MTGP32 ? 1e-6 : 1e-9;
    twins.compare("normal double", tolerance, curandGenerateNormalDouble, 0.0, 1.0);
  }
  return wrong_answers != 0;
}
