/* Running libpg_query, and its errors in users' terms. */
#include "expr/parser.h"

#include <pg_query.h>

enum { REPAIRS_MAX = 64 };

#define KEYWORD_HINT "if %.*s is a column, write it in double quotes: \"%.*s\""

const Token *parser_move(Parser *parser, int location)
{
    const Token *token = tokens_at_offset(&parser->tokens, location);
    if (location >= 0)
        parser->position = token->position;
    return token;
}

void *parser_refuse(Parser *parser, const char *what)
{
    error_set(parser->error, ERROR_UNSUPPORTED, "%s is not supported", what);
    expr_locate(parser->error, parser->tokens.text, parser->position);
    return NULL;
}

void *parser_fail(Parser *parser, const char *message)
{
    error_set(parser->error, ERROR_INVALID, "%s", message);
    expr_locate(parser->error, parser->tokens.text, parser->position);
    return NULL;
}

void *parser_exceed(Parser *parser, const char *message, int limit)
{
    error_set(parser->error, ERROR_LIMIT, "%s; the limit is %d", message, limit);
    expr_locate(parser->error, parser->tokens.text, parser->position);
    return NULL;
}

static void hint_at_keyword(Parser *parser, const Token *token)
{
    /* In `group by` or `from t` the word is likely meant as a keyword. */
    if (token_is(token - 1, LIKELY_NAMES) && !token_is(token - 1, "select from where on when in all") &&
        (token->kind == TOKEN_END || token->kind == TOKEN_SYMBOL || token_is(token, "from as is in like")))
        token--;
    else if (!token_is(token, LIKELY_NAMES) || (token_is(token, "from where select") && token[1].kind == TOKEN_WORD))
        return;
    error_hint(parser->error, KEYWORD_HINT, SLICE_SHOWN(token->text), SLICE_SHOWN(token->text));
}

static void report_syntax(Parser *parser, const char *message, const Token *token)
{
    if (!g_str_has_prefix(message, "syntax error"))
        error_set(parser->error, ERROR_INVALID, "%s", message);
    else if (token->kind == TOKEN_END)
        error_set(parser->error, ERROR_INVALID, "syntax error: the text ends too soon");
    else
        error_set(parser->error, ERROR_INVALID, "syntax error at \"%.*s\"", SLICE_SHOWN(token->text));
    hint_at_keyword(parser, token);
    expr_locate(parser->error, parser->tokens.text, token->position);
}

/* PostgreSQL 15 wants a name for each subquery in FROM, and AS before an alias such as year. Other dialects do not. */
static bool repair(Arena *arena, const char *message, Token *token)
{
    if (strstr(message, "FROM must have an alias") && token_bracket(token) > 0) {
        token->partner->replacement = ") \"(subquery)\"";
        return true;
    }
    if (token->replacement || !token_is(token, "year month day hour minute second") || !token_is(token + 1, ", from"))
        return false;
    token->replacement = arena_printf(arena, "\"%s\"", token_name(arena, token));
    return true;
}

static void *unpack_alloc(void *arena, size_t bytes)
{
    return arena_alloc(arena, bytes);
}

static void unpack_free(void *arena G_GNUC_UNUSED, void *block G_GNUC_UNUSED)
{
}

static const PgQuery__ParseResult *run_parser(Parser *parser, const char *prefix, const char *suffix)
{
    parser_prepare_thread();
    tokens_translate(parser->scratch, &parser->tokens);
    for (int repairs = 0;; repairs++) {
        const char *text = tokens_write(parser->scratch, &parser->tokens, prefix, suffix);
        PgQueryProtobufParseResult result = pg_query_parse_protobuf(text);
        const PgQuery__ParseResult *tree = NULL;
        bool is_repaired = false;
        if (result.error) {
            const char *at = g_utf8_offset_to_pointer(text, MAX(result.error->cursorpos - 1, 0));
            Token *token = tokens_at_offset(&parser->tokens, (int)(at - text));
            is_repaired = repairs < REPAIRS_MAX && repair(parser->scratch, result.error->message, token);
            if (!is_repaired)
                report_syntax(parser, result.error->message, token);
        } else {
            ProtobufCAllocator allocator = {unpack_alloc, unpack_free, parser->scratch};
            tree = pg_query__parse_result__unpack(&allocator, result.parse_tree.len, (uint8_t *)result.parse_tree.data);
            if (!tree)
                parser_fail(parser, "libpg_query gave a tree that cannot be read");
        }
        pg_query_free_protobuf_parse_result(result);
        if (!is_repaired)
            return tree;
    }
}

