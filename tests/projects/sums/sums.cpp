// Publishes the sum of the numbers in a file.
#include <cstdio>

double add(double a, double b);

int main(int argc, char** argv) {
  std::FILE* file = argc > 1 ? std::fopen(argv[1], "r") : nullptr;
  if (!file) return 2;
  double sum = 0;
  for (double term; std::fscanf(file, "%lf", &term) == 1;) sum = add(sum, term);
  std::printf("buildtool-number: sum %.17g abs=1e-6\n", sum);
  return std::fclose(file);
}
