/* The names of a source's columns. */
#include "source/json.h"

enum { FILES_AT_EACH_END = 4, MORE_BYTES = 1 << 20 };

typedef struct {
    const Source *source;
    Arena *arena;
    SourceLayout *layout;
    GHashTable *seen;
} Describing;

/* The first file's names are all kept, repeats too, since they give the order of cells in events. */
static void add_names(Describing *describing, const char *const *names, size_t count, bool keeps_repeats)
{
    SourceLayout *layout = describing->layout;
    keeps_repeats &= layout->count == 0;
    for (size_t i = 0; i < count && layout->count < COLUMNS_MAX; i++) {
        if (!keeps_repeats && g_hash_table_contains(describing->seen, names[i]))
            continue;
        ARENA_PUSH(describing->arena, layout->names, layout->count, arena_strdup(describing->arena, names[i]));
        g_hash_table_add(describing->seen, (char *)layout->names[layout->count - 1]);
    }
}

/* Takes the whole lines out of `text`. */
static bool add_json_names(Describing *describing, Buffer *text, bool is_whole, Error *error)
{
    g_autoptr(Arena) arena = arena_new(describing->source->task);
    const char **names;
    if (is_whole && !buffer_append(text, "\n", 1, error))
        return false;
    size_t count = json_find_names(arena, (Slice){text->data, text->length}, &names);
    add_names(describing, names, count, false);
    size_t taken = text->length;
    while (taken && text->data[taken - 1] != '\n' && text->data[taken - 1] != '\r')
        taken--;
    text->length -= taken;
    memmove(text->data, text->data + taken, text->length);
    return task_check(describing->source->task, error);
}

static bool describe_json(Describing *describing, Input *input, bool every_row, Error *error)
{
    Buffer *text = &input->head;
    memset(text->data, ' ', input->data_offset);
    for (bool is_whole = input->head_is_whole; add_json_names(describing, text, is_whole, error);) {
        size_t read_bytes;
        if (is_whole || !every_row || text->length > RECORD_MAX_BYTES)
            return true;
        if (!buffer_reserve(text, MORE_BYTES, error) ||
            !content_read(input->content, text->data + text->length, MORE_BYTES, &read_bytes, error))
            break;
        text->length += read_bytes;
        is_whole = read_bytes < MORE_BYTES;
    }
    return error_place(error, input->file->name, 0);
}

static bool describe_file(Describing *describing, const SourceFile *file, bool every_row, Error *error)
{
    SourceLayout *layout = describing->layout;
    g_autoptr(Input) input = input_open(describing->source, file, error);
    if (!input)
        return false;
    if (layout->count == 0 && input->rules.delimiter != '\n')
        layout->delimiter = input->rules.delimiter;
    layout->is_partial |= input->has_open_names;
    if (input->has_open_names && !describe_json(describing, input, every_row, error))
        return false;
    add_names(describing, input->names, input->name_count, true);
    for (size_t i = 0; i < input->partition_count && layout->count; i++)
        add_names(describing, &input->partitions[i].key, 1, false);
    return task_check(describing->source->task, error);
}

bool source_describe(const Source *source, Arena *arena, const SourceFile *files, size_t file_count, bool every_row,
                     SourceLayout *layout, Error *error)
{
    g_autoptr(GHashTable) seen = name_table_new();
    Describing describing = {source, arena, layout, seen};
    *layout = (SourceLayout){.delimiter = (char)(source->spec->delimiter ? source->spec->delimiter : ',')};
    for (size_t i = 0; i < file_count; i++) {
        bool is_near_end = i < FILES_AT_EACH_END || file_count - i <= FILES_AT_EACH_END;
        if ((every_row || is_near_end || layout->count == 0) &&
            !describe_file(&describing, &files[i], every_row, error))
            return false;
    }
    if (layout->count == 0)
        add_names(&describing, source->spec->columns.items, source->spec->columns.count, true);
    return true;
}

bool describe_widest_file(const Source *source, Arena *arena, Names *names, Error *error)
{
    SourceFile *files;
    size_t file_count;
    if (!source_list(source, arena, &files, &file_count, error))
        return false;
    for (size_t i = 0; i < file_count; i++) {
        g_autoptr(Input) input = input_open(source, &files[i], error);
        if (!input || !task_check(source->task, error))
            return false;
        if (input->name_count <= names->count)
            continue;
        const char **copies = ARENA_ARRAY(arena, const char *, input->name_count);
        for (size_t field = 0; field < input->name_count; field++)
            copies[field] = arena_strdup(arena, input->names[field]);
        *names = (Names){copies, input->name_count};
    }
    return true;
}
