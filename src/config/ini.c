#include "config/ini.h"

#include <ini.h>

/* Stand-ins that hide a quoted key's "=" and ":" from inih. UTF-8 never holds these bytes. */
#define HIDDEN_EQUALS '\xfe'
#define HIDDEN_COLON '\xff'

typedef struct {
    Arena *arena;
    Slice rest;
    uint64_t line;
    const char *section;
    IniEntry *entries;
    size_t count;
    Error *error;
    bool failed;
} Reader;

__attribute__((constructor)) static void configure_inih(void)
{
    ini_allow_multiline = false;
    ini_allow_inline_comments = false;
    ini_allow_no_value = true;
    ini_use_stack = false;
    ini_max_line = ini_initial_alloc = INI_LINE_MAX_BYTES + 1;
}

static Slice trim(Slice text)
{
    while (text.length > 0 && g_ascii_isspace(text.data[0]))
        text = (Slice){text.data + 1, text.length - 1};
    while (text.length > 0 && g_ascii_isspace(text.data[text.length - 1]))
        text.length--;
    return text;
}

static bool skip_prefix(Slice *text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (text->length < length || memcmp(text->data, prefix, length) != 0)
        return false;
    *text = (Slice){text->data + length, text->length - length};
    return true;
}

static Slice take_line(Reader *reader)
{
    skip_prefix(&reader->rest, "\xef\xbb\xbf");
    Slice line = {reader->rest.data, 0};
    while (line.length < reader->rest.length && line.data[line.length] != '\n' && line.data[line.length] != '\r')
        line.length++;
    reader->rest = (Slice){line.data + line.length, reader->rest.length - line.length};
    skip_prefix(&reader->rest, "\r");
    skip_prefix(&reader->rest, "\n");
    reader->line++;
    return trim(line);
}

char **ini_lines(const char *text)
{
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    for (Reader reader = {.rest = slice_of(text)}; reader.rest.length;) {
        Slice line = take_line(&reader);
        g_autofree char *copy = g_strndup(line.data, line.length);
        g_strv_builder_add(lines, copy);
    }
    return g_strv_builder_end(lines);
}

static bool is_comment(Slice line)
{
    return line.length == 0 || line.data[0] == '#' || line.data[0] == ';';
}

static bool check_line(Slice line, Error *error)
{
    if (memchr(line.data, '\0', line.length) ||
        (!is_comment(line) && !g_utf8_validate_len(line.data, line.length, NULL))) {
        error_set(error, ERROR_INVALID, "this line is not UTF-8 text");
        return error_hint(error, "save the file as UTF-8");
    }
    if (line.length > INI_LINE_MAX_BYTES)
        return error_set(error, ERROR_LIMIT, "this line is longer than %d bytes", INI_LINE_MAX_BYTES);
    return true;
}

/* inih cuts long headings and does not report empty sections, so it never sees a heading. */
static bool add_heading(Reader *reader, Slice line)
{
    if (line.data[line.length - 1] != ']') {
        error_set(reader->error, ERROR_INVALID, "the heading \"%.*s\" does not end with \"]\"", SLICE_SHOWN(line));
        return error_hint(reader->error, "a heading, like a comment, stands alone on its line");
    }
    reader->section = arena_string(reader->arena, trim((Slice){line.data + 1, line.length - 2}));
    ARENA_PUSH(reader->arena, reader->entries, reader->count, (IniEntry){reader->section, NULL, NULL, reader->line});
    return true;
}

static void hide_quoted_separators(char *line)
{
    bool is_quoted = false;
    for (char *at = line; *at && (is_quoted || (*at != '=' && *at != ':')); at++) {
        if (*at == '"')
            is_quoted = !is_quoted;
        else if (*at == '=' || *at == ':')
            *at = *at == '=' ? HIDDEN_EQUALS : HIDDEN_COLON;
    }
}

static char *read_line(char *buffer, int capacity, void *context)
{
    Reader *reader = context;
    while (reader->rest.length > 0 && !reader->failed) {
        Slice line = take_line(reader);
        reader->failed = !check_line(line, reader->error);
        if (reader->failed || is_comment(line))
            continue;
        if (line.data[0] == '[') {
            reader->failed = !add_heading(reader, line);
            continue;
        }
        g_snprintf(buffer, (gulong)capacity, "%.*s", (int)line.length, line.data);
        hide_quoted_separators(buffer);
        return buffer;
    }
    return NULL;
}

static int add_entry(void *context, G_GNUC_UNUSED const char *section, const char *name, const char *value)
{
    Reader *reader = context;
    char *key = arena_strdup(reader->arena, name);
    g_strdelimit(key, (char[]){HIDDEN_EQUALS, 0}, '=');
    g_strdelimit(key, (char[]){HIDDEN_COLON, 0}, ':');
    if (!*key)
        reader->failed = !error_set(reader->error, ERROR_INVALID, "this line has a value but no key");
    IniEntry entry = {reader->section, key, value ? arena_strdup(reader->arena, value) : NULL, reader->line};
    ARENA_PUSH(reader->arena, reader->entries, reader->count, entry);
    return 1;
}

bool ini_read(Arena *arena, const char *file, Slice text, Ini *ini, Error *error)
{
    Reader reader = {.arena = arena, .rest = text, .section = "", .error = error};
    if (ini_parse_stream(read_line, &reader, add_entry, &reader) != 0)
        reader.failed = !error_set(error, ERROR_MEMORY, "there is no memory to read this file");
    if (reader.failed)
        return error_place(error, file, reader.line);
    *ini = (Ini){reader.entries, reader.count};
    return true;
}

bool ini_parse_bool(const char *text, bool *value)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (g_ascii_strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}
