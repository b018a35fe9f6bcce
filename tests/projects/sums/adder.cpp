// The sum of two numbers, or the fault that the build planted.
#include <cstdlib>

#ifdef FAULT_compile
#error planted
#endif

double add(double a, double b) {
#if defined(FAULT_rounding)
  return a + b + 1e-9;
#elif defined(FAULT_sign)
  return a - b;
#elif defined(FAULT_crash)
  std::exit(1);
#elif defined(FAULT_skip)
  std::exit(77);
#else
  return a + b;
#endif
}
