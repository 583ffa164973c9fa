#include "config/definition.h"

#include "config/definition_values.h"

typedef enum { KEY_PLAIN, KEY_MAY_BE_EMPTY, KEY_MAY_REPEAT } KeyRule;

typedef struct {
    const char *name;
    ValueReader *read;
    size_t offset;
    KeyRule rule;
} Key;

typedef struct Section Section;

typedef struct {
    Arena *arena;
    Definition *definition;
    const Section *section;
    const char *heading; /* in one spelling */
    void *target;        /* what the section's keys fill */
    SourceSpec *source;  /* what the file keys fill, if the section has them */
    GHashTable *lines;   /* of each heading and key so far */
    GString *essence;
    Error *error;
} Parser;

struct Section {
    const char *name;
    /* For a section with a name of its own: adds it, and gives what its keys fill. */
    void *(*open)(Parser *parser, const char *name, uint64_t line);
    const Key *keys;                                    /* ended by one with no name... */
    bool (*add)(Parser *parser, const IniEntry *entry); /* ...or keys that the user chooses */
};

static const Key file_keys[] = {
    {"path", read_unquoted, offsetof(SourceSpec, path), KEY_PLAIN},
    {"table", read_unquoted, offsetof(SourceSpec, table), KEY_PLAIN},
    {"format", read_format, offsetof(SourceSpec, format), KEY_PLAIN},
    {"delimiter", read_delimiter, offsetof(SourceSpec, delimiter), KEY_PLAIN},
    {"header", read_header, offsetof(SourceSpec, header), KEY_PLAIN},
    {"columns", read_names, offsetof(SourceSpec, columns), KEY_PLAIN},
    {"encoding", read_unquoted, offsetof(SourceSpec, encoding), KEY_PLAIN},
    {"null", read_names, offsetof(SourceSpec, nulls), KEY_PLAIN},
    {"decimal", read_decimal_mark, offsetof(SourceSpec, decimal), KEY_PLAIN},
    {"date_format", read_unquoted, offsetof(SourceSpec, date_format), KEY_PLAIN},
    {"bad_rows", read_bad_rows, offsetof(SourceSpec, bad_rows), KEY_PLAIN},
    {"postgres", read_text, offsetof(SourceSpec, postgres), KEY_PLAIN},
    {"query", read_text, offsetof(SourceSpec, query), KEY_PLAIN},
    {0},
};

static const Key cube_keys[] = {
    {"description", read_text, offsetof(Definition, description), KEY_MAY_BE_EMPTY},
    {"notify", read_names, offsetof(Definition, notify), KEY_MAY_BE_EMPTY},
    {0},
};

static const Key source_keys[] = {
    {"filter", read_formula, offsetof(Definition, filter), KEY_PLAIN},
    {"history", read_history, offsetof(Definition, source.history), KEY_PLAIN},
    {"kafka", read_text, offsetof(Definition, source.kafka), KEY_PLAIN},
    {"topic", read_text, offsetof(Definition, source.topic), KEY_PLAIN},
    {0},
};

static const Key time_keys[] = {
    {"column", read_column, offsetof(Definition, time), KEY_PLAIN},
    {"zone", read_zone, offsetof(Definition, zone), KEY_PLAIN},
    {0},
};

static const Key lookup_keys[] = {
    {"on", read_lookup_keys, 0, KEY_PLAIN},
    {"join", read_join, offsetof(LookupSpec, join), KEY_PLAIN},
    {"duplicates", read_duplicates, offsetof(LookupSpec, duplicates), KEY_PLAIN},
    {0},
};

static const Key cuboid_keys[] = {
    {"dimensions", read_columns, offsetof(CuboidSpec, dimensions), KEY_MAY_BE_EMPTY},
    {"measures", read_columns, offsetof(CuboidSpec, measures), KEY_PLAIN},
    {"bucket_key", read_bucket_key, offsetof(CuboidSpec, bucket_key), KEY_PLAIN},
    {"buckets", read_count, offsetof(CuboidSpec, buckets), KEY_PLAIN},
    {0},
};