const Expr *expr_parse(Arena *arena, const char *text, Error *error)
{
    g_autoptr(Arena) scratch = arena_new(NULL);
    Parser parser = {.arena = arena, .scratch = scratch, .error = error, .position = 1};
    if (!tokens_read(scratch, text, &parser.tokens, error))
        return NULL;
    const Token *first = parser.tokens.items;
    if (parser.tokens.count == 0)
        return parser_fail(&parser, "an expression is missing");
    /* A lone word can only be meant as a column, even if it is a keyword. */
    if (parser.tokens.count == 1 && (first->kind == TOKEN_WORD || first->kind == TOKEN_QUOTED) &&
        !token_is(first, "true false null current_date current_timestamp localtimestamp"))
        return expr_new(arena,
                        &(Expr){.kind = EXPR_NAME, .name = token_name(arena, first), .position = first->position});
    const PgQuery__ParseResult *tree = run_parser(&parser, "select (", ")");
    return tree ? parse_expr(&parser, tree->stmts[0]->stmt->select_stmt->target_list[0]->res_target->val) : NULL;
}

static bool parse_setting(Parser *parser, const PgQuery__VariableSetStmt *setting, Statement *statement)
{
    if (g_ascii_strcasecmp(setting->name, "timezone") != 0)
        return parser_refuse(parser, "SET of anything but the TIME ZONE");
    const Node *value = setting->n_args == 1 ? setting->args[0] : NULL;
    if (!value || !NODE_IS(value, A_CONST) || value->a_const->val_case != PG_QUERY__A__CONST__VAL_SVAL)
        return parser_fail(parser, "SET TIME ZONE needs a name in single quotes, such as 'Europe/Paris'");
    const Token *token = parser_move(parser, value->a_const->location);
    const char *name = token->kind == TOKEN_WORD ? token_name(parser->scratch, token) : value->a_const->sval->sval;
    statement->zone = zone_find(name, parser->error);
    return statement->zone || expr_locate(parser->error, parser->tokens.text, parser->position);
}

static bool parse_part(Parser *parser, const PgQuery__RawStmt *part, Statement *statement)
{
    const Token *token = parser_move(parser, part->stmt_location + (part->stmt_location > 0));
    if (statement->select)
        return parser_refuse(parser, "a statement after the SELECT");
    if (NODE_IS(part->stmt, VARIABLE_SET_STMT))
        return parse_setting(parser, part->stmt->variable_set_stmt, statement);
    if (NODE_IS(part->stmt, SELECT_STMT)) {
        statement->select = parse_select(parser, part->stmt->select_stmt);
        return statement->select;
    }
    parser_refuse(parser, arena_printf(parser->scratch, "the statement \"%.*s\"", SLICE_SHOWN(token->text)));
    return error_hint(parser->error, "only SELECT is");
}

const Statement *statement_parse(Arena *arena, const char *text, Error *error)
{
    g_autoptr(Arena) scratch = arena_new(NULL);
    Parser parser = {.arena = arena, .scratch = scratch, .error = error, .position = 1};
    const PgQuery__ParseResult *tree =
        tokens_read(scratch, text, &parser.tokens, error) ? run_parser(&parser, "", "") : NULL;
    if (!tree)
        return NULL;
    Statement *statement = ARENA_NEW(arena, Statement, 1);
    for (size_t i = 0; i < tree->n_stmts; i++) {
        if (!parse_part(&parser, tree->stmts[i], statement))
            return NULL;
    }
    statement->text = arena_strdup(arena, text);
    statement->uses_clock = parser.uses_clock;
    return statement->select ? statement : parser_fail(&parser, "there is no SELECT");
}
