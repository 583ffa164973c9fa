#include "source/json.h"

#include "source/pieces.h"

#include <xxhash.h>

/* A key at one place in the objects. Each is matched with the wanted columns only once a chunk. */
typedef struct Key {
    const struct Key *parent;
    struct Key *first_child, *successor; /* as last seen, and so probably next time */
    Slice quoted;                        /* as written */
    const char *name;
    size_t column; /* or FIELD_NONE */
    bool is_exact; /* in the column's own letter case */
    bool leads_to_column;
    bool is_listed;
} Key;

typedef struct {
    Arena *arena;
    const Binding *bindings; /* NULL to list the names instead */
    size_t binding_count;
    const char **names;
    size_t name_count;
    Key root;
    GHashTable *keys; /* a set, by parent and spelling */

    /* The line being read. */
    const char *end;
    Slice (*cells)[STRIP_ROWS];
    size_t row;
    const char *flaw, *flaw_at;
} Parser;

/* Each reader takes where it starts, and returns where it ended, or NULL once it has said what it missed. */
static const char *read_value(Parser *parser, const char *at, Key *key, int depth);

static const char *miss(Parser *parser, const char *at, const char *flaw)
{
    parser->flaw = flaw;
    parser->flaw_at = at;
    return NULL;
}

/* A line end follows the line, so no loop over spaces, digits or letters can leave it. */
static inline const char *skip_spaces(const char *at)
{
    while (G_UNLIKELY(*at <= ' ') && (*at == ' ' || *at == '\t'))
        at++;
    return at;
}

/* Returns what follows the closing quote. */
static inline const char *skip_string(Parser *parser, const char *at, bool *has_escapes)
{
    for (at++; at < parser->end;) {
        uint64_t word = cell_word(at);
        uint64_t stops = cell_find_byte(word, '"') | cell_find_byte(word, '\\');
        at += stops ? __builtin_ctzll(stops) / 8 : 8;
        if (stops && *at == '"' && at < parser->end)
            return at + 1;
        *has_escapes |= stops != 0;
        at += stops ? 2 : 0;
    }
    return miss(parser, parser->end, "a string is not closed");
}

static bool read_hex(const char *at, const char *end, gunichar *unit)
{
    *unit = 0;
    for (int i = 2; i < 6; i++) {
        if (end - at < 6 || !g_ascii_isxdigit(at[i]))
            return false;
        *unit = *unit << 4 | (gunichar)g_ascii_xdigit_value(at[i]);
    }
    return at[0] == '\\' && at[1] == 'u';
}

/* Appends the character of the escape at `at`. */
static const char *read_escape(const char *at, const char *end, char **out)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, at[1], sizeof letters - 1);
    gunichar high;
    gunichar low;
    if (letter) {
        *(*out)++ = meanings[letter - letters];
        return at + 2;
    }
    if (!read_hex(at, end, &high))
        return NULL;
    if (high >> 10 == 0xd800 >> 10 && read_hex(at + 6, end, &low) && low >> 10 == 0xdc00 >> 10) {
        high = 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
        at += 6;
    }
    *out += g_unichar_to_utf8(high, *out);
    return high && g_unichar_validate(high) ? at + 6 : NULL;
}

static bool unescape(Parser *parser, Slice *text)
{
    char *start = arena_alloc(parser->arena, text->length);
    char *out = start;
    for (const char *at = text->data, *end = at + text->length; at < end;) {
        const char *escape = at;
        if (*at != '\\')
            *out++ = *at++;
        else
            at = read_escape(at, end, &out);
        if (!at) {
            miss(parser, escape, "an escape stands for no character of text");
            return false;
        }
    }
    *text = (Slice){start, (size_t)(out - start)};
    return true;
}

static void match_columns(const Parser *parser, Key *key)
{
    size_t length = strlen(key->name);
    key->leads_to_column = !parser->bindings && length < JSON_NAME_MAX_BYTES;
    for (size_t i = 0; parser->bindings && i < parser->binding_count; i++) {
        const char *wanted = parser->bindings[i].name;
        if (name_equal(wanted, key->name) && !key->is_exact) {
            key->column = i;
            key->is_exact = strcmp(wanted, key->name) == 0;
        }
        key->leads_to_column |= g_ascii_strncasecmp(wanted, key->name, length) == 0 && wanted[length] == '.';
    }
}

