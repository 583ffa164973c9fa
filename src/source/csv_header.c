/* Finding a delimited file's delimiter and header in its first lines. */
#include "source/csv.h"

enum { SAMPLE_LINES = 64, TITLE_ROWS_MAX = 24 };

static const char delimiters[] = ",;\t|";

/* A record that is not blank. */
typedef struct {
    size_t record;
    size_t extent; /* through its last cell that holds something */
    size_t filled;
} Row;

/* The first lines, as one delimiter cuts them. */
typedef struct {
    Arena *arena;
    ScanRules rules;
    Scan scan;
    Row rows[SAMPLE_LINES];
    size_t row_count;
    size_t header; /* among the rows */
} Sample;

static Slice text_at(const Sample *sample, size_t row, size_t field)
{
    return cell_trim(csv_unquote(sample->arena, csv_cell(&sample->scan, sample->rows[row].record, field)));
}

static size_t width_at(const Sample *sample, size_t row)
{
    return scan_width(&sample->scan, sample->rows[row].record);
}

static bool is_value(Slice text)
{
    SpelledNumber number;
    SpelledTime time;
    return spelling_read_number(text, 0, &number) || spelling_read_time(text, DATE_ORDER_UNKNOWN, &time);
}

static void find_rows(Sample *sample)
{
    for (size_t record = 0; record < sample->scan.record_count && sample->row_count < SAMPLE_LINES; record++) {
        Row row = {.record = record};
        for (size_t field = 0; field < scan_width(&sample->scan, record); field++) {
            if (!csv_is_blank(csv_cell(&sample->scan, record, field), sample->rules.delimiter)) {
                row.filled++;
                row.extent = field + 1;
            }
        }
        if (row.filled)
            sample->rows[sample->row_count++] = row;
    }
}

static int compare_sizes(const void *a, const void *b)
{
    return (*(const size_t *)a > *(const size_t *)b) - (*(const size_t *)a < *(const size_t *)b);
}

/* The median of the later rows, since the first may all be titles. */
static size_t usual_extent(const Sample *sample)
{
    size_t extents[SAMPLE_LINES];
    size_t first = sample->row_count / 2;
    size_t count = sample->row_count - first;
    for (size_t i = 0; i < count; i++)
        extents[i] = sample->rows[first + i].extent;
    qsort(extents, count, sizeof *extents, compare_sizes);
    return extents[(count - 1) / 2];
}

/* Only its first name may be missing, as above a data frame's index. */
static bool spans_table(const Sample *sample, size_t row, size_t extent)
{
    return sample->rows[row].filled + (text_at(sample, row, 0).length == 0) >= extent;
}

/* Years and dates may head columns, though not the first. */
static bool holds_names(const Sample *sample, size_t row)
{
    for (size_t field = 0; field < sample->rows[row].extent; field++) {
        Slice text = text_at(sample, row, field);
        SpelledNumber number;
        bool is_number = spelling_read_number(text, 0, &number);
        bool is_year = is_number && text.length == 4 && number.units >= 1800 && number.units <= 2200 && !number.scale;
        if (field == 0 ? is_value(text) : is_number && !is_year)
            return false;
    }
    return true;
}

/* A comment, or a label such as "Report:". */
static bool is_remark(const Sample *sample, size_t row)
{
    Slice first = text_at(sample, row, 0);
    return first.length > 1 && (*first.data == '#' || first.data[first.length - 1] == ':');
}

/* Remarks may be as wide as the table, so they count as titles only if names and then values follow. */
static size_t pass_remarks(const Sample *sample, size_t extent)
{
    size_t row = 0;
    while (row + 2 < sample->row_count && is_remark(sample, row))
        row++;
    return row && spans_table(sample, row, extent) && holds_names(sample, row) && !holds_names(sample, row + 1) ? row
                                                                                                                : 0;
}

/* The first row that is as wide as the table, if it holds names; rows above it are titles. */
static size_t find_header(const Sample *sample)
{
    size_t extent = usual_extent(sample);
    for (size_t row = pass_remarks(sample, extent); row < MIN(sample->row_count, TITLE_ROWS_MAX); row++) {
        if (spans_table(sample, row, extent))
            return holds_names(sample, row) ? row : 0;
    }
    return 0;
}

static bool cut_sample(Arena *arena, Slice text, ScanRules rules, bool has_header, Sample *sample, Error *error)
{
    *sample = (Sample){.arena = arena, .rules = rules};
    if (!scan_text(arena, text, rules, &sample->scan, error) || !scan_index(arena, &sample->scan, error))
        return false;
    find_rows(sample);
    sample->header = has_header && sample->row_count ? find_header(sample) : 0;
    return true;
}

