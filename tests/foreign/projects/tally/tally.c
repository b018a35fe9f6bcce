// Prints a count, and how it was built.
#include <stdio.h>

int count(void);

int main(void) {
  printf("%d %s\n", count(), UNIT);
#ifdef LOUD
  puts("loud");
#endif
#ifdef EXTRA
  puts("extra");
#endif
#ifdef __clang__
  puts("clang");
#endif
#ifdef _MSC_VER
  puts("msvc");
#endif
#ifdef __SANITIZE_ADDRESS__
  puts("sanitized");
#endif
#if defined(__GNUC__) && !defined(__OPTIMIZE__)
  puts("unoptimised");
#endif
  return 0;
}
