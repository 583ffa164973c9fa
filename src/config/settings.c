#include "config/settings.h"

#include "config/ini.h"
#include "config/setting_table.h"

#include <stdatomic.h>

/* The last word on one key. */
typedef struct {
    const SettingRow *row; /* NULL for a key of Kylin's that is ignored */
    const char *key, *value;
    const char *file; /* NULL for a default */
    uint64_t line;
    const char *alias; /* as it was written, if that differs */
} Choice;

typedef struct {
    Settings settings;
    _Atomic unsigned references;
    Arena *arena;
    Choice *choices;
    size_t choice_count;
    GHashTable *positions; /* key to index + 1 */
} Layers;

static const Layers *layers_of(const Settings *settings)
{
    return (const Layers *)settings;
}

static Choice *find_choice(const Layers *layers, const char *key)
{
    size_t position = GPOINTER_TO_SIZE(g_hash_table_lookup(layers->positions, key));
    return position ? &layers->choices[position - 1] : NULL;
}

static void choose(Layers *layers, Choice choice)
{
    Choice *earlier = find_choice(layers, choice.key);
    if (earlier) {
        *earlier = choice;
        return;
    }
    ARENA_PUSH(layers->arena, layers->choices, layers->choice_count, choice);
    g_hash_table_insert(layers->positions, (char *)choice.key, GSIZE_TO_POINTER(layers->choice_count));
}

static bool apply(Layers *layers, Choice choice, Error *error)
{
    max_align_t unused;
    bool is_pattern = setting_is_pattern(choice.row);
    void *member = is_pattern ? (void *)&unused : (char *)&layers->settings + choice.row->offset;
    if (!choice.row->parse(layers->arena, choice.value, member, error)) {
        Error cause = *error;
        error_set(error, ERROR_INVALID, "\"%s\": %s", choice.alias ? choice.alias : choice.key, cause.message);
        return error_hint(error, "%s", cause.hint);
    }
    if (!is_pattern)
        choice.key = choice.row->key;
    choose(layers, choice);
    return true;
}

static bool refuse_unknown(const char *key, Error *error)
{
    g_autofree const char **keys = g_new(const char *, setting_row_count);
    for (size_t i = 0; i < setting_row_count; i++)
        keys[i] = setting_rows[i].key;
    error_set(error, ERROR_INVALID, "unknown setting \"%s\"", key);
    error_hint(error, "effective.ini lists every setting");
    return error_suggest(error, key, keys, setting_row_count);
}

/* What follows a space or a colon in a key is the value of a line that lacks its "=", and may be a password.
 * So may a word that stands alone. */
static bool check_shape(const char *key, const char *value, Error *error)
{
    int length = (int)strcspn(key, " \t:");
    if (value && !key[length])
        return true;
    if (key[length] || setting_find(key))
        error_set(error, ERROR_INVALID, "\"%.*s\" is not followed by \"=\"", length, key);
    else
        error_set(error, ERROR_INVALID, "the line has no \"=\"");
    return error_hint(error, "write KEY = VALUE, or start the line with # to make it a comment");
}

/* A whole key means itself under any heading, so that a line can be added to the end of any file. */
static const char *whole_key(Arena *arena, const IniEntry *entry)
{
    const char *key = entry->key, *value = entry->value;
    if (!*entry->section || !setting_translate(arena, &key, &value) || setting_find(key))
        return entry->key;
    return arena_printf(arena, "%s.%s", entry->section, entry->key);
}

/* "ann # not bob, eve" must not let eve in. */
static bool tidy_value(Arena *arena, Choice *choice, Error *error)
{
    const char *value = choice->value;
    size_t length = strlen(value);
    if (choice->row->flags & SETTING_VERBATIM)
        return true;
    for (size_t i = 0; i < length; i++) {
        if (strchr("#;", value[i]) && (i == 0 || g_ascii_isspace(value[i - 1]))) {
            error_set(error, ERROR_INVALID, "the value of \"%s\" is followed by a comment", choice->key);
            return error_hint(error, "put the comment on a line of its own");
        }
    }
    if (length >= 2 && strchr("\"'", *value) && strchr(value + 1, *value) == value + length - 1)
        choice->value = arena_string(arena, (Slice){value + 1, length - 2});
    return true;
}

