/* The combined log of nginx and Apache:
 *   address ident user [time] "request" status bytes "referer" "user agent"
 * The last two may be missing, as in the common format, and further fields are ignored. Escapes stay as logged. */
#include "source/pieces.h"

enum { ADDRESS, USER, TIME, METHOD, PATH, QUERY, PROTOCOL, STATUS, BYTES, REFERER, AGENT, FIELD_COUNT };

static const char *const names[FIELD_COUNT] = {"remote_addr", "remote_user",  "time",      "method",
                                               "path",        "query_string", "protocol",  "status",
                                               "bytes",       "referer",      "user_agent"};

static const Type types[FIELD_COUNT] = {
    [ADDRESS] = {TYPE_TEXT, 0}, [USER] = {TYPE_TEXT, 0},    [TIME] = {TYPE_TIMESTAMP, 0}, [METHOD] = {TYPE_TEXT, 0},
    [PATH] = {TYPE_TEXT, 0},    [QUERY] = {TYPE_TEXT, 0},   [PROTOCOL] = {TYPE_TEXT, 0},  [STATUS] = {TYPE_INT, 0},
    [BYTES] = {TYPE_INT, 0},    [REFERER] = {TYPE_TEXT, 0}, [AGENT] = {TYPE_TEXT, 0},
};

/* Cuts off what precedes `stop`, and drops the stop; or all, and then returns false. */
static bool take_until(Slice *rest, char stop, Slice *part)
{
    const char *found = memchr(rest->data, stop, rest->length);
    *part = (Slice){rest->data, found ? (size_t)(found - rest->data) : rest->length};
    size_t taken = part->length + (found != NULL);
    *rest = (Slice){rest->data + taken, rest->length - taken};
    return found;
}

static bool is_escaped(Slice before)
{
    size_t backslashes = 0;
    while (backslashes < before.length && before.data[before.length - 1 - backslashes] == '\\')
        backslashes++;
    return backslashes % 2;
}

static bool take_quoted(Slice *rest, Slice *part)
{
    Slice piece;
    if (!take_until(rest, '"', &piece) || cell_trim(piece).length)
        return false;
    part->data = rest->data;
    do {
        if (!take_until(rest, '"', &piece))
            return false;
    } while (is_escaped(piece));
    part->length = (size_t)(piece.data + piece.length - part->data);
    return true;
}

/* What is no HTTP request, such as a TLS handshake on a plain port, is all path. */
static void split_request(Slice request, Slice *fields)
{
    Slice rest = request;
    if (!take_until(&rest, ' ', &fields[METHOD])) {
        fields[METHOD] = CELL_NULL;
        fields[PATH] = request;
        return;
    }
    const char *space = memrchr(rest.data, ' ', rest.length);
    if (space) {
        fields[PROTOCOL] = (Slice){space + 1, (size_t)(rest.data + rest.length - space - 1)};
        rest.length = (size_t)(space - rest.data);
    }
    take_until(&rest, '?', &fields[PATH]);
    fields[QUERY] = rest;
}

static bool split_line(Slice rest, Slice *fields)
{
    Slice ident;
    Slice request;
    for (int i = 0; i < FIELD_COUNT; i++)
        fields[i] = CELL_NULL;
    if (!take_until(&rest, ' ', &fields[ADDRESS]) || !take_until(&rest, ' ', &ident) ||
        !take_until(&rest, '[', &fields[USER]) || !take_until(&rest, ']', &fields[TIME]) ||
        !take_quoted(&rest, &request))
        return false;
    fields[USER] = cell_trim(fields[USER]);
    split_request(request, fields);
    rest = cell_trim(rest);
    if (!take_until(&rest, ' ', &fields[STATUS]))
        return false;
    take_until(&rest, ' ', &fields[BYTES]);
    return rest.length == 0 || (take_quoted(&rest, &fields[REFERER]) && take_quoted(&rest, &fields[AGENT]));
}

static void fill_row(const Input *input, G_GNUC_UNUSED Chunk *chunk, Slice line, Strip *strip, size_t row)
{
    Slice fields[FIELD_COUNT];
    if (!split_line(line, fields)) {
        strip->is_cut_short = true;
        error_set(strip_refuse(strip, row), ERROR_INVALID, "the line is not in the combined log format");
        return;
    }
    for (size_t column = 0; column < input->binding_count; column++) {
        if (input->bindings[column].field != FIELD_NONE)
            strip->cells[column][row] = fields[input->bindings[column].field];
    }
}

static void split_weblog(const Input *input, Chunk *chunk, Strip *strip, size_t most_rows)
{
    input_split_lines(input, chunk, strip, most_rows, fill_row);
}

static bool recognise_weblog(Slice head)
{
    Slice line;
    Slice fields[FIELD_COUNT];
    SpelledTime time;
    head = cell_trim(head);
    take_until(&head, '\n', &line);
    return split_line(cell_trim(line), fields) && spelling_read_time(fields[TIME], DATE_ORDER_UNKNOWN, &time);
}

static bool open_weblog(Input *input, G_GNUC_UNUSED Error *error)
{
    input->names = (const char **)names;
    input->name_count = FIELD_COUNT;
    input->types = types;
    input->null_word = "-";
    return true;
}

const InputFormat weblog_format = {recognise_weblog, open_weblog, split_weblog, &text_cutter};