static const Key group_keys[] = {
    {"dimensions", read_columns, offsetof(GroupSpec, dimensions), KEY_PLAIN},
    {"measures", read_columns, offsetof(GroupSpec, measures), KEY_PLAIN},
    {"mandatory", read_columns, offsetof(GroupSpec, mandatory), KEY_PLAIN},
    {"hierarchy", read_hierarchies, offsetof(GroupSpec, hierarchies), KEY_MAY_REPEAT},
    {"joint", read_joints, offsetof(GroupSpec, joints), KEY_MAY_REPEAT},
    {"max_dimensions", read_count, offsetof(GroupSpec, max_dimensions), KEY_PLAIN},
    {0},
};

static void *open_lookup(Parser *parser, const char *name, uint64_t line)
{
    Definition *definition = parser->definition;
    ARENA_PUSH(parser->arena, definition->lookups, definition->lookup_count,
               (LookupSpec){.name = name, .source.line = line});
    LookupSpec *lookup = &definition->lookups[definition->lookup_count - 1];
    parser->source = &lookup->source;
    return lookup;
}

static void *open_cuboid(Parser *parser, const char *name, uint64_t line)
{
    Definition *definition = parser->definition;
    ARENA_PUSH(parser->arena, definition->cuboids, definition->cuboid_count, (CuboidSpec){.name = name, .line = line});
    return &definition->cuboids[definition->cuboid_count - 1];
}

static void *open_group(Parser *parser, const char *name, uint64_t line)
{
    Definition *definition = parser->definition;
    ARENA_PUSH(parser->arena, definition->groups, definition->group_count, (GroupSpec){.name = name, .line = line});
    return &definition->groups[definition->group_count - 1];
}

/* The line on which this section first had the key, which is recorded if it is the first. */
static uint64_t first_line(Parser *parser, const char *key, uint64_t line)
{
    char *name = arena_printf(parser->arena, "%s\n%s", parser->heading, key);
    const uint64_t *first = g_hash_table_lookup(parser->lines, name);
    if (!first)
        g_hash_table_insert(parser->lines, name, arena_copy(parser->arena, &line, sizeof line));
    return first ? *first : line;
}

static bool check_once(Parser *parser, const char *key, uint64_t line)
{
    uint64_t first = first_line(parser, key, line);
    if (first == line)
        return true;
    error_set(parser->error, ERROR_INVALID, "[%s] has \"%s\" twice", parser->heading, key);
    return error_hint(parser->error, "remove or rename this one, or that on line %" G_GUINT64_FORMAT, first);
}

static bool check_value(const IniEntry *entry, const char *form, Error *error)
{
    if (entry->value && *entry->value)
        return true;
    error_set(error, ERROR_INVALID, "\"%s\" has no value", entry->key);
    return error_hint(error, "write %s on one line", form);
}

static bool add_column(Parser *parser, const IniEntry *entry)
{
    DeclaredColumn column;
    if (!check_value(entry, "COLUMN = TYPE", parser->error) || !check_once(parser, entry->key, entry->line) ||
        !read_declared_column(parser->arena, entry, &column, parser->error))
        return false;
    ARENA_PUSH(parser->arena, parser->definition->columns, parser->definition->column_count, column);
    return true;
}

static bool add_extended(Parser *parser, const IniEntry *entry)
{
    ExtendedSpec extended;
    if (!check_value(entry, "COLUMN = HOST", parser->error) ||
        !read_extended(parser->arena, entry, &extended, parser->error) ||
        !check_once(parser, name_unquote(parser->arena, entry->key), entry->line))
        return false;
    ARENA_PUSH(parser->arena, parser->definition->extended, parser->definition->extended_count, extended);
    return true;
}