static bool read_entry(Layers *layers, const IniEntry *entry, const char *file, bool is_global, Error *error)
{
    if (!check_shape(entry->key, entry->value, error))
        return false;
    const char *written = whole_key(layers->arena, entry);
    Choice choice = {.key = written, .value = entry->value, .file = file, .line = entry->line};
    if (!setting_translate(layers->arena, &choice.key, &choice.value)) {
        choose(layers, choice);
        return true;
    }
    choice.alias = g_str_equal(choice.key, written) ? NULL : written;
    choice.row = setting_find(choice.key);
    if (!choice.row)
        return refuse_unknown(written, error);
    if ((choice.row->flags & SETTING_GLOBAL) && !is_global) {
        error_set(error, ERROR_INVALID, "\"%s\" cannot be set for one cube", written);
        return error_hint(error, "move it to config.ini");
    }
    return tidy_value(layers->arena, &choice, error) && apply(layers, choice, error);
}

static bool read_layer(Layers *layers, const SettingsLayer *layer, bool is_global, Error *error)
{
    if (!layer)
        return true;
    Ini ini;
    const char *file = arena_strdup(layers->arena, layer->file);
    if (!ini_read(layers->arena, file, slice_of(layer->text), &ini, error))
        return false;
    for (const IniEntry *entry = ini.entries; entry < ini.entries + ini.count; entry++)
        if (entry->key && !read_entry(layers, entry, file, is_global, error))
            return error_place(error, file, entry->line);
    return true;
}

static void settle_memory(Layers *layers, const char *key, uint64_t *bytes, uint64_t whole_bytes)
{
    if (*bytes)
        return;
    uint64_t megabytes = MAX(whole_bytes >> 21, 1);
    *bytes = megabytes << 20;
    find_choice(layers, key)->value = arena_printf(layers->arena, "%" G_GUINT64_FORMAT "M", megabytes);
}

static SettingPairs gather_pairs(const Layers *layers, const char *prefix)
{
    SettingPair *pairs = NULL;
    size_t count = 0;
    for (const Choice *choice = layers->choices; choice < layers->choices + layers->choice_count; choice++)
        if (choice->row && setting_is_pattern(choice->row) && g_str_has_prefix(choice->key, prefix))
            ARENA_PUSH(layers->arena, pairs, count, (SettingPair){choice->key + strlen(prefix), choice->value});
    return (SettingPairs){pairs, count};
}

const Settings *settings_new(const SettingsLayer *config, const SettingsLayer *override, Error *error)
{
    Layers *layers = g_new0(Layers, 1);
    Settings *settings = &layers->settings;
    layers->references = 1;
    layers->arena = arena_new(NULL);
    layers->positions = g_hash_table_new(g_str_hash, g_str_equal);
    for (const SettingRow *row = setting_rows; row < setting_rows + setting_row_count; row++)
        if (!setting_is_pattern(row))
            apply(layers, (Choice){.row = row, .key = row->key, .value = row->default_text}, error);
    if (!read_layer(layers, config, true, error) || !read_layer(layers, override, false, error)) {
        settings_unref(settings);
        return NULL;
    }
    settle_memory(layers, "server.memory", &settings->server.memory_bytes, host_memory_bytes());
    settle_memory(layers, "build.memory", &settings->build.memory_bytes, settings->server.memory_bytes);
    settings->source_conf = gather_pairs(layers, SOURCE_CONF_PREFIX);
    settings->spark.conf = gather_pairs(layers, SPARK_CONF_PREFIX);
    return settings;
}

const Settings *settings_ref(const Settings *settings)
{
    atomic_fetch_add(&((Layers *)settings)->references, 1);
    return settings;
}

void settings_unref(const Settings *settings)
{
    Layers *layers = (Layers *)settings;
    if (!layers || atomic_fetch_sub(&layers->references, 1) > 1)
        return;
    g_hash_table_unref(layers->positions);
    arena_free(layers->arena);
    g_free(layers);
}

const Zone *settings_zone(const Settings *settings, const Zone *cube_zone)
{
    if (!settings->query.shift_time)
        return zone_utc();
    if (settings->query.timezone)
        return settings->query.timezone;
    return cube_zone && cube_zone != zone_utc() ? cube_zone : zone_host();
}

unsigned settings_queue_jobs(const Settings *settings, const char *queue)
{
    g_autofree char *key = g_strdup_printf("queue.%s.jobs", queue);
    const Choice *choice = find_choice(layers_of(settings), key);
    return choice ? (unsigned)g_ascii_strtoull(choice->value, NULL, 10) : 1;
}

bool settings_name_secret(const char *text)
{
    static const char *const marks[] = {"pass",    "secret",  "token",       "credential",        "jaas",
                                        "key.pem", "ssl_key", "account.key", "oauthbearer.config"};
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        if (strcasestr(text, marks[i]))
            return true;
    return false;
}