/* How well the rows agree with the header. INT_MIN if it leaves one column. */
static int score_sample(const Sample *sample)
{
    size_t width = sample->row_count ? width_at(sample, sample->header) : 1;
    int score = 0;
    for (size_t row = sample->header; row < sample->row_count; row++) {
        if (sample->rows[row].extent > width || width_at(sample, row) == 1)
            score--;
        else
            score += width_at(sample, row) >= width ? 2 : 1;
    }
    return width == 1 ? INT_MIN : score * (COLUMNS_MAX + 1) + (int)MIN(width, COLUMNS_MAX);
}

static bool find_delimiter(Input *input, Slice text, bool has_header, Sample *best, Error *error)
{
    int best_score = INT_MIN;
    char rival = 0;
    for (const char *delimiter = delimiters; *delimiter; delimiter++) {
        Sample sample;
        input->rules.delimiter = *delimiter;
        if (delimiter != delimiters && !memchr(text.data, *delimiter, text.length))
            continue;
        if (!cut_sample(input->arena, text, input->rules, has_header, &sample, error))
            return false;
        int score = score_sample(&sample);
        if (score == best_score && score != INT_MIN)
            rival = *delimiter;
        if (score > best_score || delimiter == delimiters) {
            *best = sample;
            best_score = score;
            rival = 0;
        }
    }
    input->rules = best->rules;
    if (!rival)
        return true;
    error_set(error, ERROR_INVALID, "both \"%c\" and \"%c\" could separate the cells", best->rules.delimiter, rival);
    return error_hint(error, "set delimiter");
}

/* Excel's own way to say it: a first line "sep=;". */
static char take_stated_delimiter(Input *input)
{
    const char *at = input->head.data + input->data_offset;
    if (input->head.length - input->data_offset < 6 || g_ascii_strncasecmp(at, "sep=", 4) != 0 ||
        (at[5] != '\n' && at[5] != '\r'))
        return 0;
    input->data_offset += strlen("sep=;");
    return at[4];
}

/* The first lines, with a line end after the last. */
static Slice sample_text(const Input *input)
{
    const char *text = input->head.data + input->data_offset;
    size_t length = input->head.length - input->data_offset;
    size_t lines = 0;
    bool is_quoted = false;
    for (size_t i = 0; i < length; i++) {
        is_quoted ^= text[i] == '"';
        bool is_end = text[i] == '\n' || (text[i] == '\r' && input->rules.cr_ends_lines);
        if (is_end && !is_quoted && i && !cell_is_space(text[i - 1 - (i > 1 && text[i - 1] == '\r')]) &&
            ++lines == SAMPLE_LINES)
            return (Slice){text, i + 1};
    }
    if (!input->head_is_whole)
        return (Slice){text, length};
    char *closed = memcpy(arena_alloc(input->arena, length + 1), text, length);
    closed[length] = '\n';
    return (Slice){closed, length + 1};
}

static bool take_sample(Input *input, bool has_header, Sample *sample, Error *error)
{
    const SourceSpec *spec = input->source->spec;
    bool is_hive = input->format == &hive_format;
    char stated = (char)(is_hive ? '\001' : take_stated_delimiter(input));
    Slice text = sample_text(input);
    input->rules.has_quoting = !is_hive;
    input->rules.delimiter = (char)(spec->delimiter ? spec->delimiter : stated);
    input->null_word = is_hive ? "\\N" : NULL;
    if (input->rules.delimiter)
        return cut_sample(input->arena, text, input->rules, has_header, sample, error);
    return find_delimiter(input, text, has_header, sample, error);
}

static bool fail_at_row(const Input *input, const Sample *sample, size_t row, Error *error)
{
    const char *start = row < sample->row_count ? scan_record(&sample->scan, sample->rows[row].record).data
                                                : sample->scan.text + sample->scan.closed_bytes;
    Slice above = {sample->scan.text, (size_t)(start - sample->scan.text)};
    return error_place(error, input->file->name, 1 + scan_count_lines(above, input->rules));
}

/* Numbers for names are believed only if some name stands above a number. */
static bool check_header(const Sample *sample, Error *error)
{
    size_t header = sample->header;
    if (holds_names(sample, header))
        return true;
    for (size_t field = 0; header + 1 < sample->row_count && field < sample->rows[header].extent; field++) {
        if (!is_value(text_at(sample, header, field)) && is_value(text_at(sample, header + 1, field)) &&
            (field == 0 || text_at(sample, header, field).length))
            return true;
    }
    error_set(error, ERROR_INVALID, "the first row looks like data, not like the names of columns");
    return error_hint(error, "name the columns with columns = a, b, ...; or set header = true, or header = false");
}

