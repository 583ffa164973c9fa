/* Choosing vector instructions at run time. */
#pragma once

#include <stdbool.h>

#if defined(__x86_64__)
#define HAVE_AVX2_KERNELS 1
/* For a function written with intrinsics. Call it only if cpu_has_avx2. */
#define TARGET_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt,lzcnt,pclmul")))
#endif

/* For a static function with plain loops, compiled once for each instruction set and picked by the loader.
 * ThreadSanitizer cannot run the loader's resolvers. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define VECTORIZED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), optimize("O3")))
#else
#define VECTORIZED
#endif

/* False if CUBOIDFS_PORTABLE is set, so that tests can run the portable kernels. */
bool cpu_has_avx2(void);
