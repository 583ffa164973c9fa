#include "base/codec.h"

#include <limits.h>
#include <lz4.h>
#include <snappy-c.h>
#include <zlib.h>
#include <zstd.h>

enum { INPUT_BYTES_MAX = 1 << 30 };

static size_t lz4_pack(Slice input, void *output, size_t room)
{
    return (size_t)LZ4_compress_default(input.data, output, (int)input.length, (int)room);
}

static bool lz4_unpack(Slice input, void *output, size_t bytes)
{
    return LZ4_decompress_safe(input.data, output, (int)input.length, (int)bytes) == (int)bytes;
}

/* Making a zstd context costs more than a small block does, so each thread keeps its own. */
static void free_zstd_packer(void *context)
{
    ZSTD_freeCCtx(context);
}

static void free_zstd_unpacker(void *context)
{
    ZSTD_freeDCtx(context);
}

static size_t zstd_pack(Slice input, void *output, size_t room)
{
    static GPrivate context = G_PRIVATE_INIT(free_zstd_packer);
    if (!g_private_get(&context))
        g_private_set(&context, ZSTD_createCCtx());
    size_t bytes = ZSTD_compressCCtx(g_private_get(&context), output, room, input.data, input.length, 1);
    return ZSTD_isError(bytes) ? 0 : bytes;
}

static bool zstd_unpack(Slice input, void *output, size_t bytes)
{
    static GPrivate context = G_PRIVATE_INIT(free_zstd_unpacker);
    if (!g_private_get(&context))
        g_private_set(&context, ZSTD_createDCtx());
    return ZSTD_decompressDCtx(g_private_get(&context), output, bytes, input.data, input.length) == bytes;
}

static size_t gzip_pack(Slice input, void *output, size_t room)
{
    uLongf bytes = room;
    return compress2(output, &bytes, (const Bytef *)input.data, input.length, Z_BEST_SPEED) == Z_OK ? bytes : 0;
}

static bool gzip_unpack(Slice input, void *output, size_t bytes)
{
    uLongf given = bytes;
    return uncompress(output, &given, (const Bytef *)input.data, input.length) == Z_OK && given == bytes;
}

static size_t snappy_pack(Slice input, void *output, size_t room)
{
    return snappy_compress(input.data, input.length, output, &room) == SNAPPY_OK ? room : 0;
}

static bool snappy_unpack(Slice input, void *output, size_t bytes)
{
    size_t given = bytes;
    return snappy_uncompress(input.data, input.length, output, &given) == SNAPPY_OK && given == bytes;
}

static const struct {
    const char *name;
    size_t (*pack)(Slice input, void *output, size_t room);
    bool (*unpack)(Slice input, void *output, size_t bytes);
} codecs[CODEC_COUNT] = {
    [CODEC_NONE] = {"none", NULL, NULL},
    [CODEC_LZ4] = {"lz4", lz4_pack, lz4_unpack},
    [CODEC_ZSTD] = {"zstd", zstd_pack, zstd_unpack},
    [CODEC_GZIP] = {"gzip", gzip_pack, gzip_unpack},
    [CODEC_SNAPPY] = {"snappy", snappy_pack, snappy_unpack},
};

bool codec_parse(const char *name, Codec *codec, Error *error)
{
    const char *names[CODEC_COUNT + 1] = {0};
    for (Codec each = 0; each < CODEC_COUNT; each++) {
        names[each] = codecs[each].name;
        if (g_ascii_strcasecmp(name, names[each]) == 0) {
            *codec = each;
            return true;
        }
    }
    if (g_ascii_strcasecmp(name, "lzo") == 0) {
        error_set(error, ERROR_UNSUPPORTED, "the codec \"lzo\" is not offered, because its library is GPL");
        return error_hint(error, "use lz4, which is as fast");
    }
    g_autofree char *choices = g_strjoinv(", ", (char **)names);
    error_set(error, ERROR_INVALID, "unknown codec \"%s\"", name);
    return error_hint(error, "choose one of %s", choices);
}

/* Snappy's bound is the widest; the others need a little more only for tiny inputs. */
size_t codec_bound_bytes(size_t input_bytes)
{
    return snappy_max_compressed_length(input_bytes) + 128;
}

size_t codec_compress(Codec codec, Slice input, void *output)
{
    return input.length > INPUT_BYTES_MAX ? 0 : codecs[codec].pack(input, output, codec_bound_bytes(input.length));
}

bool codec_decompress(Codec codec, Slice input, void *output, size_t output_bytes)
{
    return input.length <= INT_MAX && output_bytes <= INPUT_BYTES_MAX &&
           codecs[codec].unpack(input, output, output_bytes);
}