static bool read_named_formula(Parser *parser, const IniEntry *entry, const char *form, Formula *formula)
{
    if (!check_value(entry, form, parser->error))
        return false;
    /* An expression with no name, such as `a >= 1`, was split at its own "=". */
    if (entry->key[0] != '"' && strpbrk(entry->key, "<>!('")) {
        error_set(parser->error, ERROR_INVALID, "\"%s\" is no name", entry->key);
        return error_hint(parser->error, "write %s", form);
    }
    return read_formula(parser->arena, entry, formula, parser->error);
}

static bool read_bare_dimension(Parser *parser, const IniEntry *entry, Formula *dimension)
{
    ColumnName column;
    if (!column_name_parse(parser->arena, entry->key, entry->line, &column, parser->error))
        return false;
    Expr *expr = ARENA_NEW(parser->arena, Expr, 1);
    *expr = (Expr){.kind = EXPR_NAME, .qualifier = column.qualifier, .name = column.name};
    *dimension = (Formula){column.name, expr, entry->key, entry->line};
    return true;
}

static bool add_dimension(Parser *parser, const IniEntry *entry)
{
    Formula dimension = {.name = entry->key};
    if (entry->value ? !read_named_formula(parser, entry, "NAME = EXPRESSION", &dimension)
                     : !read_bare_dimension(parser, entry, &dimension))
        return false;
    if (name_is_step_word(dimension.name)) {
        error_set(parser->error, ERROR_INVALID, "\"%s\" is a word of query paths, so it cannot name a dimension",
                  dimension.name);
        return error_hint(parser->error, "give it another name: %s_value = \"%s\"", dimension.name, dimension.name);
    }
    ARENA_PUSH(parser->arena, parser->definition->dimensions, parser->definition->dimension_count, dimension);
    return check_once(parser, name_unquote(parser->arena, entry->key), entry->line);
}

static bool add_measure(Parser *parser, const IniEntry *entry)
{
    Formula measure = {.name = entry->key};
    if (!read_named_formula(parser, entry, "NAME = EXPRESSION, such as orders = count(*),", &measure))
        return false;
    ARENA_PUSH(parser->arena, parser->definition->measures, parser->definition->measure_count, measure);
    return check_once(parser, measure.name, entry->line);
}

static const Section sections[] = {
    {"cube", NULL, cube_keys, NULL},
    {"source", NULL, source_keys, NULL},
    {"columns", NULL, NULL, add_column},
    {"lookup", open_lookup, lookup_keys, NULL},
    {"time", NULL, time_keys, NULL},
    {"dimensions", NULL, NULL, add_dimension},
    {"extended", NULL, NULL, add_extended},
    {"measures", NULL, NULL, add_measure},
    {"cuboid", open_cuboid, cuboid_keys, NULL},
    {"group", open_group, group_keys, NULL},
};

static const Section *find_section(const char *kind, Error *error)
{
    const char *names[G_N_ELEMENTS(sections)];
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        names[i] = sections[i].name;
        if (name_equal(kind, names[i]))
            return &sections[i];
    }
    error_set(error, ERROR_INVALID, "cube.ini has no section \"%s\"", kind);
    error_hint(error, "settings belong in override.ini");
    error_suggest(error, kind, names, G_N_ELEMENTS(names));
    return NULL;
}

