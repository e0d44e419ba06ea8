"""The most f32 operations that one core can do in a second."""

import subprocess
import tempfile

SOURCE = r"""
#include <stdio.h>
#include <time.h>
#if defined __AVX512F__
enum { LANES = 16 };
#elif defined __AVX__
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif
typedef float Vector __attribute__((vector_size(4 * LANES)));
enum { SUMS = 12, ROUNDS = 2000000 };
volatile Vector outside;

int main(void) {
  double least = 1e9;
  for (int turn = 0; turn < 100; ++turn) {
    Vector factor = outside, sums[SUMS];
    for (int i = 0; i < SUMS; ++i) sums[i] = outside;
    clock_t start = clock();
    for (int round = 0; round < ROUNDS; ++round)
      for (int i = 0; i < SUMS; ++i) sums[i] = sums[i] * factor + factor;
    for (int i = 0; i < SUMS; ++i) outside = sums[i];
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    least = seconds < least ? seconds : least;
  }
  printf("%f", 2e-9 * LANES * SUMS * ROUNDS / least);
}
"""


def gigaflops() -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = ["clang-22", "-O3", "-march=native", "-xc", "-", "-o", f"{folder}/peak"]
        subprocess.run(command, input=SOURCE, text=True, check=True)
        return float(subprocess.check_output([f"{folder}/peak"]))
