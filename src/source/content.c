#include "source/content.h"

#include "base/file.h"
#include "source/decoder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

enum { INPUT_BYTES = 128 << 10, SKIP_BYTES = 256 << 10 };

/* One layer: a file, a query, or a decoder over the layer below. */
struct Content {
    Task *task;
    const SourceFile *listed;
    uint64_t offset;                                     /* of the next byte that this layer makes */
    char held[DECODER_OUTPUT_MIN + DECODER_MAGIC_BYTES]; /* made, but not yet read */
    size_t held_bytes;

    File *file;
    PostgresCopy *copy;

    Content *inner;
    const Decoder *decoder;
    const char *encoding;
    void *state;
    char *input;
    DecoderStep step;
};

void content_close(Content *content)
{
    if (!content)
        return;
    if (content->state)
        content->decoder->end(content->state);
    memory_free(content->input);
    content_close(content->inner);
    postgres_copy_close(content->copy);
    file_close(content->file);
    g_free(content);
}

static const Content *bottom_of(const Content *content)
{
    while (content->inner)
        content = content->inner;
    return content;
}

bool content_fail_changed(Error *error)
{
    error_set(error, ERROR_INVALID, "the file was cut short, rewritten or replaced while it was read");
    return error_hint(error, "build again once it has been written");
}

bool content_check_unchanged(const Content *content, Error *error)
{
    content = bottom_of(content);
    const SourceFile *listed = content->listed;
    struct stat status;
    if (!content->file)
        return true;
    if (fstat(content->file->fd, &status) != 0)
        return error_set_errno(error, "cannot read \"%s\"", listed->path);
    bool is_untouched = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec == listed->modified_ns;
    bool is_same = status.st_dev == listed->device && status.st_ino == listed->inode;
    uint64_t bytes = (uint64_t)status.st_size;
    return (is_same && (bytes > listed->bytes || (bytes == listed->bytes && is_untouched))) ||
           content_fail_changed(error);
}

bool content_read_at(const Content *content, char *data, size_t bytes, uint64_t offset, Error *error)
{
    size_t read_bytes = 0;
    return bytes == 0 || (file_read(content->file, data, bytes, offset, &read_bytes, error) &&
                          (read_bytes == bytes || content_fail_changed(error)));
}

static bool fail_to_decode(const Content *content, const char *flaw, Error *error)
{
    if (content->encoding) {
        error_set(error, ERROR_INVALID, "the text is not valid %s after %" PRIu64 " bytes", content->encoding,
                  content->inner->offset - content->step.input.length);
        return error_hint(error, "set encoding to the one that it was saved in");
    }
    error_set(error, ERROR_INVALID, "the %s data is %s", content->decoder->name, flaw);
    return error_hint(error, "build again once the file is whole");
}

static bool refill(Content *content, size_t *read_bytes, Error *error)
{
    Slice *input = &content->step.input;
    memmove(content->input, input->data, input->length);
    input->data = content->input;
    if (!task_check(content->task, error) ||
        !content_read(content->inner, content->input + input->length, INPUT_BYTES - input->length, read_bytes, error))
        return false;
    input->length += *read_bytes;
    return true;
}

/* Makes at least one byte, unless the input has ended. */
static bool decode(Content *content, char *data, size_t bytes, size_t *made_bytes, Error *error)
{
    DecoderStep *step = &content->step;
    step->output = data;
    step->room_bytes = bytes;
    while (step->output == data) {
        size_t input_bytes = step->input.length;
        if (!content->decoder->step(content->state, step))
            return fail_to_decode(content, "damaged", error);
        if (step->output != data || step->input.length != input_bytes)
            continue;
        if (!refill(content, &input_bytes, error))
            return false;
        if (input_bytes == 0 && (step->is_midway || step->input.length))
            return fail_to_decode(content, "cut short", error);
        if (input_bytes == 0)
            break;
    }
    *made_bytes = (size_t)(step->output - data);
    if (content->offset <= MAX(CONTENT_LIMIT_FREE_BYTES, content_file_offset(content) * CONTENT_LIMIT_RATIO))
        return true;
    error_set(error, ERROR_LIMIT, "the file decompresses to over %d times its size", CONTENT_LIMIT_RATIO);
    return error_hint(error, "if that is right, decompress it first");
}

static bool make(Content *content, char *data, size_t bytes, size_t *made_bytes, Error *error)
{
    bool ok;
    if (content->file) {
        *made_bytes = MIN(bytes, content->listed->bytes - content->offset);
        ok = content_read_at(content, data, *made_bytes, content->offset, error);
    } else if (content->copy) {
        ok = postgres_copy_read(content->copy, data, bytes, made_bytes, error);
    } else {
        ok = decode(content, data, bytes, made_bytes, error);
    }
    content->offset += ok ? *made_bytes : 0;
    return ok;
}