static Key *add_key(Parser *parser, const Key *parent, Slice quoted)
{
    Slice text = {quoted.data + 1, quoted.length - 2};
    if (!unescape(parser, &text))
        return NULL;
    Key *key = ARENA_NEW(parser->arena, Key, 1);
    *key = (Key){.parent = parent, .quoted = quoted, .column = FIELD_NONE};
    key->name = arena_string(parser->arena, text);
    if (parent->name)
        key->name = arena_printf(parser->arena, "%s.%s", parent->name, key->name);
    match_columns(parser, key);
    g_hash_table_add(parser->keys, key);
    return key;
}

static unsigned hash_key(const void *pointer)
{
    const Key *key = pointer;
    return (unsigned)XXH3_64bits_withSeed(key->quoted.data, key->quoted.length, (uintptr_t)key->parent);
}

static gboolean are_same_key(const void *left, const void *right)
{
    const Key *a = left, *b = right;
    return a->parent == b->parent && slice_equal(a->quoted, b->quoted);
}

static Key *find_key(Parser *parser, const Key *parent, Slice quoted)
{
    Key *key = g_hash_table_lookup(parser->keys, &(Key){.parent = parent, .quoted = quoted});
    return key ? key : add_key(parser, parent, quoted);
}

static inline bool is_written_at(const Parser *parser, const char *at, Slice quoted)
{
    if (quoted.length > (size_t)(parser->end - at))
        return false;
    size_t i = 0;
    for (; i + 8 < quoted.length; i += 8) {
        if (cell_word(at + i) != cell_word(quoted.data + i))
            return false;
    }
    return (cell_word(at + i) ^ cell_word(quoted.data + i)) << (64 - 8 * (quoted.length - i)) == 0;
}

/* `*key` is what came here last time, and becomes what came now. With no parent, keys are only passed over. */
static inline const char *read_key(Parser *parser, const char *at, const Key *parent, Key **key)
{
    if (*key && is_written_at(parser, at, (*key)->quoted))
        return at + (*key)->quoted.length;
    bool has_escapes = false;
    const char *end = *at == '"' ? skip_string(parser, at, &has_escapes) : miss(parser, at, "a quoted key is missing");
    if (!end || !parent)
        return end;
    *key = find_key(parser, parent, (Slice){at, (size_t)(end - at)});
    return *key ? end : NULL;
}

static const char *read_object(Parser *parser, const char *at, Key *parent, int depth)
{
    Key *none = NULL;
    Key **key = parent ? &parent->first_child : &none;
    at = skip_spaces(at + 1);
    if (*at == '}')
        return at + 1;
    while ((at = read_key(parser, at, parent, key))) {
        at = skip_spaces(at);
        if (*at != ':')
            return miss(parser, at, "a colon is missing");
        at = read_value(parser, skip_spaces(at + 1), *key, depth);
        if (!at)
            return NULL;
        at = skip_spaces(at);
        if (*at != ',')
            return *at == '}' ? at + 1 : miss(parser, at, "a comma or a closing brace is missing");
        at = skip_spaces(at + 1);
        key = parent ? &(*key)->successor : key;
    }
    return NULL;
}

static const char *skip_array(Parser *parser, const char *at, int depth)
{
    at = skip_spaces(at + 1);
    if (*at == ']')
        return at + 1;
    while ((at = read_value(parser, at, NULL, depth))) {
        at = skip_spaces(at);
        if (*at != ',')
            return *at == ']' ? at + 1 : miss(parser, at, "a comma or a closing bracket is missing");
        at = skip_spaces(at + 1);
    }
    return NULL;
}

/* A number is checked only if its column is wanted. Python writes NaN and Infinity bare. */
static inline const char *read_bare(Parser *parser, const char *at, Slice *cell)
{
    static const char *const words[] = {"true", "false", "NaN", "Infinity", NULL};
    const char *end = at;
    while (*end > ',' ? *end != '}' && *end != ']' && *end != ':' : *end == '+')
        end++;
    *cell = (Slice){at, (size_t)(end - at)};
    if (g_ascii_isdigit(*at) || *at == '-')
        return end;
    if (slice_equal(*cell, slice_of("null")))
        *cell = CELL_NULL;
    else if (!cell_is_any_word(*cell, words))
        return miss(parser, end == parser->end ? end : at, "a value is missing");
    return end;
}

static void list_name(Parser *parser, Key *key)
{
    key->is_listed = true;
    if (key->leads_to_column && parser->name_count < COLUMNS_MAX && g_utf8_validate(key->name, -1, NULL))
        ARENA_PUSH(parser->arena, parser->names, parser->name_count, key->name);
}