static bool open_section(Parser *parser, const IniEntry *entry)
{
    size_t kind_length = strcspn(entry->section, " \t");
    const Section *section =
        find_section(arena_string(parser->arena, (Slice){entry->section, kind_length}), parser->error);
    if (!section)
        return false;
    const char *name =
        name_unquote(parser->arena, g_strchug(arena_strdup(parser->arena, entry->section + kind_length)));
    if ((*name != '\0') != (section->open != NULL)) {
        error_set(parser->error, ERROR_INVALID, "[%s] %s", section->name, *name ? "takes no name" : "needs a name");
        return error_hint(parser->error, "write [%s%s]", section->name, *name ? "" : " NAME");
    }
    parser->section = section;
    parser->heading = *name ? arena_printf(parser->arena, "%s %s", section->name, name) : section->name;
    parser->source = section->keys == source_keys ? &parser->definition->source : NULL;
    uint64_t first = first_line(parser, "", entry->line);
    if (parser->source)
        parser->source->line = first;
    if (section->open && first != entry->line)
        return error_set(parser->error, ERROR_INVALID, "[%s] is on line %" G_GUINT64_FORMAT " already", parser->heading,
                         first);
    if (section->open)
        g_string_append_printf(parser->essence, "[%s]\n", parser->heading);
    parser->target = section->open ? section->open(parser, name, entry->line) : parser->definition;
    return true;
}

static const Key *find_key(const Key *keys, const char *name, GPtrArray *others)
{
    for (const Key *key = keys; key->name; key++) {
        if (name_equal(key->name, name))
            return key;
        g_ptr_array_add(others, (char *)key->name);
    }
    return NULL;
}

static bool set_key(Parser *parser, const IniEntry *entry)
{
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    char *target = parser->target;
    const Key *key = find_key(parser->section->keys, entry->key, others);
    if (!key && parser->source) {
        key = find_key(file_keys, entry->key, others);
        target = (char *)parser->source;
    }
    if (!key) {
        /* In a line that lacks its "=", the second word may be a password. */
        int length = (int)strcspn(entry->key, entry->value ? "" : " \t");
        error_set(parser->error, ERROR_INVALID, "[%s] has no key \"%.*s\"", parser->heading, length, entry->key);
        return error_suggest(parser->error, entry->key, (const char *const *)others->pdata, others->len);
    }
    if (!(key->rule == KEY_MAY_BE_EMPTY && entry->value) && !check_value(entry, "KEY = VALUE", parser->error))
        return false;
    if (parser->source && name_equal(key->name, "path"))
        parser->source->path_line = entry->line;
    return (key->rule == KEY_MAY_REPEAT || check_once(parser, key->name, entry->line)) &&
           key->read(parser->arena, entry, target + key->offset, parser->error);
}

static bool take_entry(Parser *parser, const IniEntry *entry)
{
    if (!entry->key)
        return open_section(parser, entry);
    if (!parser->section) {
        error_set(parser->error, ERROR_INVALID, "\"%s\" stands above the first section", entry->key);
        return error_hint(parser->error, "put it under a heading such as [source]");
    }
    if (parser->section->keys != cube_keys)
        g_string_append_printf(parser->essence, "[%s]%s=%s\n", parser->heading, entry->key,
                               entry->value ? entry->value : "");
    return parser->section->add ? parser->section->add(parser, entry) : set_key(parser, entry);
}

static bool refuse(const Definition *definition, uint64_t line, const char *message, const char *hint, Error *error)
{
    error_set(error, ERROR_INVALID, "%s", message);
    error_hint(error, "%s", hint);
    return error_place(error, definition->file, line);
}

static bool check_source(const Definition *definition, const SourceSpec *source, Error *error)
{
    if (!source->kafka != !source->topic)
        return refuse(definition, source->line, "\"kafka\" and \"topic\" go together", "set both", error);
    if (!source->postgres != !source->query)
        return refuse(definition, source->line, "\"postgres\" and \"query\" go together", "set both", error);
    if (source->postgres && source->path)
        return refuse(definition, source->line, "rows come from \"path\" or from \"postgres\"", "remove one", error);
    return true;
}

static bool check_lookup(const Definition *definition, const LookupSpec *lookup, Error *error)
{
    const SourceSpec *source = &lookup->source;
    if (!source->path && !source->postgres)
        return refuse(definition, source->line, "this lookup has no \"path\"", "add path = FILE", error);
    if (lookup->key_count == 0)
        return refuse(definition, source->line, "this lookup has no \"on\"", "add on = FACT_COLUMN = LOOKUP_COLUMN",
                      error);
    return check_source(definition, source, error);
}

