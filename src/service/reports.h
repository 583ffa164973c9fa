/* The generated files. Each is one row of the table in reports.c, and one function here. */
#pragma once

#include "service/catalog.h"
#include "service/result.h"

/* What a generated file is written from and to. */
typedef struct {
    CuboidfsRequest *request;
    const View *view;
    Arena *arena;
    GString *text; /* what is not yet in the writer */
    ResultWriter *writer;
} Page;

/* Adds a line of CSV. A NULL cell is empty. */
bool page_add_row(Page *page, const char *const *cells, size_t count, Error *error);
#define PAGE_ROW(page, error, ...) \
    page_add_row((page), (const char *const[]){__VA_ARGS__}, \
                 sizeof((const char *const[]){__VA_ARGS__}) / sizeof(char *), (error))

/* Cells, which last as long as the page. The instant 0 is an empty cell. */
const char *page_number(Page *page, uint64_t number);
const char *page_time(Page *page, int64_t instant_us);

bool status_print(Page *page, Error *error);
bool status_has_failed(const View *view);

bool columns_print(Page *page, Error *error);
bool cuboids_print(Page *page, Error *error);
bool lattice_print(Page *page, Error *error);
bool segments_print(Page *page, Error *error);
bool sources_print(Page *page, Error *error);
bool rejects_print(Page *page, Error *error);

bool jobs_print(Page *page, Error *error);
bool running_print(Page *page, Error *error);
bool servers_print(Page *page, Error *error);
bool metrics_print(Page *page, Error *error);
