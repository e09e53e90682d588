// Variables, pointers to them and calls, for what an assembler leaves to the linker. Never run.
__attribute__((visibility("default"))) extern global int elsewhere;
__attribute__((visibility("default"))) int declared(int);

global int counter = 4;
global int zeros[100];
global int* global to_elsewhere = &elsewhere;
global int* global to_zeros = &zeros[3];
constant float coefficients[] = {1, 2.5, -3, 4e9};
__attribute__((weak)) global long fallback = -3;
__attribute__((visibility("hidden"))) global short private_to_the_module[3] = {1, -2, 3};
static global char text[] = "tab\t\"quote\" ; // /* \\ \377";

__attribute__((noinline)) int defined(int x) { return x + counter++ + text[x]++; }

kernel void uses(global int* out) {
  local int tile[64];
  tile[out[0]] = defined(out[1]) + private_to_the_module[out[2]]++;
  __builtin_amdgcn_s_barrier();
  for (int i = 0; i < out[4]; ++i) out[i + 8] *= tile[i] + coefficients[out[i] & 3];
  out[0] = *to_zeros + fallback;
}

kernel void imports(global int* out) { out[0] = declared(elsewhere) + *to_elsewhere; }
