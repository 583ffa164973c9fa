/* A workbook with one sheet of typed cells. What a spreadsheet's numbers and dates cannot hold is written as text. */
#include "query/writer.h"

#ifdef HAVE_XLSXWRITER_H

#include "base/file.h"
#include "base/format.h"
#include "base/library.h"
#include "base/number.h"
#include "base/thread.h"
#include "query/rows.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <xlsxwriter.h>

#ifndef LXW_SOVERSION
#define LXW_SOVERSION "4" /* of the last release whose header does not say */
#endif

/* clang-format off */
#define XLSX_FUNCTIONS(X) \
    X(workbook_new_opt) X(workbook_set_properties) X(workbook_add_worksheet) X(workbook_add_format) X(workbook_close) \
    X(lxw_workbook_free) X(lxw_strerror) X(format_set_bold) X(format_set_num_format) X(worksheet_set_column) \
    X(worksheet_freeze_panes) X(worksheet_write_string) X(worksheet_write_number) X(worksheet_write_boolean)
/* clang-format on */
LIBRARY_DEFINE(xlsx, "libxlsxwriter.so." LXW_SOVERSION, XLSX_FUNCTIONS)

enum {
    SHEET_ROWS_MAX = LXW_ROW_MAX - 1,
    SHEET_DIGITS_MAX = 15,
    COLUMN_WIDTH = 20,
    READ_BYTES = 1 << 20,
    SAVE_POLL_US = 1000,
    /* In days since 1970. Spreadsheets disagree about the days before March 1900. */
    SERIAL_ZERO = -25569,
    FIRST_DAY = SERIAL_ZERO + 61,
    LAST_DAY = 2932896,
};

typedef struct {
    const Plan *plan;
    lxw_worksheet *sheet;
    lxw_format **formats; /* for each column */
    lxw_row_t row;
    GString *text;
} Sheet;

/* The library compresses a workbook in one call, which takes seconds for a full sheet. So a thread makes that call,
 * and a cancelled query leaves it behind. The last of the two to release this frees it. */
typedef struct {
    File *file;
    lxw_workbook *book;
    lxw_error result;
    atomic_bool is_saved;
    atomic_int users;
} Saving;

static void saving_release(Saving *saving)
{
    if (--saving->users > 0)
        return;
    file_close(saving->file);
    g_free(saving);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Saving, saving_release)

static bool check(lxw_error result, Error *error)
{
    if (result == LXW_NO_ERROR)
        return true;
    bool is_limit = result == LXW_ERROR_MAX_STRING_LENGTH_EXCEEDED || result == LXW_ERROR_WORKSHEET_INDEX_OUT_OF_RANGE;
    error_set(error, is_limit ? ERROR_LIMIT : ERROR_UNSUPPORTED, "cannot write the workbook: %s",
              xlsx.lxw_strerror(result));
    return error_hint(error, "read the result as .csv");
}

/* A workbook spells a character that XML lacks as _xHHHH_. The library does that for control characters, but not
 * for NUL, nor for the first underscore of a text that only looks like such an escape. */
static lxw_error write_text(const Sheet *sheet, lxw_col_t column, Slice text, lxw_format *format)
{
    g_string_truncate(sheet->text, 0);
    for (const char *at = text.data, *end = at + text.length; at < end; at++) {
        if (*at == '\0' || (*at == '_' && end - at > 6 && at[1] == 'x' && at[6] == '_')) {
            g_string_append_printf(sheet->text, "_x%04X_", *at);
        } else if (end - at > 2 && memcmp(at, "\xef\xbf", 2) == 0 && (unsigned char)at[2] >= 0xbe) {
            g_string_append_printf(sheet->text, "_x%04X_", g_utf8_get_char(at));
            at += 2;
        } else {
            g_string_append_c(sheet->text, *at);
        }
    }
    return xlsx.worksheet_write_string(sheet->sheet, sheet->row, column, sheet->text->str, format);
}

static bool find_number(Value value, double *number)
{
    if (value.type.kind == TYPE_FLOAT) {
        *number = value.real;
        return isfinite(value.real);
    }
    if (type_is_exact(value.type)) {
        *number = decimal_to_float(value.integer, value.type.scale);
        return ABS(value.integer) < decimal_power(SHEET_DIGITS_MAX);
    }
    if (value.type.kind != TYPE_DATE && value.type.kind != TYPE_TIMESTAMP)
        return false;
    double days = (double)value.integer / (value.type.kind == TYPE_DATE ? 1 : (double)DAY_US);
    *number = days - SERIAL_ZERO;
    return days >= FIRST_DAY && days < LAST_DAY + 1;
}

static lxw_error write_cell(const Sheet *sheet, lxw_col_t column, Value value)
{
    char digits[FORMAT_MAX];
    double number;
    if (value.is_null)
        return LXW_NO_ERROR;
    if (value.type.kind == TYPE_BOOL)
        return xlsx.worksheet_write_boolean(sheet->sheet, sheet->row, column, value.integer != 0, NULL);
    if (find_number(value, &number))
        return xlsx.worksheet_write_number(sheet->sheet, sheet->row, column, number, sheet->formats[column]);
    return write_text(sheet, column, format_value(digits, value), NULL);
}

