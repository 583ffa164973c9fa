/* Large random files, cut into pieces by several threads, compressed, and read on as they grow. */
#include "reader.h"

#include <lz4frame.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

typedef struct {
    GString *content, *expected;
    int line;
} Sample;

static void add_text(GRand *random, Sample *sample)
{
    static const char alphabet[] = "ab \",\n\"xyz";
    bool is_quoted = g_rand_boolean(random);
    int length = g_rand_int_range(random, 0, g_rand_int_range(random, 0, 4000) ? 12 : 100000);
    g_string_append(sample->content, is_quoted ? "\"" : "t");
    g_string_append(sample->expected, is_quoted ? "" : "t");
    for (int i = 0; i < length; i++) {
        char byte = alphabet[g_rand_int_range(random, 0, sizeof alphabet - 1)];
        if (!is_quoted && (byte == ',' || byte == '\n'))
            continue;
        g_string_append(sample->content, is_quoted && byte == '"' ? "\"" : "");
        g_string_append_c(sample->content, byte);
        g_string_append_c(sample->expected, byte);
        sample->line += byte == '\n';
    }
    g_string_append(sample->content, is_quoted ? "\"" : "");
}

static void free_string(void *string)
{
    g_string_free(string, true);
}

/* Quoted line ends, doubled and stray quotes, empty lines, and now and then a cell longer than a piece. */
static Sample make_sample(unsigned seed, int rows)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Sample sample = {g_string_new("a,n,b\n"), g_string_new("a:text n:int b:text\n"), 2};
    for (int row = 0; row < rows; row++, sample.line++) {
        long number = (long)g_rand_int(random) >> g_rand_int_range(random, 0, 32);
        if (g_rand_int_range(random, 0, 50) == 0) {
            g_string_append(sample.content, "\n");
            continue;
        }
        g_string_append_printf(sample.expected, "%d: ", sample.line);
        add_text(random, &sample);
        g_string_append_printf(sample.content, ",%ld,", number);
        g_string_append_printf(sample.expected, "|%ld|", number);
        add_text(random, &sample);
        g_string_append(sample.content, g_rand_boolean(random) ? "\n" : "\r\n");
        g_string_append(sample.expected, "\n");
    }
    arena_own(test_arena, sample.content, free_string);
    arena_own(test_arena, sample.expected, free_string);
    return sample;
}

static void assert_same(const char *actual, const char *expected)
{
    size_t same = 0;
    while (actual[same] && actual[same] == expected[same])
        same++;
    size_t start = same - MIN(same, 60);
    ck_assert_msg(actual[same] == expected[same], "read \"%.160s\", not \"%.160s\"", actual + start, expected + start);
}

static void check_random_files(void)
{
    for (unsigned seed = 0; seed < 3; seed++) {
        Sample sample = make_sample(seed, 20000);
        Reader reader = {.shows_lines = true};
        assert_same(reader_read_text(&reader, sample.content->str), sample.expected->str);
        ck_assert_uint_eq(reader.read_bytes, sample.content->len);
        ck_assert_uint_eq(reader.parts->closed.lines, sample.line - 1);
    }
}

TEST(cells_and_lines_are_exact)
{
    check_random_files();
}

TEST(portable_kernels_give_the_same)
{
    g_setenv("CUBOIDFS_PORTABLE", "1", true);
    check_random_files();
}

TEST(the_first_bad_row_is_the_error)
{
    g_autoptr(GString) content = g_string_new("v\n");
    for (int line = 2; line < 200000; line++)
        g_string_append(content, line >= 123456 ? "x\n" : "1\n");
    ASSERT_REFUSES(content->str, "data:123456: ", COLUMNS({.name = "v", .demand = DEMAND_NUMBER}));
}

static void append_gzip(GString *out, Slice text)
{
    z_stream stream = {.next_in = (Bytef *)text.data, .avail_in = (uInt)text.length};
    deflateInit2(&stream, 1, Z_DEFLATED, 31, 8, Z_DEFAULT_STRATEGY);
    stream.avail_out = (uInt)deflateBound(&stream, text.length);
    char *packed = arena_alloc(test_arena, stream.avail_out);
    stream.next_out = (Bytef *)packed;
    ck_assert_int_eq(deflate(&stream, Z_FINISH), Z_STREAM_END);
    g_string_append_len(out, packed, (gssize)stream.total_out);
    deflateEnd(&stream);
}

static void append_zstd(GString *out, Slice text)
{
    size_t room = ZSTD_compressBound(text.length);
    char *packed = arena_alloc(test_arena, room);
    g_string_append_len(out, packed, (gssize)ZSTD_compress(packed, room, text.data, text.length, 1));
}

static void append_lz4(GString *out, Slice text)
{
    size_t room = LZ4F_compressFrameBound(text.length, NULL);
    char *packed = arena_alloc(test_arena, room);
    g_string_append_len(out, packed, (gssize)LZ4F_compressFrame(packed, room, text.data, text.length, NULL));
}

static void (*const packers[])(GString *, Slice) = {append_gzip, append_zstd, append_lz4};

static SourceMatch match(Reader *reader, SourcePrefix known)
{
    Source source = reader_source(reader);
    SourceFile *files;
    size_t count;
    SourceMatch result;
    ASSERT_OK(source_list(&source, test_arena, &files, &count, &test_error));
    ASSERT_OK(source_match(&source, files, &known, 1, &result, &test_error));
    return result;
}

