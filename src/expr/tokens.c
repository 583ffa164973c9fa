#include "expr/tokens.h"

#include "base/number.h"
#include "expr/statement.h"

/* A bracket costs the parser about as much stack as this many operators. */
enum { BRACKET_NESTING = 5, BRACKETS_MAX = SQL_NESTING_MAX / BRACKET_NESTING };

bool token_is(const Token *token, const char *words)
{
    if (token->kind != TOKEN_WORD && token->kind != TOKEN_SYMBOL)
        return false;
    while (*words) {
        size_t length = (size_t)(strchrnul(words, ' ') - words);
        if (length == token->text.length && g_ascii_strncasecmp(words, token->text.data, length) == 0)
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

bool word_is(const char *word, const char *words)
{
    return token_is(&(Token){.kind = TOKEN_WORD, .text = slice_of(word)}, words);
}

int token_bracket(const Token *token)
{
    if (token->kind != TOKEN_SYMBOL)
        return 0;
    return (strchr("([{", *token->text.data) != NULL) - (strchr(")]}", *token->text.data) != NULL);
}

char *token_name(Arena *arena, const Token *token)
{
    char *name = arena_string(arena, token->text);
    if (token->kind != TOKEN_QUOTED && token->kind != TOKEN_STRING)
        return name;
    char *out = name;
    for (size_t i = 1; i + 1 < token->text.length; i++) {
        *out++ = token->text.data[i];
        i += token->text.data[i] == token->text.data[token->text.length - 1];
    }
    *out = '\0';
    return name;
}

/* NULL if a comment never ends. A no-break space, as pasted from a web page, is a space. */
static const char *skip_blanks(const char *at)
{
    for (;;) {
        if (g_ascii_isspace(*at)) {
            at++;
        } else if (strncmp(at, "\xC2\xA0", 2) == 0) {
            at += 2;
        } else if (strncmp(at, "--", 2) == 0) {
            at += strcspn(at, "\r\n");
        } else if (strncmp(at, "/*", 2) == 0) {
            at = strstr(at + 2, "*/");
            if (!at)
                return NULL;
            at += 2;
        } else {
            return at;
        }
    }
}

static bool is_word_byte(const char *at)
{
    return g_ascii_isalnum(*at) || *at == '_' || ((unsigned char)*at >= 0x80 && strncmp(at, "\xC2\xA0", 2) != 0);
}

static const char *end_of_quotes(const char *at)
{
    char quote = *at == '[' ? ']' : *at;
    do {
        at = strchr(at + 1, quote);
    } while (at && *++at == quote);
    return at;
}

/* Letters that follow belong to it, so that the parser refuses 1st and does not read 1 AS st. */
static const char *end_of_number(const char *at)
{
    while (is_word_byte(at) || *at == '.' || ((*at == '+' || *at == '-') && g_ascii_tolower(at[-1]) == 'e'))
        at++;
    return at;
}

static const char *end_of_symbol(const char *at)
{
    static const char *const symbols[] = {"<=>", "!~*", "<=", ">=", "<>", "!=", "==", "||",
                                          "::",  "//",  "**", "<<", ">>", "->", "!~", "~*"};
    for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++) {
        if (*at == *symbols[i] && g_str_has_prefix(at, symbols[i]))
            return at + strlen(symbols[i]);
    }
    return at + 1;
}

/* SQL Server quotes a name with [ and ], which otherwise follow ARRAY or touch a value or a type. */
static bool opens_name(const char *at, const Token *previous)
{
    bool touches = previous->text.data && previous->text.data + previous->text.length == at;
    return *at == '[' && !token_is(previous, "array") &&
           !(touches && (previous->kind != TOKEN_SYMBOL || token_bracket(previous) < 0));
}

/* NULL if a quote is left open. */
static const char *end_of_token(const char *at, const Token *previous, TokenKind *kind)
{
    if (*at == '\'' || *at == '"' || *at == '`' || opens_name(at, previous)) {
        *kind = *at == '\'' ? TOKEN_STRING : TOKEN_QUOTED;
        return end_of_quotes(at);
    }
    if (g_ascii_isdigit(at[*at == '.'])) {
        *kind = TOKEN_NUMBER;
        return end_of_number(at);
    }
    *kind = is_word_byte(at) ? TOKEN_WORD : TOKEN_SYMBOL;
    if (*kind == TOKEN_SYMBOL)
        return end_of_symbol(at);
    while (is_word_byte(at) || *at == '$')
        at++;
    return at;
}

static bool refuse(const Tokens *tokens, int position, ErrorCode code, const char *message, Error *error)
{
    error_set(error, code, "%s", message);
    return expr_locate(error, tokens->text, position);
}

static bool split(Arena *arena, Tokens *tokens, Error *error)
{
    const char *at = tokens->text + (g_str_has_prefix(tokens->text, "\xEF\xBB\xBF") ? 3 : 0);
    ARENA_PUSH(arena, tokens->items, tokens->count, (Token){0});
    for (;;) {
        const char *start = skip_blanks(at);
        if (!start)
            return refuse(tokens, (int)(at - tokens->text) + 1, ERROR_INVALID, "a comment is never closed", error);
        Token token = {.position = (int)(start - tokens->text) + 1};
        at = *start ? end_of_token(start, &tokens->items[tokens->count - 1], &token.kind) : start;
        if (!at)
            return refuse(tokens, token.position, ERROR_INVALID, "a quote is never closed", error);
        if (*start == '$' || *start == '?')
            return refuse(tokens, token.position, ERROR_UNSUPPORTED, "parameters are not supported", error);
        token.text = (Slice){start, (size_t)(at - start)};
        ARENA_PUSH(arena, tokens->items, tokens->count, token);
        if (token.kind == TOKEN_END)
            break;
        if (tokens->count > SQL_TOKENS_MAX + 1)
            return error_set(error, ERROR_LIMIT, "the SQL has more than %d tokens", SQL_TOKENS_MAX);
    }
    tokens->items++;
    tokens->count -= 2;
    return true;
}

/* An upper bound on the height of the parser's tree for the text in one pair of brackets. */
typedef struct {
    Token *opening;
    int links;   /* joins and set operations, each of which holds all that came before */
    int tallest; /* of the finished items of the list */
    int chain;   /* operators in this item */
    int inner;   /* the tallest bracket in this item */
    bool in_between;
} Level;

static int level_height(const Level *level)
{
    return level->links + MAX(level->tallest, level->chain + level->inner);
}

static void level_add(Level *level, const Token *token)
{
    bool ends_between = level->in_between && token_is(token, "and");
    bool is_link = token_is(token, "join union intersect except");
    if (is_link || (!ends_between && token_is(token, ", and or when"))) {
        level->links += is_link;
        level->tallest = MAX(level->tallest, level->chain + level->inner);
        level->chain = level->inner = 0;
    } else if (token->kind == TOKEN_WORD || token->kind == TOKEN_SYMBOL) {
        level->chain++;
    }
    level->in_between = token_is(token, "between") || (level->in_between && !ends_between);
}

static bool refuse_nesting(const Tokens *tokens, const Token *token, Error *error)
{
    refuse(tokens, token->position, ERROR_LIMIT, "the SQL nests too deeply", error);
    return error_hint(error, "the limit is about %d operators in a chain, or %d brackets", SQL_NESTING_MAX,
                      BRACKETS_MAX);
}

static Level *close_level(Level *level)
{
    level[-1].inner = MAX(level[-1].inner, level_height(level) + BRACKET_NESTING);
    return level - 1;
}

/* Also pairs the brackets. */
static bool check_nesting(const Tokens *tokens, Error *error)
{
    Level levels[BRACKETS_MAX + 1];
    Level *level = levels;
    *level = (Level){0};
    for (Token *token = tokens->items; token->kind != TOKEN_END; token++) {
        /* After a dot or AS, CASE and END are names. A CASE left open is the parser's to report. */
        bool is_name = token_is(token - 1, ". as");
        while (token_bracket(token) < 0 && level > levels && !token_bracket(level->opening))
            level = close_level(level);
        if (token_bracket(token) > 0 || (!is_name && token_is(token, "case"))) {
            if (level == levels + BRACKETS_MAX)
                return refuse_nesting(tokens, token, error);
            *++level = (Level){.opening = token};
        } else if (token_bracket(token) < 0 && level == levels) {
            return refuse(tokens, token->position, ERROR_INVALID, "a bracket closes that was never opened", error);
        } else if (level > levels && (token_bracket(token) < 0 ||
                                      (!is_name && token_is(token, "end") && !token_bracket(level->opening)))) {
            token->partner = level->opening;
            level->opening->partner = token;
            level = close_level(level);
        } else if (!is_name) {
            level_add(level, token);
        }
        if (level_height(level) > SQL_NESTING_MAX)
            return refuse_nesting(tokens, token, error);
    }
    for (; level > levels; level--) {
        if (token_bracket(level->opening))
            return refuse(tokens, level->opening->position, ERROR_INVALID, "a bracket is never closed", error);
    }
    return true;
}

bool tokens_read(Arena *arena, const char *text, Tokens *tokens, Error *error)
{
    *tokens = (Tokens){.text = text};
    const char *invalid = NULL;
    if (strnlen(text, SQL_BYTES_MAX + 1) > SQL_BYTES_MAX)
        return error_set(error, ERROR_LIMIT, "the SQL is longer than %d bytes", SQL_BYTES_MAX);
    if (!g_utf8_validate(text, -1, &invalid))
        return refuse(tokens, (int)(invalid - text) + 1, ERROR_INVALID, "the SQL is not UTF-8", error);
    return split(arena, tokens, error) && check_nesting(tokens, error);
}

const char *tokens_write(Arena *arena, Tokens *tokens, const char *prefix, const char *suffix)
{
    g_autoptr(GString) out = g_string_new(prefix);
    for (size_t i = 0; i <= tokens->count; i++) {
        Token *token = &tokens->items[i];
        Slice text = token->replacement ? slice_of(token->replacement) : token->text;
        token->offset = (int)out->len;
        g_string_append_len(out, text.data, (gssize)text.length);
        g_string_append(out, token->suffix ? token->suffix : "");
        g_string_append(out, i < tokens->count ? " " : suffix);
    }
    return arena_strdup(arena, out->str);
}

Token *tokens_at_offset(const Tokens *tokens, int offset)
{
    return &tokens->items[PARTITION_POINT(tokens->count, tokens->items[at + 1].offset <= offset)];
}
