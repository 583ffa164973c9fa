#include "source/input.h"

enum { HEAD_BYTES = 64 << 10, HEAD_LINES = 32 };

static const char byte_order_mark[] = "\xef\xbb\xbf";

/* Asked in this order. */
static const struct {
    SourceFormat name;
    const InputFormat *format;
    const char *ending; /* of a name, for files whose first line is bad */
} formats[] = {
    {SOURCE_FORMAT_PARQUET, &parquet_format, NULL}, {SOURCE_FORMAT_JSONL, &json_format, ".jsonl"},
    {SOURCE_FORMAT_HIVE, &hive_format, NULL},       {SOURCE_FORMAT_COMBINED, &weblog_format, NULL},
    {SOURCE_FORMAT_CSV, &csv_format, NULL},
};

void input_close(Input *input)
{
    if (!input)
        return;
    arena_free(input->arena);
    content_close(input->content);
    buffer_clear(&input->head);
    g_free(input);
}

static bool has_lines(const Buffer *head, size_t count)
{
    for (size_t i = 0; i < head->length && count; i++)
        count -= head->data[i] == '\n' || head->data[i] == '\r';
    return count == 0;
}

static bool read_head(Input *input, Error *error)
{
    Buffer *head = &input->head;
    if (content_copy(input->content)) /* its columns are known without running it */
        return buffer_reserve(head, 1, error);
    size_t bytes = content_is_plain(input->content) ? MIN(HEAD_BYTES, input->file->bytes + 1) : HEAD_BYTES;
    do {
        size_t read_bytes;
        if (!buffer_reserve(head, bytes, error) ||
            !content_read(input->content, head->data + head->length, bytes, &read_bytes, error))
            return false;
        head->length += read_bytes;
        input->head_is_whole = read_bytes < bytes;
        bytes = head->length;
    } while (!input->head_is_whole && head->length < RECORD_MAX_BYTES && !has_lines(head, HEAD_LINES));
    return true;
}

/* Only where the first line ends so: elsewhere a lone CR is part of a cell. */
static bool ends_lines_with_cr(Slice head)
{
    const char *line_feed = memchr(head.data, '\n', head.length);
    Slice line = scan_without_cr((Slice){head.data, line_feed ? (size_t)(line_feed - head.data) : head.length});
    bool is_quoted = false;
    for (size_t i = 0; i < line.length; i++) {
        is_quoted ^= line.data[i] == '"';
        if (line.data[i] == '\r' && !is_quoted)
            return true;
    }
    return false;
}

static const InputFormat *choose_format(const SourceSpec *spec, const char *name, Slice head)
{
    if (spec->postgres)
        return &postgres_format;
    bool is_open = spec->format == SOURCE_FORMAT_AUTO && (!spec->delimiter || spec->delimiter == '\001');
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        const InputFormat *format = formats[i].format;
        bool is_named = formats[i].ending && g_str_has_suffix(name, formats[i].ending);
        if (spec->format == formats[i].name ||
            (is_open && (is_named || (format->recognise && format->recognise(head)))))
            return format;
    }
    return &csv_format;
}

static bool open_format(Input *input, Error *error)
{
    input->content = content_open(input->source, input->file, error);
    if (!input->content || !read_head(input, error))
        return false;
    if (input->head.length >= strlen(byte_order_mark) &&
        memcmp(input->head.data, byte_order_mark, strlen(byte_order_mark)) == 0)
        input->data_offset = strlen(byte_order_mark);
    Slice head = {input->head.data + input->data_offset, input->head.length - input->data_offset};
    input->rules = (ScanRules){.delimiter = '\n', .cr_ends_lines = ends_lines_with_cr(head)};
    input->format = choose_format(input->source->spec, input->file->name, head);
    input->partition_count = partitions_find(input->arena, input->file, &input->partitions);
    return input->format->open(input, error);
}

Input *input_open(const Source *source, const SourceFile *file, Error *error)
{
    g_autoptr(Input) input = g_new(Input, 1);
    *input = (Input){
        .source = source, .file = file, .arena = arena_new(source->task), .head.budget = task_budget(source->task)};
    if (open_format(input, error))
        return g_steal_pointer(&input);
    error_place(error, file->name, 0);
    return NULL;
}

/* Of names that differ only in letter case, the one that is spelled as asked wins. */
static bool find_field(const Input *input, Binding *binding, Error *error)
{
    size_t matches = 0;
    size_t exact_matches = 0;
    for (size_t i = 0; i < input->name_count && !input->has_open_names; i++) {
        if ((*input->names[i] | 0x20) != (*binding->name | 0x20) && (signed char)*binding->name > 0)
            continue;
        if (!name_equal(input->names[i], binding->name))
            continue;
        bool is_exact = strcmp(input->names[i], binding->name) == 0;
        binding->field = is_exact || !matches ? i : binding->field;
        exact_matches += is_exact;
        matches++;
    }
    if (matches <= 1 || exact_matches == 1)
        return true;
    error_set(error, ERROR_INVALID, "more than one column is called \"%s\"", binding->name);
    return error_hint(error, "rename one, or set header = true and name them all in columns");
}

static void find_partition(const Input *input, Binding *binding)
{
    for (size_t i = 0; i < input->partition_count; i++) {
        const char *value = input->partitions[i].value;
        if (name_equal(input->partitions[i].key, binding->name))
            binding->constant = value ? slice_of(value) : CELL_NULL;
    }
}

/* Exports gain and lose columns over time. But a file with a name of its own may have renamed the column, and one
 * with no time is another kind of table. */
static bool may_lack(const Input *input, const SourceColumn *column)
{
    for (size_t i = 0; i < input->name_count; i++) {
        if (names_find(input->widest, input->names[i]) == SIZE_MAX)
            return false;
    }
    return column->demand != DEMAND_TIME && names_find(input->widest, column->name) != SIZE_MAX;
}

static bool bind_column(const Input *input, Binding *binding, const SourceColumn *column, Error *error)
{
    if (!find_field(input, binding, error))
        return false;
    if (binding->field == FIELD_NONE)
        find_partition(input, binding);
    if (binding->field != FIELD_NONE || binding->constant.data || input->has_open_names || input->has_no_table)
        return true;
    if (column->is_spare || input->allows_missing || may_lack(input, column)) {
        binding->constant = CELL_NULL;
        return true;
    }
    error_set(error, ERROR_UNKNOWN_NAME, "the file has no column \"%s\"", binding->name);
    error_hint(error, "give the column one name in all files of the source, or narrow the path");
    return error_suggest(error, binding->name, input->names, input->name_count);
}

bool input_bind(Input *input, const SourceColumn *columns, size_t count, Error *error)
{
    input->bindings = ARENA_NEW(input->arena, Binding, count);
    input->binding_count = count;
    for (size_t i = 0; i < count; i++) {
        input->bindings[i] = (Binding){.name = columns[i].name, .field = FIELD_NONE};
        if (!bind_column(input, &input->bindings[i], &columns[i], error))
            return error_place(error, input->file->name, 0);
    }
    return true;
}

void input_split_lines(const Input *input, Chunk *chunk, Strip *strip, size_t most_rows, LineSplitter *fill)
{
    while (strip->count < most_rows && chunk->next_record < chunk->scan.record_count) {
        Slice line = cell_trim(scan_record(&chunk->scan, chunk->next_record));
        size_t row = strip_add(strip, chunk, 1);
        if (line.length == 0) {
            strip->count--;
            continue;
        }
        for (size_t column = 0; column < input->binding_count; column++)
            strip->cells[column][row] = CELL_NULL;
        fill(input, chunk, line, strip, row);
    }
}