static bool take_rows(void *context, const Vector *columns, size_t count, Error *error)
{
    Sheet *sheet = context;
    for (size_t row = 0; row < count; row++) {
        sheet->row++;
        for (size_t i = 0; i < sheet->plan->column_count; i++)
            if (!check(write_cell(sheet, (lxw_col_t)i, vector_get(&columns[i], row)), error))
                return false;
    }
    return true;
}

static lxw_format *add_format(lxw_workbook *book, Arena *arena, Type type)
{
    const char *pattern = type.kind == TYPE_DATE        ? "yyyy-mm-dd"
                          : type.kind == TYPE_TIMESTAMP ? "yyyy-mm-dd hh:mm:ss"
                          : type.scale                  ? arena_printf(arena, "%.*f", type.scale, 0.0)
                          : type_is_exact(type)         ? "0"
                                                        : NULL;
    lxw_format *format = pattern ? xlsx.workbook_add_format(book) : NULL;
    if (format)
        xlsx.format_set_num_format(format, pattern);
    return format;
}

static bool fill_sheet(lxw_workbook *book, lxw_worksheet *worksheet, const Plan *plan, const Rows *rows, Error *error)
{
    Arena *arena = plan->query->arena;
    g_autoptr(GString) text = g_string_new(NULL);
    Sheet sheet = {plan, worksheet, ARENA_NEW(arena, lxw_format *, plan->column_count), 0, text};
    lxw_format *bold = xlsx.workbook_add_format(book);
    if (bold)
        xlsx.format_set_bold(bold);
    xlsx.worksheet_set_column(worksheet, 0, (lxw_col_t)(plan->column_count - 1), COLUMN_WIDTH, NULL);
    xlsx.worksheet_freeze_panes(worksheet, 1, 0);
    for (size_t i = 0; i < plan->column_count; i++) {
        sheet.formats[i] = add_format(book, arena, plan->columns[i].type);
        if (!check(write_text(&sheet, (lxw_col_t)i, slice_of(plan->columns[i].name), bold), error))
            return false;
    }
    return rows_send(rows, NULL, rows->count, (Sink){take_rows, &sheet}, error);
}

static void *close_workbook(void *context)
{
    g_autoptr(Saving) saving = context;
    saving->result = xlsx.workbook_close(saving->book);
    saving->is_saved = true;
    return NULL;
}

static bool wait_for_saving(Saving *saving, Task *task, Error *error)
{
    Error ignored;
    saving->users++;
    if (!thread_start(NULL, close_workbook, saving, &ignored))
        close_workbook(saving);
    while (!saving->is_saved) {
        if (!task_check(task, error))
            return false;
        g_usleep(SAVE_POLL_US);
    }
    return check(saving->result, error);
}

static bool save_workbook(Saving *saving, const Plan *plan, const Rows *rows, Error *error)
{
    /* The library writes only to a path. */
    const char *path = arena_printf(plan->query->arena, "/proc/self/fd/%d", saving->file->fd);
    lxw_workbook *book = saving->book = xlsx.workbook_new_opt(path, &(lxw_workbook_options){.constant_memory = true});
    lxw_worksheet *sheet = book ? xlsx.workbook_add_worksheet(book, "result") : NULL;
    /* With a fixed date, equal results are equal files. */
    bool is_filled = sheet ? check(xlsx.workbook_set_properties(book, &(lxw_doc_properties){.created = 1}), error) &&
                                 fill_sheet(book, sheet, plan, rows, error)
                           : check(LXW_ERROR_CREATING_TMPFILE, error);
    if (is_filled)
        return wait_for_saving(saving, plan->query->task, error);
    /* The library closes this only when it saves. */
    if (sheet && sheet->optimize_tmpfile)
        (void)fclose(g_steal_pointer(&sheet->optimize_tmpfile));
    xlsx.lxw_workbook_free(book);
    return false;
}

static bool copy_file(const File *file, Writer *writer, Error *error)
{
    Buffer *buffer = &writer->buffer;
    size_t bytes = READ_BYTES;
    for (uint64_t offset = 0; bytes == READ_BYTES; offset += bytes) {
        if (!writer_drain(writer, error) || !buffer_reserve(buffer, READ_BYTES, error) ||
            !file_read(file, buffer->data + buffer->length, READ_BYTES, offset, &bytes, error))
            return false;
        buffer->length += bytes;
    }
    return true;
}

bool write_xlsx(Plan *plan, Writer *writer, Error *error)
{
    if (!library_load(&xlsx_library, error))
        return false;
    g_autoptr(Rows) rows = rows_collect(plan_limit(plan, 0, SHEET_ROWS_MAX + 1), error);
    if (!rows)
        return false;
    if (rows->count > SHEET_ROWS_MAX) {
        error_set(error, ERROR_LIMIT, "the result has more than the %d rows that a sheet holds", SHEET_ROWS_MAX);
        return error_hint(error, "filter or limit the query, or read it as .csv");
    }
    g_autoptr(Saving) saving = g_new(Saving, 1);
    *saving = (Saving){.file = file_open_scratch(g_get_tmp_dir(), error), .users = 1};
    return saving->file && save_workbook(saving, plan, rows, error) && copy_file(saving->file, writer, error);
}

#else

bool write_xlsx(Plan *plan, Writer *writer, Error *error)
{
    (void)plan;
    (void)writer;
    error_set(error, ERROR_UNSUPPORTED, "this cuboidfs was built without libxlsxwriter");
    return error_hint(error, "read the result as .csv, or install libxlsxwriter-dev and build cuboidfs again");
}

#endif
