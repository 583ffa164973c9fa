/* What ODBC drivers, Calcite and Hive write, in PostgreSQL's spelling. */
#include "expr/tokens.h"

#define UNITS "year years quarter quarters month months week weeks day days hour hours minute minutes second seconds"

/* {fn f(x)}, {d '2024-03-10'}, {ts '...'} and {escape '!'}. Returns what stands for the closing brace. */
static const char *translate_escape(Token *brace)
{
    Token *word = brace + 1;
    brace->replacement = token_is(word, "escape") ? "" : "(";
    if (token_is(word, "fn oj"))
        word->replacement = "";
    else if (token_is(word, "d ts"))
        word->replacement = token_is(word, "d") ? "date" : "timestamp";
    return *brace->replacement ? ")" : "";
}

/* INTERVAL 1 WEEK and INTERVAL '10' DAY(2) both become INTERVAL '1 week'. */
static void translate_interval(Arena *arena, Token *amount)
{
    Token *sign = amount;
    amount += token_is(sign, "-");
    Token *unit = amount + 1;
    if ((amount->kind != TOKEN_NUMBER && amount->kind != TOKEN_STRING) || !token_is(unit, UNITS))
        return;
    size_t quotes = amount->kind == TOKEN_STRING;
    sign->replacement = unit->replacement = "";
    amount->replacement =
        arena_printf(arena, "'%s%.*s %.*s'", sign == amount ? "" : "-", (int)(amount->text.length - 2 * quotes),
                     amount->text.data + quotes, SLICE_SHOWN(unit->text));
    if (token_is(unit + 1, "(") && unit[2].kind == TOKEN_NUMBER && token_is(unit + 3, ")"))
        unit[1].replacement = unit[2].replacement = unit[3].replacement = "";
}

static const char *double_quoted(Arena *arena, const Token *token)
{
    g_autoptr(GString) name = g_string_new(token_name(arena, token));
    g_string_replace(name, "\"", "\"\"", 0);
    return arena_printf(arena, "\"%s\"", name->str);
}

static void translate(Arena *arena, Token *token, const Token *previous)
{
    if (token->kind == TOKEN_QUOTED && *token->text.data == '`')
        token->replacement = double_quoted(arena, token);
    else if (token_is(token, "default") && token_is(token + 1, "."))
        token->replacement = "\"default\"";
    else if (token_is(token, "user") && !token_is(previous, "."))
        token->replacement = "\"user\"";
    else if (token_is(token, "=="))
        token->replacement = "=";
    else if (token_is(token, "n _utf8 _utf16") && token[1].kind == TOKEN_STRING &&
             token[1].text.data == token->text.data + token->text.length)
        token->replacement = "";
    else if (token_is(token, "current_date current_timestamp") && token_is(token + 1, "(") && token_is(token + 2, ")"))
        token[1].replacement = token[2].replacement = "";
    else if (token_is(token, "to") && token_is(token + 1, UNITS) && token_is(token + 2, ")"))
        token->replacement = ", \"to\" =>"; /* FLOOR(t TO MONTH) */
    else if (token_is(token, "interval"))
        translate_interval(arena, token + 1);
}

void tokens_translate(Arena *arena, Tokens *tokens)
{
    const char **closings = NULL;
    size_t depth = 0;
    const Token *previous = &tokens->items[tokens->count];
    for (Token *token = tokens->items; token->kind != TOKEN_END; previous = token++) {
        if (token_is(token, "{"))
            ARENA_PUSH(arena, closings, depth, translate_escape(token));
        else if (token_is(token, "}") && depth)
            token->replacement = closings[--depth];
        else if (!token->replacement)
            translate(arena, token, previous);
    }
}
