/* libFuzzer's entry. FUZZ_TARGET names the target, and FUZZ_FOLDER an empty folder. */
#include "targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    const Target *target = targets;
    while (target->name && g_strcmp0(target->name, g_getenv("FUZZ_TARGET")) != 0)
        target++;
    if (!target->name)
        g_error("FUZZ_TARGET names no target");
    target_run(target, g_getenv("FUZZ_FOLDER"), (Slice){(const char *)data, bytes});
    return 0;
}
