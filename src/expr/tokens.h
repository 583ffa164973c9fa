/* SQL text as tokens. libpg_query never sees the user's text, only these tokens written out again. So the limits
 * that are checked here hold for it, and other dialects' spellings can be put into PostgreSQL's. */
#pragma once

#include "base/memory.h"

/* The reserved words that people name columns. */
#define LIKELY_NAMES \
    "all analyze asc both case check column constraint default desc do end for foreign from full grant group in " \
    "initially into is leading left like limit offset on only order primary references right select table to " \
    "trailing union unique using when where window"

typedef enum { TOKEN_END, TOKEN_WORD, TOKEN_QUOTED, TOKEN_STRING, TOKEN_NUMBER, TOKEN_SYMBOL } TokenKind;

/* Names that translation gives to what PostgreSQL cannot spell. */
#define CALL_ALL_KEYS "(all keys)"
#define CALL_CHOICES "(choices)"
#define CALL_DIFFERENCE "(difference)"
#define CALL_IGNORE_NULLS "(ignore nulls)"
#define WINDOW_QUALIFY "(qualify)"
#define NAME_BY_NUMBER '\1'

typedef struct Token {
    TokenKind kind;
    int position;          /* as Expr.position */
    Slice text;            /* as typed, with any quotes */
    struct Token *partner; /* of a bracket */

    const char *replacement; /* what the parser is given in its place, or NULL */
    const char *suffix;      /* and after it */
    int offset;              /* in the text that the parser is given */
} Token;

typedef struct {
    const char *text;
    Token *items; /* between two TOKEN_ENDs, which are not counted */
    size_t count;
} Tokens;

/* Fails on text that is too long or nests too deeply, and on brackets or quotes that are left open. */
bool tokens_read(Arena *arena, const char *text, Tokens *tokens, Error *error);

/* Sets the replacements for ODBC's escapes, backticks, INTERVAL 1 WEEK and the like. */
void tokens_translate(Arena *arena, Tokens *tokens);

/* The name, as it was typed, for one that the parser gives. */
const char *tokens_find_name(Arena *arena, const Tokens *tokens, const char *given);

/* The text for the parser. Sets each token's offset. */
const char *tokens_write(Arena *arena, Tokens *tokens, const char *prefix, const char *suffix);

Token *tokens_at_offset(const Tokens *tokens, int offset);

/* Whether it is one of these words or symbols, which spaces separate, in any letter case. */
bool token_is(const Token *token, const char *words);
bool word_is(const char *word, const char *words);
/* 1 if it opens a bracket, -1 if it closes one, else 0. */
int token_bracket(const Token *token);
/* Its text, without any quotes. */
char *token_name(Arena *arena, const Token *token);
