/* Finding Kylin's JSON files, and reading values out of them. */
#include "config/kylin.h"

#include "base/file.h"

enum { KYLIN_FILE_MAX_BYTES = 64 << 20, KYLIN_DEPTH_MAX = 8 };

yajl_val json_get(yajl_val object, const char *key)
{
    return yajl_tree_get(object, (const char *[]){key, NULL}, yajl_t_any);
}

const char *json_string(yajl_val value)
{
    return YAJL_IS_STRING(value) ? value->u.string : "";
}

const char *json_text(yajl_val object, const char *key)
{
    return json_string(json_get(object, key));
}

int64_t json_integer(yajl_val object, const char *key)
{
    yajl_val value = json_get(object, key);
    return YAJL_IS_INTEGER(value) ? YAJL_GET_INTEGER(value) : 0;
}

JsonList json_list(yajl_val value)
{
    return YAJL_IS_ARRAY(value) ? (JsonList){value->u.array.values, value->u.array.len} : (JsonList){0};
}

static void drop_tree(void *tree)
{
    yajl_tree_free(tree);
}

static bool read_json(KylinImport *import, const char *path, Error *error)
{
    size_t length = 0;
    g_autofree char *text = file_load(path, KYLIN_FILE_MAX_BYTES, &length, error);
    if (!text)
        return false;
    /* Kylin's samples leave some values to its installer: "engine_type": %default_engine_type% */
    g_autoptr(GRegex) placeholder = g_regex_new("(\"\\s*:\\s*)%\\w+%", G_REGEX_RAW, 0, NULL);
    const char *start = g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text;
    g_autofree char *json = g_regex_replace(placeholder, start, -1, 0, "\\1null", 0, NULL);
    char cause[200] = "";
    yajl_val tree = arena_own(import->arena, yajl_tree_parse(json, cause, sizeof cause), drop_tree);
    if (!tree)
        kylin_note(import, "%s is skipped, as it is no JSON: %.*s", path, (int)strcspn(cause, "\n"), cause);
    else if (json_get(tree, "fact_table"))
        ARENA_PUSH(import->arena, import->models.items, import->models.count, tree);
    else if (json_get(tree, "model_name") && json_get(tree, "measures"))
        ARENA_PUSH(import->arena, import->cubes.items, import->cubes.count, tree);
    else if (json_get(tree, "columns") && json_get(tree, "name"))
        ARENA_PUSH(import->arena, import->tables.items, import->tables.count, tree);
    return true;
}

static int compare_paths(gconstpointer a, gconstpointer b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool read_below(KylinImport *import, const char *folder, int depth, Error *error)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    if (!entries)
        return error_set_errno(error, "cannot read the folder \"%s\"", folder);
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (const char *name; (name = g_dir_read_name(entries));) {
        if (name[0] != '.' && (depth > 0 || strcmp(name, "data") != 0))
            g_ptr_array_add(paths, arena_printf(import->arena, "%s/%s", folder, name));
    }
    g_ptr_array_sort(paths, compare_paths);
    for (size_t i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        if (g_file_test(path, G_FILE_TEST_IS_DIR)) {
            if (depth < KYLIN_DEPTH_MAX && !read_below(import, path, depth + 1, error))
                return false;
        } else if (g_str_has_suffix(path, "/kylin.properties") && !import->properties) {
            import->properties = path;
        } else if (g_str_has_suffix(path, ".json") && !read_json(import, path, error)) {
            return false;
        }
    }
    return true;
}

bool kylin_read_folder(KylinImport *import, Error *error)
{
    if (!read_below(import, import->folder, 0, error))
        return false;
    if (import->cubes.count > 0 || import->properties)
        return true;
    error_set(error, ERROR_INVALID, "there is no Kylin cube below \"%s\"", import->folder);
    return error_hint(error, "name a metadata backup: the folder that holds cube_desc, model_desc and table");
}
