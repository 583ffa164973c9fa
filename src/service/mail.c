#include "service/mail.h"

#include "service/job_work.h"
#include "service/journal.h"
#include "service/smtp.h"
#include "service/work.h"

enum { ADDRESS_MAX_BYTES = 254, LINE_MAX_BYTES = 900, ENCODED_WORD_BYTES = 42 };

/* "a@b" or "Name <a@b>". Anything that could end a header or a command is no address. */
static const char *bare_address(Arena *arena, const char *text, Error *error)
{
    const char *open = strrchr(text, '<');
    Slice address = open && g_str_has_suffix(text, ">") ? (Slice){open + 1, strlen(open) - 2} : slice_of(text);
    bool is_plain = address.length <= ADDRESS_MAX_BYTES && memchr(address.data, '@', address.length);
    for (size_t i = 0; i < address.length; i++)
        is_plain &= g_ascii_isgraph(address.data[i]) && !strchr("<>()[],;:\\\"", address.data[i]);
    if (is_plain)
        return arena_string(arena, address);
    error_set(error, ERROR_INVALID, "no mail went to or from \"%.200s\", which is no address", text);
    return NULL;
}

static bool add_recipient(Arena *arena, GPtrArray *recipients, const char *text, Error *error)
{
    const char *address = bare_address(arena, text, error);
    if (address && !g_ptr_array_find_with_equal_func(recipients, address, g_str_equal, NULL))
        g_ptr_array_add(recipients, (char *)address);
    return address != NULL;
}

/* A bad address keeps the mail from no other. */
static bool gather_recipients(Arena *arena, const View *view, GPtrArray *recipients, Error *error)
{
    Error ignored;
    bool are_valid = true;
    for (const char *const *admin = view->settings->mail.admins; *admin; admin++)
        are_valid &= add_recipient(arena, recipients, *admin, error);
    const Definition *definition = view_definition(view, arena, &ignored);
    for (size_t i = 0; definition && i < definition->notify.count; i++)
        are_valid &= add_recipient(arena, recipients, definition->notify.items[i], error);
    g_ptr_array_add(recipients, NULL);
    return are_valid;
}

/* Anything but plain ASCII goes as RFC 2047's encoded words, so a name cannot start another header. */
static void append_subject(GString *message, const char *text)
{
    g_autofree char *subject = g_utf8_make_valid(text, -1);
    bool is_plain = !strstr(subject, "=?");
    for (const char *at = subject; *at; at++)
        is_plain &= g_ascii_isprint(*at);
    g_string_append_printf(message, "Subject: %s", is_plain ? subject : "");
    for (const char *start = subject, *end = start; !is_plain && *start; start = end) {
        while (*end && end - start < ENCODED_WORD_BYTES)
            end = g_utf8_next_char(end);
        g_autofree char *encoded = g_base64_encode((const guchar *)start, (size_t)(end - start));
        g_string_append_printf(message, "%s=?UTF-8?B?%s?=", start == subject ? "" : "\r\n ", encoded);
    }
    g_string_append(message, "\r\n");
}

static void append_field(GString *message, const char *name, const char *value)
{
    g_autofree char *text = g_strdelimit(g_utf8_make_valid(value, -1), "\r\n", ' ');
    for (const char *start = text, *end = start; *start; start = end) {
        while (*end && end - start < LINE_MAX_BYTES)
            end = g_utf8_next_char(end);
        g_string_append_printf(message, "%s: %.*s\r\n", name, (int)(end - start), start);
    }
}

