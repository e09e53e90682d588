/* Each line comment is what must be recovered of the function below it. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
typedef struct { long words[12]; } Big;
typedef struct { float x, y; } Point;
int total;
float* volatile device;

// scale f4(p i4 f4)
float scale(const float* x, int i, float by) { return x[i] * by; }
// widen f8(i8 f4 f8)
double widen(long n, float a, double b) { return n + a * b; }
// second f4(f8)
float second(Point p) { return p.y; }
// extended f16(f16)
long double extended(long double x) { return x * x; }
// copy v(p p)
void copy(Big* to, const Big* from) { *to = *from; }
// duplicate p(p i8)
void* duplicate(const void* from, size_t size) { return memcpy(malloc(size), from, size); }
// release v(p)
void release(void* p) { free(p); }
// quotient i4(i4 i4)
unsigned quotient(unsigned a, unsigned b) { return a / b; }
// skips i4(i8 i8 i4)
static int square(int x) { return x * x; }
int skips(int a, int b, int c) { return square(c); }
// backwards i4(p i8)
__attribute__((noinline)) static void launch(float* x) { device = x; }
int backwards(float* x, long n) { launch(x); while (n > 0) launch(x - --n * n); return 0; }
// many i8(i4 i4 i4 i4 i4 i4 i4 p i8)
long many(int a, int b, int c, int d, int e, int f, int g, int* h, long i) {
  return a * b + c * d + e * f + g * *h * i;
}
// sparing i4(i4 i8? i8? i8? i8? i8? i8 i8 p)
int sparing(int a, int b, int c, int d, int e, int f, int g, int h, int* i) { return a * *i; }
// through_plt i8(i4 i4 i4 i4 i4 i4 i4 p i8)
long through_plt(int a, int b, int c, int d, int e, int f, int g, int* h, long i) {
  return many(a, b, c, d, e, f, g, h, i);
}
// keep i4(p m96)
int keep(Big* to, Big from) { *to = from; return 0; }
// choose i4(i4 p i4 f8)
int choose(int which, int* p, int n, double x) {
  switch (which) {
    case 0: return total;
    case 1: return puts("one") + 1;
    case 2: return *p;
    case 3: return total * n;
    case 4: return x;
    case 5: return rand() * 3;
    default: return -1;
  }
}
// sum i4(i4 ...)
int sum(int count, ...) {
  va_list list;
  va_start(list, count);
  int all = 0;
  while (count-- > 0) all += va_arg(list, int);
  va_end(list);
  return all;
}
// say i4(p ...)
int say(const char* format, ...) {
  va_list list;
  va_start(list, format);
  const int length = vprintf(format, list);
  va_end(list);
  return length;
}
// recurse i4(p i4)
int recurse(int* p, int n) { return n <= 0 ? *p : recurse(p + 1, n - 1) * recurse(p, n - 2); }
// logged i4(p i4 f8)
int logged(void* handle, int rows, double alpha) {
  printf("handle=%p rows=%d alpha=%f\n", handle, rows, alpha);
  return 0;
}