static bool read_name(Input *input, Slice text, size_t field, Error *error)
{
    if (!g_utf8_validate_len(text.data, text.length, NULL)) {
        error_set(error, ERROR_INVALID, "the header is not UTF-8 text");
        return error_hint(error, "set encoding, for example encoding = %s",
                          memchr(text.data, '\0', text.length) ? "utf-16le" : "windows-1252");
    }
    if (text.length == 0) {
        input->names[field] = arena_printf(input->arena, "column%zu", field + 1);
        return true;
    }
    /* With accents composed, as keyboards type them and macOS does not store them. */
    input->names[field] =
        arena_own(input->arena, g_utf8_normalize(text.data, (gssize)text.length, G_NORMALIZE_NFC), g_free);
    return true;
}

static bool read_names(Input *input, const Sample *sample, bool has_header, Error *error)
{
    const SourceSpec *spec = input->source->spec;
    if (spec->columns.count) {
        input->names = (const char **)spec->columns.items;
        input->name_count = spec->columns.count;
        return true;
    }
    for (size_t row = sample->header; row < (has_header ? sample->header + 1 : sample->row_count); row++)
        input->name_count = MAX(input->name_count, width_at(sample, row));
    if (input->name_count > COLUMNS_MAX)
        return error_set(error, ERROR_LIMIT, "the file has %zu columns, and at most %d are read", input->name_count,
                         COLUMNS_MAX);
    input->names = ARENA_NEW(input->arena, const char *, input->name_count);
    for (size_t field = 0; field < input->name_count; field++) {
        if (!read_name(input, has_header ? text_at(sample, sample->header, field) : CELL_NULL, field, error))
            return false;
    }
    return !has_header || spec->header == HEADER_PRESENT || check_header(sample, error);
}

static bool repeats_names(const Input *input, const Sample *sample)
{
    for (size_t field = 0; field < input->name_count; field++) {
        if (!name_equal(arena_string(input->arena, text_at(sample, 0, field)), input->names[field]))
            return false;
    }
    return true;
}

static void learn_habits(Input *input, const Sample *sample, bool has_header)
{
    size_t first_row = sample->header + has_header;
    input->pads_cells = has_header && input->rules.delimiter != ' ';
    input->quotes_everything = has_header;
    for (size_t row = sample->header; row < sample->row_count; row++) {
        for (size_t field = 0; (input->pads_cells || input->quotes_everything) && field < width_at(sample, row);
             field++) {
            Slice cell = csv_cell(&sample->scan, sample->rows[row].record, field);
            input->pads_cells &= row > sample->header || field == 0 || cell.length == 0 || *cell.data == ' ';
            input->quotes_everything &= cell.length && *cell_trim(cell).data == '"';
        }
    }
    input->pads_cells &= sample->rows[sample->header].extent > 1;
    input->starts_with_number = first_row < sample->row_count && is_value(text_at(sample, first_row, 0));
    input->ends_with_delimiter = first_row < sample->row_count && width_at(sample, first_row) == input->name_count + 1;
    input->setting.doubts_points = input->rules.delimiter == ';';
}

static bool open_without_rows(Input *input, const Sample *sample, Error *error)
{
    Slice rest = {input->head.data + input->data_offset, input->head.length - input->data_offset};
    input->has_no_table = true;
    input->names = (const char **)input->source->spec->columns.items;
    input->name_count = input->source->spec->columns.count;
    if (input->head_is_whole && csv_is_blank(rest, input->rules.delimiter))
        return true;
    error_set(error, ERROR_INVALID, "no header ends within the first %zu bytes", input->head.length);
    error_hint(error, "close the quote that is left open, or set format");
    return fail_at_row(input, sample, 0, error);
}

bool csv_open(Input *input, Error *error)
{
    const SourceSpec *spec = input->source->spec;
    bool has_header = spec->header == HEADER_AUTO ? !spec->columns.count && input->format != &hive_format
                                                  : spec->header == HEADER_PRESENT;
    Sample sample;
    if (!take_sample(input, has_header, &sample, error))
        return false;
    if (sample.row_count == 0)
        return open_without_rows(input, &sample, error);
    if (!read_names(input, &sample, has_header, error))
        return fail_at_row(input, &sample, sample.header, error);
    has_header |= spec->header == HEADER_AUTO && repeats_names(input, &sample);
    learn_habits(input, &sample, has_header);
    if (has_header)
        input->data_offset += sample.scan.bounds[sample.scan.firsts[sample.rows[sample.header].record + 1]] + 1;
    input->has_no_table = input->data_offset > input->head.length;
    return true;
}
