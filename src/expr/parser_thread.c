/* Readies libpg_query for the calling thread. Its own way takes a new pthread key for each thread and never gives one
 * back, so after a thousand jobs no library could get a key. These are the same steps with one key for all threads. */
#include "expr/parser.h"

#include <pg_query.h>
#include <pthread.h>
#include <signal.h>

enum { PG_ENCODING_UTF8 = 6 };

extern _Thread_local sig_atomic_t pg_query_initialized;
void MemoryContextInit(void);
void SetDatabaseEncoding(int encoding);

static pthread_key_t exit_key;

static void on_thread_exit(G_GNUC_UNUSED void *unused)
{
    pg_query_exit();
}

static void make_key(void)
{
    if (pthread_key_create(&exit_key, on_thread_exit) != 0)
        g_error("no pthread key is left");
}

void parser_prepare_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (pg_query_initialized)
        return;
    pg_query_initialized = 1;
    MemoryContextInit();
    SetDatabaseEncoding(PG_ENCODING_UTF8);
    pthread_once(&once, make_key);
    pthread_setspecific(exit_key, &exit_key);
}