bool setting_is_secret(SettingPair pair)
{
    g_autofree char *hidden = text_hide_passwords(g_strdup(pair.value));
    return (*pair.value && settings_name_secret(pair.key)) || !g_str_equal(hidden, pair.value) ||
           (g_str_equal(pair.key, "mail.host") && strchr(pair.value, '@'));
}

static void show_choice(GString *text, const Choice *choice)
{
    if (choice->file)
        g_string_append_printf(text, "# %s:%" G_GUINT64_FORMAT, choice->file, choice->line);
    else
        g_string_append(text, "# default");
    if (choice->alias)
        g_string_append_printf(text, ", as %s", choice->alias);
    if (!choice->row)
        g_string_append_printf(text, ": %s is ignored: it has no meaning here\n", choice->key);
    else
        g_string_append_printf(text, "\n%s =%s%s\n", choice->key, *choice->value ? " " : "",
                               setting_is_secret((SettingPair){choice->key, choice->value}) ? "********"
                                                                                            : choice->value);
}

static void show_default_queue(GString *text, const Layers *layers)
{
    g_autofree char *key = g_strdup_printf("queue.%s.jobs", layers->settings.build.queue);
    if (!find_choice(layers, key))
        show_choice(text, &(Choice){.row = setting_find(key), .key = key, .value = "1"});
}

char *settings_effective(const Settings *settings)
{
    const Layers *layers = layers_of(settings);
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < layers->choice_count; i++)
        show_choice(text, &layers->choices[i]);
    show_default_queue(text, layers);
    return g_string_free(text, false);
}

char *settings_template(bool is_global)
{
    GString *text = g_string_new(
        is_global ? "# Settings for all cubes. A cube's override.ini may change those that are not global.\n"
                  : "# Settings for this cube, over those of config.ini.\n");
    g_string_append(text, "# A change applies to the next query or build. effective.ini shows what is in force.\n");
    for (const SettingRow *row = setting_rows; is_global && row < setting_rows + setting_row_count; row++) {
        g_string_append_printf(text, "\n# %s%s\n", row->flags & SETTING_GLOBAL ? "Global. " : "", row->help);
        if (!setting_is_pattern(row))
            g_string_append_printf(text, "#%s =%s%s\n", row->key, *row->default_text ? " " : "", row->default_text);
    }
    return g_string_free(text, false);
}

/* Whether the line that made `choice` in `text` stands in `other` too. */
static bool has_line(const char *other, const Choice *choice, const char *text)
{
    g_auto(GStrv) lines = ini_lines(text), others = ini_lines(other);
    return g_strv_contains((const char *const *)others, lines[choice->line - 1]);
}

static bool is_privilege(const Choice *choice)
{
    return choice->file && choice->row && (choice->row->flags & SETTING_PRIVILEGED);
}

static bool refuse_privilege(const char *verb, const Choice *choice, uint64_t line, Error *error)
{
    error_set(error, ERROR_DENIED, "only the mounting user may %s \"%s\"", verb, choice->key);
    error_hint(error, "another user did; undo it and save, and then the mounting user can make the change");
    return error_place(error, choice->file, line);
}

/* It goes by the lines of `theirs`, which need not be valid. */
bool settings_keep_privileges(const SettingsLayer *override, const char *trusted, const char *theirs, Error *error)
{
    AUTO_SETTINGS *now = settings_new(NULL, override, error);
    AUTO_SETTINGS *before = now ? settings_new(NULL, &(SettingsLayer){override->file, trusted}, error) : NULL;
    if (!before)
        return false;
    for (size_t i = 0; i < layers_of(now)->choice_count; i++) {
        const Choice *choice = &layers_of(now)->choices[i], *twin = find_choice(layers_of(before), choice->key);
        bool is_changed = !twin || !twin->file || !g_str_equal(twin->value, choice->value);
        if (is_privilege(choice) && is_changed && has_line(theirs, choice, override->text))
            return refuse_privilege("change", choice, choice->line, error);
    }
    for (size_t i = 0; i < layers_of(before)->choice_count; i++) {
        const Choice *choice = &layers_of(before)->choices[i], *twin = find_choice(layers_of(now), choice->key);
        if (is_privilege(choice) && (!twin || !twin->file) &&
            (!has_line(theirs, choice, trusted) || has_line(override->text, choice, trusted)))
            return refuse_privilege("remove", choice, 0, error);
    }
    return true;
}
