#include "cuboidfs/kylin.h"

#include "base/file.h"
#include "config/definition.h"
#include "config/ini.h"
#include "config/kylin.h"
#include "config/setting_table.h"
#include "config/settings.h"

void kylin_note(const KylinImport *import, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    import->report(import->context, arena_printf(import->arena, "%s: %s", import->subject, note));
}

static bool save(const KylinImport *import, const char *path, const GString *text, Error *error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    if (!file_make_folders(folder, error) || !file_save(path, text->str, text->len, error))
        return false;
    import->report(import->context, arena_printf(import->arena, "wrote %s", path));
    return true;
}

/* Adds the line if it means something here. */
static void add_setting(const KylinImport *import, GString *text, bool is_global, const char *key, const char *value)
{
    const char *own_key = key, *own_value = value;
    if (!setting_translate(import->arena, &own_key, &own_value)) {
        kylin_note(import, "%s is left out, as it has no meaning here", key);
        return;
    }
    char *line = g_strdelimit(arena_printf(import->arena, "%s = %s", key, value), "\r\n", ' ');
    SettingsLayer layer = {"", line};
    Error error;
    AUTO_SETTINGS *settings = settings_new(is_global ? &layer : NULL, is_global ? NULL : &layer, &error);
    if (settings)
        g_string_append_printf(text, "%s\n", line);
    else
        kylin_note(import, "%s is left out: %s%s%s", key, error.message, error.hint[0] ? "; " : "", error.hint);
}

/* Java's properties differ from INI in "!" comments and in lines that go on after a backslash. */
static bool read_properties(const KylinImport *import, GString *lines, Error *error)
{
    size_t length = 0;
    g_autofree char *text = file_load(import->properties, INI_FILE_MAX_BYTES, &length, error);
    if (!text)
        return false;
    g_autoptr(GRegex) java = g_regex_new("^[ \t]*[!#].*$|\\\\\r?\n[ \t]*", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autofree char *plain = g_regex_replace_literal(java, text, -1, 0, "", 0, NULL);
    Ini ini;
    if (!ini_read(import->arena, import->properties, slice_of(plain), &ini, error))
        return false;
    for (const IniEntry *entry = ini.entries; entry < ini.entries + ini.count; entry++) {
        if (entry->value)
            add_setting(import, lines, true, entry->key, entry->value);
    }
    return true;
}

/* The lines go above what config.ini has, so that they fall under none of its sections and override none of it. */
static bool import_properties(KylinImport *import, const char *store, Error *error)
{
    static const char heading[] = "# From kylin.properties\n";
    const char *path = arena_printf(import->arena, "%s/config.ini", store);
    size_t length = 0;
    g_autofree char *old =
        g_file_test(path, G_FILE_TEST_EXISTS) ? file_load(path, INI_FILE_MAX_BYTES, &length, error) : g_strdup("");
    if (!old)
        return false;
    import->subject = "kylin.properties";
    if (strstr(old, heading)) {
        kylin_note(import, "skipped, as %s has its lines already", path);
        return true;
    }
    g_autoptr(GString) text = g_string_new(heading);
    if (!read_properties(import, text, error))
        return false;
    g_string_append_printf(text, "\n%s", old);
    return save(import, path, text, error);
}

static bool write_overrides(const KylinImport *import, yajl_val cube, const char *path, Error *error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    yajl_val overrides = json_get(cube, "override_kylin_properties");
    for (size_t i = 0; YAJL_IS_OBJECT(overrides) && i < overrides->u.object.len; i++)
        add_setting(import, text, false, overrides->u.object.keys[i], json_string(overrides->u.object.values[i]));
    int64_t retention_ms = json_integer(cube, "retention_range");
    if (retention_ms > 0)
        add_setting(import, text, false, "segment.retention",
                    arena_printf(import->arena, "%" G_GINT64_FORMAT "d", (retention_ms - 1) / (DAY_US / 1000) + 1));
    if (json_list(json_get(cube, "auto_merge_time_ranges")).count > 0)
        kylin_note(import, "auto_merge_time_ranges is left out, as segments are merged by size");
    return text->len == 0 || save(import, path, text, error);
}

static void write_heading(const KylinCube *cube)
{
    kylin_line(cube, "# Imported from Apache Kylin.");
    kylin_line(cube, "\n[cube]");
    kylin_line(cube, "description = %s", json_text(cube->cube, "description"));
    JsonList addresses = json_list(json_get(cube->cube, "notify_list"));
    g_autoptr(GString) notify = g_string_new(NULL);
    for (size_t i = 0; i < addresses.count; i++)
        g_string_append_printf(notify, "%s%s", i ? ", " : "", json_string(addresses.items[i]));
    if (notify->len > 0)
        kylin_line(cube, "notify = %s", notify->str);
}

/* A cube that cannot be converted is reported and counted, and the others go on. */
static bool import_cube(KylinImport *import, yajl_val json, const char *store, size_t *skipped, Error *error)
{
    const char *name = import->subject = json_text(json, "name");
    const char *folder = arena_printf(import->arena, "%s/cubes/%s", store, name);
    const char *path = arena_printf(import->arena, "%s/cube.ini", folder);
    g_autoptr(GString) out = g_string_new(NULL);
    KylinCube cube = {.import = import, .arena = import->arena, .cube = json, .out = out};
    write_heading(&cube);
    Error fault;
    if (!g_regex_match_simple("^\\w[\\w-]*$", name, G_REGEX_DOLLAR_ENDONLY, 0))
        error_set(&fault, ERROR_INVALID, "its name is not made of letters, digits, \"_\" and \"-\"");
    else if (g_file_test(folder, G_FILE_TEST_EXISTS))
        error_set(&fault, ERROR_EXISTS, "%s exists", folder);
    else if (kylin_write_model(&cube, &fault))
        fault.code = ERROR_NONE;
    if (fault.code != ERROR_NONE) {
        kylin_note(import, "skipped, as %s", fault.message);
        ++*skipped;
        return true;
    }
    kylin_write_cube(&cube);
    char text[CUBOIDFS_ERROR_TEXT_MAX];
    if (!definition_parse(import->arena, path, (Slice){out->str, out->len}, &fault))
        kylin_note(import, "needs an edit: %s", cuboidfs_error_text(&fault, text));
    return save(import, path, out, error) &&
           write_overrides(import, json, arena_printf(import->arena, "%s/override.ini", folder), error);
}

bool cuboidfs_import_kylin(const char *folder, const char *store, void (*report)(void *context, const char *line),
                           void *context, CuboidfsError *error)
{
    g_autoptr(Arena) arena = arena_new(NULL);
    g_autofree char *absolute = g_canonicalize_filename(folder, NULL);
    KylinImport import = {.arena = arena, .folder = absolute, .subject = folder, .report = report, .context = context};
    if (!kylin_read_folder(&import, error) || (import.properties && !import_properties(&import, store, error)))
        return false;
    size_t skipped = 0;
    for (size_t i = 0; i < import.cubes.count; i++) {
        if (!import_cube(&import, import.cubes.items[i], store, &skipped, error))
            return false;
    }
    return skipped == 0 ||
           error_set(error, ERROR_INVALID, "%zu of %zu cubes were skipped", skipped, import.cubes.count);
}
