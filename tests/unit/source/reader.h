/* Reading a source as a build does, into text that tests can compare. */
#pragma once

#include "../support.h"
#include "source/source.h"

typedef struct {
    SourceSpec spec;
    SettingPairs settings;
    const char *const *roots;
    SourceColumn *columns; /* NULL: all that the source has */
    size_t column_count;
    SourcePrefix from; /* for the first file */
    bool shows_lines;

    /* Results. */
    SourcePart *parts;
    size_t part_count;
    int passes;
    uint64_t read_bytes;
} Reader;

Source reader_source(Reader *reader);

/* "name:type ..." on the first line; then each row's cells between bars, with ~ for NULL and ... after an open line,
 * and each reject as "LINE! cause", all in the order of the files. Or "error: " and the error's text. */
const char *reader_read(Reader *reader);
const char *reader_read_events(Reader *reader, const SourceLayout *layout, const char *text);

/* Gives the port. */
int reader_bind_loopback(int socket_fd);
/* The port of a server on loopback that never answers, and cancels the test's task when a client comes. */
int reader_start_silent_server(void);

/* Reads `content` from a file "data". */
const char *reader_read_text(Reader *reader, const char *content);
const char *reader_write(const char *name, const void *data, size_t bytes);

#define COLUMNS(...) \
    .columns = (SourceColumn[]){__VA_ARGS__}, \
    .column_count = sizeof((SourceColumn[]){__VA_ARGS__}) / sizeof(SourceColumn)
#define NAMES(...) \
    { \
        (const char *const[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(const char *) \
    }

#define ASSERT_READS(content, expected, ...) \
    ck_assert_str_eq(reader_read_text(&(Reader){__VA_ARGS__}, content), expected)
#define ASSERT_HOLDS(text, part) \
    do { \
        const char *held_ = (text); \
        ck_assert_msg(strstr(held_, (part)), "\"%.1500s\" lacks \"%s\"", held_, (part)); \
    } while (0)
#define ASSERT_REFUSES(content, part, ...) ASSERT_HOLDS(reader_read_text(&(Reader){__VA_ARGS__}, content), part)