TEST(compressed_files_are_the_same_content)
{
    Sample sample = make_sample(7, 12000);
    Reader plain = {0};
    reader_read_text(&plain, sample.content->str);
    for (size_t i = 0; i < G_N_ELEMENTS(packers); i++) {
        g_autoptr(GString) packed = g_string_new(NULL);
        packers[i](packed, (Slice){sample.content->str, 1001});
        packers[i](packed, (Slice){sample.content->str + 1001, sample.content->len - 1001});
        reader_write("packed", packed->str, packed->len);
        Reader reader = {.spec.path = "packed", .shows_lines = true};
        assert_same(reader_read(&reader), sample.expected->str);
        ck_assert_mem_eq(&reader.parts->whole, &plain.parts->whole, sizeof(SourcePrefix));
        ck_assert_uint_eq(reader.read_bytes, packed->len);
        ck_assert(match(&reader, plain.parts->whole).is_whole);
        reader_write("packed", packed->str, packed->len - 3);
        ASSERT_HOLDS(reader_read(&reader), "data is cut short");
    }
}

TEST(gzip_headers_may_lie_across_reads)
{
    g_autoptr(GString) member = g_string_new(NULL);
    g_autoptr(GString) packed = g_string_new(NULL);
    append_gzip(member, slice_of("1\n"));
    member->str[3] = 0x18; /* a name and a comment follow */
    g_string_insert_len(member, 10, "a long name of a file.csv\0and a comment", 40);
    for (int i = 0; i < 20000; i++)
        g_string_append_len(packed, member->str, (gssize)member->len + i % 2);
    reader_write("packed", packed->str, packed->len);
    Reader reader = {.spec = {.path = "packed", .columns = NAMES("v")}};
    ck_assert_uint_eq(strlen(reader_read(&reader)), strlen("v:int\n") + 20000 * strlen("1\n"));
}

/* The lines of `expected` from the row at `line` or the next. */
static const char *rows_from(const char *expected, uint64_t line)
{
    for (const char *at = expected; (at = strchr(at, '\n'));) {
        char *end;
        if (g_ascii_strtoull(++at, &end, 10) >= line && *end == ':')
            return at;
    }
    return "";
}

TEST(a_grown_file_is_read_on_from_any_byte)
{
    Sample sample = make_sample(11, 6000);
    Reader whole = {0};
    reader_read_text(&whole, sample.content->str);
    g_autoptr(GString) packed = g_string_new(NULL);
    append_gzip(packed, (Slice){sample.content->str, sample.content->len});
    const size_t cuts[] = {0, 3, 6, 100, 4095, 4096, 4097, 65536, 70001, sample.content->len - 1, sample.content->len};
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(cuts); i++) {
        Reader early = {.spec = {.path = "log", .bad_rows = BAD_ROWS_REJECT}};
        size_t cut = cuts[i / 2];
        do
            reader_write("log", sample.content->str, cut--);
        while (g_str_has_prefix(reader_read(&early), "error"));
        const GString *grown = i % 2 ? packed : sample.content;
        reader_write("log", grown->str, grown->len);
        ck_assert(match(&early, early.parts->closed).is_prefix && match(&early, early.parts->whole).is_prefix);
        ck_assert(match(&early, early.parts->whole).is_whole == (cut + 1 == sample.content->len));

        Reader late = {.spec.path = "log", .from = early.parts->closed, .shows_lines = true};
        assert_same(strchr(reader_read(&late), '\n') + 1, rows_from(sample.expected->str, late.from.lines + 1));
        ck_assert_mem_eq(&late.parts->closed, &whole.parts->closed, sizeof(SourcePrefix));
    }
}

TEST(any_changed_byte_ends_the_match)
{
    Sample sample = make_sample(13, 20000);
    Reader reader = {0};
    reader_read_text(&reader, sample.content->str);
    const size_t places[] = {0, 4095, 4096, 300000, sample.content->len - 1};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        sample.content->str[places[i]] ^= 1;
        reader_write("data", sample.content->str, sample.content->len);
        sample.content->str[places[i]] ^= 1;
        ck_assert(!match(&reader, reader.parts->whole).is_prefix);
    }
    reader_write("data", sample.content->str, sample.content->len - 1);
    ck_assert(!match(&reader, reader.parts->whole).is_prefix);
}

static bool cut_file_short(void *path, G_GNUC_UNUSED const SourceBatch *batch, Error *error)
{
    return truncate(path, 10) == 0 || error_set_errno(error, "cannot cut it");
}

static bool cancel_task(G_GNUC_UNUSED void *path, G_GNUC_UNUSED const SourceBatch *batch, G_GNUC_UNUSED Error *error)
{
    task_cancel(test_task);
    return true;
}

static bool read_while(bool (*meddle)(void *, const SourceBatch *, Error *))
{
    Reader reader = {0};
    reader_read_text(&reader, make_sample(17, 20000).content->str);
    Source source = reader_source(&reader);
    SourceReceiver receiver = {reader.columns, reader.column_count, meddle,
                               .context = (void *)reader.parts->file->path};
    return source_read(&source, reader.parts, 1, &receiver, &test_error) != SOURCE_FAILED;
}

TEST(a_file_cut_short_while_it_is_read_is_an_error)
{
    ASSERT_FAILS(read_while(cut_file_short), "data: the file was cut short");
}

TEST(reading_can_be_cancelled)
{
    ck_assert(!read_while(cancel_task));
    ck_assert_int_eq(test_error.code, ERROR_CANCELLED);
}
