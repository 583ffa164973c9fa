#include "base/cpu.h"

#include <stdlib.h>

static bool detect_avx2(void)
{
#ifdef HAVE_AVX2_KERNELS
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("pclmul");
#else
    return false;
#endif
}

bool cpu_has_avx2(void)
{
    static _Atomic int answer = -1;
    if (answer < 0)
        answer = detect_avx2() && !getenv("CUBOIDFS_PORTABLE");
    return answer;
}
