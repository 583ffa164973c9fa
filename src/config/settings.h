/* The settings in force for a store or for one cube: the defaults, then config.ini, then override.ini. */
#pragma once

#include "base/codec.h"
#include "base/memory.h"
#include "base/zone.h"

typedef enum { ALGORITHM_AUTO, ALGORITHM_LAYER, ALGORITHM_INMEM } BuildAlgorithm;
typedef enum { ENGINE_LOCAL, ENGINE_SPARK } BuildEngine;
typedef enum { LOCK_KIND_FILE, LOCK_KIND_ZOOKEEPER } LockKind;

/* One key below a prefix such as `source-conf.`, without the prefix. */
typedef struct {
    const char *key, *value;
} SettingPair;

typedef struct {
    const SettingPair *items; /* each key once */
    size_t count;
} SettingPairs;

/* Immutable, and shared by threads. Lists end with NULL and are never NULL themselves. */
typedef struct {
    struct {
        const Zone *timezone; /* NULL for `auto`; see settings_zone */
        bool shift_time;
        uint64_t cache_bytes;      /* 0: no cache */
        int64_t timeout_ms;        /* 0: none */
        uint64_t max_result_bytes; /* 0: no limit */
        int64_t max_age_ms;        /* 0: none */
    } query;
    struct {
        BuildAlgorithm algorithm;
        BuildEngine engine;
        uint64_t memory_bytes;
        unsigned threads; /* 0: every core */
        const char *queue;
        bool watch;
        Codec spill_codec;
    } build;
    struct {
        uint64_t split_bytes; /* 0: files are neither cut nor bundled */
        SettingPairs conf;
    } spark;
    struct {
        double budget; /* times the flat table's size */
    } planner;
    struct {
        Grain period;         /* GRAIN_NONE for `auto` */
        int64_t retention_ms; /* 0: forever */
    } segment;
    struct {
        uint64_t shard_bytes;
        Codec codec, flat_codec;
    } storage;
    SettingPairs source_conf;
    const char *source_queue; /* the queue for reading sources; empty if none */
    struct {
        const char *const *read, *const *build, *const *edit;
    } access;
    struct {
        uint64_t memory_bytes;
        const char *const *source_roots;
        LockKind lock;
        const char *zookeeper;
    } server;
    struct {
        bool enabled, starttls;
        const char *host, *username, *password, *sender, *ca_file; /* empty if not set */
        const char *const *admins;
    } mail;
    struct {
        int64_t deadline_ms, query_cancel_period_ms;
    } shutdown;
} Settings;

/* The text of config.ini or override.ini, and its name for errors and origins. */
typedef struct {
    const char *file;
    const char *text;
} SettingsLayer;

/* Either layer may be NULL, and with both NULL it cannot fail. Global keys are refused in `override`. */
const Settings *settings_new(const SettingsLayer *config, const SettingsLayer *override, Error *error);
const Settings *settings_ref(const Settings *settings);
void settings_unref(const Settings *settings);

static inline void settings_unref_at(const Settings **settings)
{
    settings_unref(*settings);
}
#define AUTO_SETTINGS __attribute__((cleanup(settings_unref_at))) const Settings

/* The zone of a query that names none. `cube_zone` is the definition's, or NULL. */
const Zone *settings_zone(const Settings *settings, const Zone *cube_zone);

unsigned settings_queue_jobs(const Settings *settings, const char *queue);

/* Whether the value must not be shown. */
bool setting_is_secret(SettingPair pair);

/* The text of effective.ini, which shows no password; g_free it. */
char *settings_effective(const Settings *settings);

/* A new config.ini, which lists every key with its default in comments, or a new override.ini; g_free it. */
char *settings_template(bool is_global);

/* Of three versions of override.ini: fails, naming the line, if a key that only the store's owner may change differs
 * from `trusted` in `override`, and that difference is already in `theirs`, which another user wrote. */
bool settings_keep_privileges(const SettingsLayer *override, const char *trusted, const char *theirs, Error *error);

/* Whether the text of an INI file, comments included, names a key that may hold a password. */
bool settings_name_secret(const char *text);