static bool check_sections(const Definition *definition, Error *error)
{
    for (size_t i = 0; i < definition->lookup_count; i++) {
        if (!check_lookup(definition, &definition->lookups[i], error))
            return false;
    }
    for (size_t i = 0; i < definition->group_count; i++) {
        if (definition->groups[i].dimensions.count == 0)
            return refuse(definition, definition->groups[i].line, "this group has no \"dimensions\"",
                          "add dimensions = a, b", error);
    }
    return check_source(definition, &definition->source, error);
}

static bool is_lookup(const Definition *definition, const char *name)
{
    for (size_t i = 0; i < definition->lookup_count; i++) {
        if (name_equal(definition->lookups[i].name, name))
            return true;
    }
    return false;
}

/* A bare `customer.nation` is called nation, unless that is taken or "customer" is no lookup. */
static void name_dotted_dimensions(Parser *parser)
{
    parser->heading = "dimensions";
    for (size_t i = 0; i < parser->definition->dimension_count; i++) {
        Formula *dimension = &parser->definition->dimensions[i];
        const Expr *expr = dimension->expr;
        bool is_bare = expr->kind == EXPR_NAME && expr->name == dimension->name;
        if (is_bare && expr->qualifier &&
            (!is_lookup(parser->definition, expr->qualifier) ||
             first_line(parser, expr->name, dimension->line) != dimension->line))
            dimension->name = arena_printf(parser->arena, "%s.%s", expr->qualifier, expr->name);
    }
}

static bool check_time(Parser *parser)
{
    const Definition *definition = parser->definition;
    parser->heading = "time";
    return !definition->zone || definition->time.name ||
           refuse(definition, first_line(parser, "zone", 0), "[time] has a \"zone\" but no \"column\"",
                  "add column = COLUMN", parser->error);
}

const Definition *definition_parse(Arena *arena, const char *file, Slice text, Error *error)
{
    Ini ini;
    if (!ini_read(arena, file, text, &ini, error))
        return NULL;
    Definition *definition = ARENA_NEW(arena, Definition, 1);
    definition->file = arena_strdup(arena, file);
    definition->text = arena_string(arena, text);
    g_autoptr(GHashTable) lines = name_table_new();
    g_autoptr(GString) essence = g_string_new(NULL);
    Parser parser = {.arena = arena, .definition = definition, .lines = lines, .essence = essence, .error = error};
    for (size_t i = 0; i < ini.count; i++) {
        if (!take_entry(&parser, &ini.entries[i])) {
            error->column = 0; /* an expression counts from its own start */
            error_place(error, file, ini.entries[i].line);
            return NULL;
        }
    }
    definition->essence = arena_strdup(arena, essence->str);
    name_dotted_dimensions(&parser);
    return check_time(&parser) && check_sections(definition, error) ? definition : NULL;
}

bool definition_equal(const Definition *a, const Definition *b)
{
    return strcmp(a->essence, b->essence) == 0;
}

bool definition_declares(const Definition *definition, const DeclaredColumn *declared, const char *lookup,
                         const char *column)
{
    if (!declared->qualifier)
        return name_equal(declared->name, column);
    if (is_lookup(definition, declared->qualifier))
        return lookup && name_equal(declared->qualifier, lookup) && name_equal(declared->name, column);
    g_autofree char *dotted = g_strconcat(declared->qualifier, ".", declared->name, NULL);
    return name_equal(dotted, column);
}

const DeclaredColumn *definition_declared(const Definition *definition, const char *lookup, const char *column)
{
    const DeclaredColumn *found = NULL;
    for (size_t i = 0; i < definition->column_count; i++) {
        const DeclaredColumn *declared = &definition->columns[i];
        if (definition_declares(definition, declared, lookup, column) && (!found || declared->qualifier))
            found = declared;
    }
    return found;
}
