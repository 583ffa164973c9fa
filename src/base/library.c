#include "base/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static bool fail_to_load(const Library *library, Error *error)
{
    error_set(error, ERROR_UNSUPPORTED, "cannot load %s: %s", library->file, dlerror());
    return error_hint(error, "install the package that holds it");
}

static bool load(Library *library, Error *error)
{
    void *handle = dlopen(library->file, RTLD_LAZY | RTLD_LOCAL);
    if (!handle)
        return fail_to_load(library, error);
    for (size_t i = 0; library->names[i]; i++) {
        void *function = dlsym(handle, library->names[i]);
        if (!function)
            return fail_to_load(library, error);
        memcpy((char *)library->functions + i * sizeof function, (void *)&function, sizeof function);
    }
    library->is_loaded = true;
    return true;
}

bool library_load(Library *library, Error *error)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    bool is_loaded = library->is_loaded || load(library, error);
    pthread_mutex_unlock(&mutex);
    return is_loaded;
}
