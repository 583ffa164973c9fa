#include "config/names.h"

#include "expr/expr.h"

/* A byte that is no UTF-8 stands for itself, since names also come from paths. */
static gunichar take_wide_lower(const char **text)
{
    gunichar letter = g_utf8_get_char_validated(*text, -1);
    if (!g_unichar_validate(letter))
        return (unsigned char)*(*text)++;
    *text = g_utf8_next_char(*text);
    return g_unichar_tolower(letter);
}

static inline gunichar take_lower(const char **text)
{
    unsigned char first = (unsigned char)**text;
    if (first >= 0x80)
        return take_wide_lower(text);
    (*text)++;
    return first >= 'A' && first <= 'Z' ? first + ('a' - 'A') : first;
}

bool name_equal(const char *a, const char *b)
{
    while (*a && *b) {
        if (take_lower(&a) != take_lower(&b))
            return false;
    }
    return *a == *b;
}

static guint hash_key(gconstpointer key)
{
    guint hash = 0;
    for (const char *name = key; *name;)
        hash = hash * 33 + take_lower(&name);
    return hash;
}

static gboolean keys_are_equal(gconstpointer a, gconstpointer b)
{
    return name_equal(a, b);
}

GHashTable *name_table_new(void)
{
    return g_hash_table_new(hash_key, keys_are_equal);
}

size_t names_find(Names names, const char *name)
{
    size_t found = SIZE_MAX;
    for (size_t i = 0; i < names.count; i++) {
        if (strcmp(names.items[i], name) == 0)
            return i;
        if (found == SIZE_MAX && name_equal(names.items[i], name))
            found = i;
    }
    return found;
}

Names names_split(Arena *arena, const char *text, char separator)
{
    const char **parts = NULL;
    size_t count = 0;
    bool is_quoted = false;
    const char *start = text;
    for (const char *at = text;; at++) {
        is_quoted ^= *at == '"';
        if (*at && (is_quoted || *at != separator))
            continue;
        char *part = arena_string(arena, (Slice){start, (size_t)(at - start)});
        ARENA_PUSH(arena, parts, count, g_strstrip(part));
        if (!*at)
            return (Names){parts, count};
        start = at + 1;
    }
}

const char *name_unquote(Arena *arena, const char *text)
{
    size_t length = strlen(text);
    if (length < 2 || text[0] != '"' || text[length - 1] != '"')
        return text;
    g_autoptr(GString) name = g_string_new_len(text + 1, (gssize)length - 2);
    g_string_replace(name, "\"\"", "\"", 0);
    return arena_strdup(arena, name->str);
}

const char *name_quote(Arena *arena, const char *name)
{
    Error ignored;
    const Expr *call = expr_parse(arena, arena_printf(arena, "max(%s)", name), &ignored);
    const Expr *parsed = call && call->arg_count == 1 ? call->args[0] : NULL;
    if (parsed && parsed->kind == EXPR_NAME && !parsed->qualifier && name_equal(parsed->name, name))
        return name;
    g_autoptr(GString) inside = g_string_new(name);
    g_string_replace(inside, "\"", "\"\"", 0);
    return arena_printf(arena, "\"%s\"", inside->str);
}

bool name_is_step_word(const char *name)
{
    static const char *const words[] = {"by", "having", "limit", "not", "select", "sort", "tz"};
    return names_find((Names){words, G_N_ELEMENTS(words)}, name) != SIZE_MAX;
}