/* Holds at least `bytes`, which are few, unless the content ends. */
static bool hold(Content *content, size_t bytes, Error *error)
{
    for (size_t made_bytes = 1; made_bytes && content->held_bytes < bytes; content->held_bytes += made_bytes) {
        if (!make(content, content->held + content->held_bytes, DECODER_OUTPUT_MIN, &made_bytes, error))
            return false;
    }
    return true;
}

bool content_read(Content *content, char *data, size_t bytes, size_t *read_bytes, Error *error)
{
    *read_bytes = 0;
    for (size_t step_bytes = 1; step_bytes && *read_bytes < bytes; *read_bytes += step_bytes) {
        size_t room_bytes = bytes - *read_bytes;
        if (!content->held_bytes && room_bytes >= DECODER_OUTPUT_MIN) {
            if (!make(content, data + *read_bytes, room_bytes, &step_bytes, error))
                return false;
            continue;
        }
        if (!hold(content, 1, error))
            return false;
        step_bytes = MIN(room_bytes, content->held_bytes);
        memcpy(data + *read_bytes, content->held, step_bytes);
        content->held_bytes -= step_bytes;
        memmove(content->held, content->held + step_bytes, content->held_bytes);
    }
    return true;
}

bool content_skip(Content *content, uint64_t bytes, Error *error)
{
    if (content->file) {
        content->offset += bytes - content->held_bytes;
        content->held_bytes = 0;
        return content->offset <= content->listed->bytes || content_fail_changed(error);
    }
    AUTO_MEMORY char *scratch = memory_alloc_unzeroed(task_budget(content->task), SKIP_BYTES, error);
    for (size_t read_bytes; scratch && bytes; bytes -= read_bytes) {
        if (!task_check(content->task, error) ||
            !content_read(content, scratch, MIN(bytes, SKIP_BYTES), &read_bytes, error))
            return false;
        if (read_bytes == 0)
            return content_fail_changed(error);
    }
    return scratch;
}

/* Puts a decoding layer on top of `*content`. */
static bool add_decoder(Content **content, const Decoder *decoder, const char *encoding, Error *error)
{
    Content *layer = g_new(Content, 1);
    *layer = (Content){.task = (*content)->task, .inner = *content, .decoder = decoder, .encoding = encoding};
    *content = layer;
    layer->state = decoder->start(encoding);
    if (!layer->state && encoding) {
        error_set(error, ERROR_INVALID, "there is no encoding \"%s\"", encoding);
        return error_hint(error, "use a name that `iconv -l` lists, such as windows-1252");
    }
    if (!layer->state)
        return error_set(error, ERROR_MEMORY, "no memory is left to read %s data", decoder->name);
    layer->input = memory_alloc_unzeroed(task_budget(layer->task), INPUT_BYTES, error);
    layer->step.input.data = layer->input;
    return layer->input;
}

static Slice held_of(const Content *content)
{
    return (Slice){content->held, content->held_bytes};
}

static bool add_decoders(Content **content, const char *declared_encoding, Error *error)
{
    const Decoder *decoder;
    if (!hold(*content, DECODER_MAGIC_BYTES, error) || !decoder_find(held_of(*content), &decoder, error))
        return false;
    if (decoder && !(add_decoder(content, decoder, NULL, error) && hold(*content, DECODER_MAGIC_BYTES, error)))
        return false;
    const char *encoding = decoder_encoding(held_of(*content), declared_encoding);
    return !encoding || add_decoder(content, &decoder_iconv, encoding, error);
}

Content *content_open(const Source *source, const SourceFile *file, Error *error)
{
    g_autoptr(Content) content = g_new(Content, 1);
    *content = (Content){.task = source->task, .listed = file};
    if (!file->path) {
        content->copy = postgres_copy_open(source, error);
        return content->copy ? g_steal_pointer(&content) : NULL;
    }
    /* Not blocking, in case a pipe has taken the file's place. */
    content->file = file_open(file->path, O_RDONLY | O_NONBLOCK, error);
    if (!content->file || !content_check_unchanged(content, error) ||
        !add_decoders(&content, source->spec->encoding, error))
        return NULL;
    return g_steal_pointer(&content);
}

bool content_is_plain(const Content *content)
{
    return content->file;
}

const PostgresCopy *content_copy(const Content *content)
{
    return content->copy;
}

int content_descriptor(const Content *content)
{
    return content->file ? content->file->fd : -1;
}

uint64_t content_file_offset(const Content *content)
{
    content = bottom_of(content);
    return content->file ? content->offset : 0;
}
