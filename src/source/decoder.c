#include "source/decoder.h"

#include <errno.h>
#include <iconv.h>
#include <isa-l/igzip_lib.h>
#include <lz4frame.h>
#include <zstd.h>

#define MAGIC(bytes) \
    { \
        bytes, sizeof(bytes) - 1 \
    }

static void advance(DecoderStep *step, size_t input_bytes, size_t output_bytes)
{
    step->input.data += input_bytes;
    step->input.length -= input_bytes;
    step->output += output_bytes;
    step->room_bytes -= output_bytes;
}

/* isal_inflate forgets a header that arrives in two pieces, so it is read apart. */
typedef struct {
    struct inflate_state inflater;
    struct isal_gzip_header header;
    enum { GZIP_BETWEEN_MEMBERS, GZIP_IN_HEADER, GZIP_IN_DATA } place;
} Gzip;

static void *gzip_start(G_GNUC_UNUSED const char *encoding)
{
    Gzip *gzip = g_new(Gzip, 1);
    gzip->place = GZIP_BETWEEN_MEMBERS;
    return gzip;
}

static bool gzip_step(void *state, DecoderStep *step)
{
    Gzip *gzip = state;
    struct inflate_state *inflater = &gzip->inflater;
    if (gzip->place == GZIP_BETWEEN_MEMBERS) {
        while (step->input.length && *step->input.data == '\0') /* padding */
            advance(step, 1, 0);
        if (!step->input.length)
            return true;
        isal_inflate_init(inflater);
        inflater->crc_flag = ISAL_GZIP_NO_HDR_VER;
        gzip->header = (struct isal_gzip_header){0};
        gzip->place = GZIP_IN_HEADER;
    }
    inflater->next_in = (uint8_t *)step->input.data;
    inflater->avail_in = (uint32_t)step->input.length;
    inflater->next_out = (uint8_t *)step->output;
    inflater->avail_out = (uint32_t)step->room_bytes;
    int result =
        gzip->place == GZIP_IN_HEADER ? isal_read_gzip_header(inflater, &gzip->header) : isal_inflate(inflater);
    if (result == ISAL_DECOMP_OK)
        gzip->place = inflater->block_state == ISAL_BLOCK_FINISH ? GZIP_BETWEEN_MEMBERS : GZIP_IN_DATA;
    advance(step, step->input.length - inflater->avail_in, step->room_bytes - inflater->avail_out);
    step->is_midway = gzip->place != GZIP_BETWEEN_MEMBERS;
    return result >= 0;
}

static void *zstd_start(G_GNUC_UNUSED const char *encoding)
{
    return ZSTD_createDStream();
}

static bool zstd_step(void *state, DecoderStep *step)
{
    ZSTD_inBuffer input = {step->input.data, step->input.length, 0};
    ZSTD_outBuffer output = {step->output, step->room_bytes, 0};
    size_t result = ZSTD_decompressStream(state, &output, &input);
    advance(step, input.pos, output.pos);
    if (input.pos || output.pos)
        step->is_midway = result != 0;
    return !ZSTD_isError(result);
}

static void zstd_end(void *state)
{
    ZSTD_freeDStream(state);
}

static void *lz4_start(G_GNUC_UNUSED const char *encoding)
{
    LZ4F_dctx *state = NULL;
    return LZ4F_isError(LZ4F_createDecompressionContext(&state, LZ4F_VERSION)) ? NULL : state;
}

static bool lz4_step(void *state, DecoderStep *step)
{
    size_t input_bytes = step->input.length;
    size_t output_bytes = step->room_bytes;
    size_t result = LZ4F_decompress(state, step->output, &output_bytes, step->input.data, &input_bytes, NULL);
    advance(step, input_bytes, output_bytes);
    if (input_bytes || output_bytes)
        step->is_midway = result != 0;
    return !LZ4F_isError(result);
}

static void lz4_end(void *state)
{
    LZ4F_freeDecompressionContext(state);
}

static void *iconv_start(const char *encoding)
{
    iconv_t state = iconv_open("UTF-8", encoding);
    return (intptr_t)state == -1 ? NULL : state;
}

static bool iconv_step(void *state, DecoderStep *step)
{
    return iconv(state, (char **)&step->input.data, &step->input.length, &step->output, &step->room_bytes) !=
               (size_t)-1 ||
           errno != EILSEQ;
}

static void iconv_end(void *state)
{
    iconv_close(state);
}

const Decoder decoder_iconv = {"iconv", iconv_start, iconv_step, iconv_end};

static const struct {
    Slice magic;
    Decoder decoder;
} packings[] = {
    {MAGIC("\x1f\x8b"), {"gzip", gzip_start, gzip_step, g_free}},
    {MAGIC("\x28\xb5\x2f\xfd"), {"zstd", zstd_start, zstd_step, zstd_end}},
    {MAGIC("\x50\x2a\x4d\x18"), {"zstd", zstd_start, zstd_step, zstd_end}}, /* as pzstd starts */
    {MAGIC("\x04\x22\x4d\x18"), {"lz4", lz4_start, lz4_step, lz4_end}},
    {MAGIC("PK\x03\x04"), {.name = "a zip archive or a spreadsheet's workbook"}},
    {MAGIC("\xd0\xcf\x11\xe0"), {.name = "a spreadsheet's workbook"}},
    {MAGIC("\xfd\x37zXZ"), {.name = "compressed with xz"}},
    {MAGIC("BZh91A"), {.name = "compressed with bzip2"}},
};

static bool starts_with(Slice text, Slice start)
{
    return text.length >= start.length && memcmp(text.data, start.data, start.length) == 0;
}

bool decoder_find(Slice magic, const Decoder **decoder, Error *error)
{
    *decoder = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(packings); i++) {
        if (starts_with(magic, packings[i].magic))
            *decoder = &packings[i].decoder;
    }
    if (!*decoder || (*decoder)->start)
        return true;
    error_set(error, ERROR_UNSUPPORTED, "the file is %s", (*decoder)->name);
    return error_hint(error, "save it as CSV, plain or compressed with gzip, zstd or lz4");
}

const char *decoder_encoding(Slice magic, const char *declared)
{
    static const struct {
        Slice mark;
        const char *encoding;
    } marks[] = {
        {MAGIC("\xef\xbb\xbf"), NULL},
        {MAGIC("\xff\xfe\0\0"), "UTF-32"},
        {MAGIC("\xff\xfe"), "UTF-16"},
        {MAGIC("\xfe\xff"), "UTF-16"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        if (starts_with(magic, marks[i].mark))
            return marks[i].encoding;
    }
    if (!declared || g_ascii_strcasecmp(declared, "utf-8") == 0 || g_ascii_strcasecmp(declared, "utf8") == 0)
        return NULL;
    return g_ascii_strcasecmp(declared, "latin-1") == 0 ? "latin1" : declared; /* Python's spelling */
}
