/* A small cube with a lookup, an extended column and cuboids, used through the public API. */
#pragma once

#include "../unit/support.h"

#include "cuboidfs/store.h"

typedef struct {
    const char *path;
    CuboidfsStore *store;
    CuboidfsRequest *request;
} Shop;

/* Writes the definition and the first sources, in place of whatever was there. */
void shop_create(const char *path);
Shop shop_open(const char *path);
void shop_close(Shop *shop);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Shop, shop_close)

/* A source or editable file, as a user would save it. */
void shop_write(const Shop *shop, const char *name, const char *mode, const char *text);

/* These fill test_error if they fail. */
bool shop_control(const Shop *shop, const char *line);
bool shop_ingest(const Shop *shop, const char *lines);
bool shop_check(const Shop *shop);
const char *shop_query(const Shop *shop, const char *path);
/* Results from each cuboid, the flat table and a saved query, the total first; "not built" if the cube is not. */
const char *shop_answers(const Shop *shop);

/* The files below .cuboidfs whose paths match a glob, in order. */
GPtrArray *shop_stored_files(const char *path, const char *pattern);

/* `usual`, or `thorough` if the variable THOROUGH is set. */
int64_t effort(int64_t usual, int64_t thorough);