static void append_headers(GString *message, const Letter *letter, const char *subject)
{
    static const char days[] = "MonTueWedThuFriSatSun", months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    int64_t now_us = g_get_real_time();
    CivilDate date = calendar_date(now_us / DAY_US);
    char time[FORMAT_MAX];
    g_autofree char *to = g_strjoinv(",\r\n ", (char **)letter->recipients), *id = g_uuid_string_random();
    g_string_append_printf(message, "Date: %.3s, %d %.3s %d %s +0000\r\n",
                           &days[3 * (size_t)(calendar_weekday(now_us / DAY_US) - 1)], date.day,
                           &months[3 * (size_t)(date.month - 1)], date.year,
                           strchr(clock_text(time, now_us, zone_utc()), ' ') + 1);
    g_string_append_printf(message, "From: %s\r\nTo: %s\r\nMessage-ID: <%s%s>\r\n", letter->sender, to, id,
                           strrchr(letter->sender, '@'));
    append_subject(message, subject);
    g_string_append(message, "Auto-Submitted: auto-generated\r\nMIME-Version: 1.0\r\n"
                             "Content-Type: text/plain; charset=UTF-8\r\nContent-Transfer-Encoding: 8bit\r\n\r\n");
}

static void append_body(GString *message, Arena *arena, const View *view, const JobRecord *record)
{
    append_field(message, "job", arena_printf(arena, "%" G_GINT64_FORMAT, record->id));
    append_field(message, "cube", record->cube);
    append_field(message, "command", arena_printf(arena, "%s %s", record->verb, record->argument));
    append_field(message, "state", job_state_name((JobState)record->state));
    if (record->started_us)
        append_field(message, "seconds",
                     arena_printf(arena, "%.3f", (double)(record->ended_us - record->started_us) / 1e6));
    if (view->cube)
        append_field(message, "rows", arena_printf(arena, "%" G_GUINT64_FORMAT, view->totals.row_count));
    append_field(message, "error", record->error);
    append_field(message, "server", record->server);
    append_field(message, "store", view->entry->store->path);
}

static bool send_letter(Entry *entry, const JobRecord *record, Error *error)
{
    g_autoptr(View) top = entry_view(entry->store->top, VIEW_NOW);
    if (!top->settings->mail.enabled)
        return true;
    g_autoptr(Arena) arena = arena_new(NULL);
    g_autoptr(GPtrArray) recipients = g_ptr_array_new();
    g_autoptr(GString) message = g_string_new(NULL);
    View *view = entry_view(entry, VIEW_NOW);
    bool are_valid = gather_recipients(arena, view, recipients, error);
    const char *sender = *top->settings->mail.sender ? top->settings->mail.sender
                                                     : arena_printf(arena, "cuboidfs@%s", g_get_host_name());
    Letter letter = {.sender = bare_address(arena, sender, error),
                     .recipients = (const char *const *)recipients->pdata};
    if (letter.sender) {
        append_headers(message, &letter,
                       arena_printf(arena, "[cuboidfs] %s of %s: %s", record->verb, record->cube,
                                    job_state_name((JobState)record->state)));
        append_body(message, arena, view, record);
    }
    view_unref(view);
    letter.text = (Slice){message->str, message->len};
    return letter.sender && (!letter.recipients[0] || smtp_send(entry->store, top->settings, &letter, error)) &&
           are_valid;
}

void mail_job(Entry *entry, const JobRecord *record)
{
    Error error;
    char text[CUBOIDFS_ERROR_TEXT_MAX];
    if (send_letter(entry, record, &error))
        return;
    job_log_note(entry->store, record->id, cuboidfs_error_text(&error, text));
    journal_note(entry->store, NULL, &error);
}

typedef struct {
    Work work;
    Entry *entry;
    JobRecord record;
} Posting;

static void posting_free(Posting *posting)
{
    job_record_clear(&posting->record);
    g_free(posting);
}

static void *post(void *argument)
{
    Posting *posting = argument;
    mail_job(posting->entry, &posting->record);
    work_end(posting->entry->store, &posting->work);
    posting_free(posting);
    return NULL;
}

void mail_job_soon(Entry *entry, const JobRecord *record)
{
    Error ignored;
    Posting *posting = g_memdup2(&(Posting){{.kind = WORK_JOB}, entry, job_record_copy(record)}, sizeof *posting);
    if (!work_start_thread(entry->store, &posting->work, post, posting, &ignored))
        posting_free(posting);
}