static const char *read_value(Parser *parser, const char *at, Key *key, int depth)
{
    Slice cell = CELL_NULL;
    bool has_escapes = false;
    const char *end;
    if (*at == '"') {
        end = skip_string(parser, at, &has_escapes);
        cell = end && end - at > 2 ? (Slice){at + 1, (size_t)(end - at) - 2} : CELL_EMPTY;
    } else if (*at != '{' && *at != '[') {
        end = read_bare(parser, at, &cell);
    } else if (depth == JSON_DEPTH_MAX) {
        return miss(parser, at, "it is nested too deeply");
    } else {
        end = *at == '[' ? skip_array(parser, at, depth + 1)
                         : read_object(parser, at, key && key->leads_to_column ? key : NULL, depth + 1);
        cell = end ? (Slice){at, (size_t)(end - at)} : cell;
    }
    if (!end || !key)
        return end;
    if (key->column != FIELD_NONE) {
        Slice *kept = &parser->cells[key->column][parser->row];
        if (has_escapes && !unescape(parser, &cell))
            return NULL;
        if (key->is_exact || cell_is_null(*kept))
            *kept = cell;
    } else if (!parser->bindings && !key->is_listed && *at != '{') {
        list_name(parser, key);
    }
    return end;
}

static bool read_line(Parser *parser, Slice line)
{
    parser->end = line.data + line.length;
    const char *end = *line.data == '{' ? read_object(parser, line.data, &parser->root, 1)
                                        : miss(parser, line.data, "it does not start with a brace");
    return end && (end == parser->end || miss(parser, end, "more follows the object"));
}

static Parser *parser_new(Arena *arena, const Binding *bindings, size_t binding_count)
{
    Parser *parser = ARENA_NEW(arena, Parser, 1);
    parser->arena = arena;
    parser->keys = arena_own(arena, g_hash_table_new(hash_key, are_same_key), (GDestroyNotify)g_hash_table_unref);
    parser->bindings = bindings;
    parser->binding_count = binding_count;
    return parser;
}

size_t json_find_names(Arena *arena, Slice lines, const char ***names)
{
    Parser *parser = parser_new(arena, NULL, 0);
    for (size_t start = 0, end = 0; end < lines.length; end++) {
        if (lines.data[end] != '\n' && lines.data[end] != '\r')
            continue;
        Slice line = cell_trim((Slice){lines.data + start, end - start});
        if (line.length)
            read_line(parser, line);
        start = end + 1;
    }
    *names = parser->names;
    return parser->name_count;
}

static void fill_row(const Input *input, Chunk *chunk, Slice line, Strip *strip, size_t row)
{
    if (!chunk->memo)
        chunk->memo = parser_new(chunk->arena, input->bindings, input->binding_count);
    Parser *parser = chunk->memo;
    parser->cells = strip->cells;
    parser->row = row;
    if (read_line(parser, line))
        return;
    Error *cause = strip_refuse(strip, row);
    strip->is_cut_short |= parser->flaw_at >= parser->end;
    error_set(cause, ERROR_INVALID, "the line is not one JSON object: %s at byte %td", parser->flaw,
              parser->flaw_at - line.data + 1);
    error_hint(cause, "write one whole object a line, as `jq -c` does, or set bad_rows = reject");
}

static void split_json(const Input *input, Chunk *chunk, Strip *strip, size_t most_rows)
{
    input_split_lines(input, chunk, strip, most_rows, fill_row);
}

static Slice after_first(Slice text)
{
    return cell_trim((Slice){text.data + 1, text.length - 1});
}

static bool starts_object(Slice text)
{
    if (text.length == 0 || *text.data != '{')
        return false;
    text = after_first(text);
    return text.length == 0 || *text.data == '"' || *text.data == '}';
}

static bool starts_array_of_objects(Slice text)
{
    return text.length && *text.data == '[' && starts_object(after_first(text));
}

static bool recognise_json(Slice head)
{
    return starts_object(cell_trim(head)) || starts_array_of_objects(cell_trim(head));
}

static bool open_json(Input *input, Error *error)
{
    Slice head = cell_trim((Slice){input->head.data + input->data_offset, input->head.length - input->data_offset});
    bool is_array = starts_array_of_objects(head);
    input->has_open_names = true;
    input->setting.is_plain = true;
    if (!is_array && !(head.length > 1 && *head.data == '{' && (head.data[1] == '\n' || head.data[1] == '\r')))
        return true;
    error_set(error, ERROR_INVALID, "the file is %s, not JSON Lines",
              is_array ? "one JSON array" : "JSON laid out over several lines");
    return error_hint(error, "write one whole object a line, as `jq -c '%s'` does", is_array ? ".[]" : ".");
}

const InputFormat json_format = {recognise_json, open_json, split_json, &text_cutter};
