/* The one table of settings, from which validation, effective.ini and the commented config.ini all come. */
#pragma once

#include "config/settings.h"

/* Reads `text` into a member of Settings. The error need not name the key. */
typedef bool SettingParser(Arena *arena, const char *text, void *member, Error *error);

enum {
    SETTING_GLOBAL = 1,     /* refused in override.ini */
    SETTING_PRIVILEGED = 2, /* only the store's owner may change it */
    SETTING_VERBATIM = 4,   /* quotes and # are part of its value */
};

typedef struct {
    const char *key; /* a `*` stands for any name; such a row has no member and no default */
    SettingParser *parse;
    size_t offset;
    const char *default_text;
    unsigned flags;
    const char *help;
} SettingRow;

#define SOURCE_CONF_PREFIX "source-conf."
#define SPARK_CONF_PREFIX "spark-conf."

extern const SettingRow setting_rows[];
extern const size_t setting_row_count;

/* NULL if no row matches. */
const SettingRow *setting_find(const char *key);

static inline bool setting_is_pattern(const SettingRow *row)
{
    return !row->default_text;
}

/* Rewrites a line of Kylin's or Impala's as one of ours, and leaves any other as it is.
 * False for a key of Kylin's that has no meaning here. */
bool setting_translate(Arena *arena, const char **key, const char **value);

/* The smaller of the host's memory and the limits of this process's control groups. */
uint64_t host_memory_bytes(void);
/* The same, with /proc and /sys taken from below `root`. */
uint64_t host_memory_bytes_at(const char *root);
