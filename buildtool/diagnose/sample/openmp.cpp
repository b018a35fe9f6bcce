#include <omp.h>

int main() {
  int arrived = 0;
  int team = 0;
#pragma omp parallel num_threads(2) reduction(+ : arrived)
  {
    arrived += 1;
    if (omp_get_thread_num() == 0) team = omp_get_num_threads();
  }
  return arrived == team ? 0 : 1;
}
