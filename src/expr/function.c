/* Finding a function, and making a checked call of it. */
#include "expr/function.h"

#include <pthread.h>

static const Function *const tables[] = {logic_functions,     compare_functions, arithmetic_functions, cast_functions,
                                         math_functions,      text_functions,    like_functions,       time_functions,
                                         time_text_functions, regex_functions,   macro_functions};

static const struct {
    const char *alias, *name;
} aliases[] = {
    {"bitand", "&"},
    {"bitor", "|"},
    {"btrim", "trim"},
    {"ceiling", "ceil"},
    {"char", "chr"},
    {"char_length", "length"},
    {"character_length", "length"},
    {"charindex", "locate"},
    {"curdate", "current_date"},
    {"current_timestamp", "now"},
    {"date_diff", "datediff"},
    {"date_part", "extract"},
    {"dateadd", "timestampadd"},
    {"datepart", "extract"},
    {"dayofmonth", "day"},
    {"doy", "dayofyear"},
    {"getdate", "now"},
    {"if", "case"},
    {"ifnull", "coalesce"},
    {"iif", "case"},
    {"instr", "strpos"},
    {"lcase", "lower"},
    {"len", "length"},
    {"mod", "%"},
    {"nvl", "coalesce"},
    {"position", "strpos"},
    {"pow", "power"},
    {"quotient", "div"},
    {"substr", "substring"},
    {"truncate", "trunc"},
    {"ucase", "upper"},
    {"unix_timestamp", "epoch"},
    {"weekofyear", "week"},
    {"^", "power"},
};

static pthread_once_t indexed = PTHREAD_ONCE_INIT;
static GHashTable *by_name;
static const Function *by_operator[OP_CODE + 1];

static void index_functions(void)
{
    by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (const Function *function = tables[i]; function->name; function++) {
            if (function->op != OP_CODE) /* it has no meaning outside a scan */
                g_hash_table_insert(by_name, (void *)function->name, (void *)function);
            by_operator[function->op] = function;
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
        g_hash_table_insert(by_name, (void *)aliases[i].alias, g_hash_table_lookup(by_name, aliases[i].name));
}

const Function *function_find(const char *name)
{
    pthread_once(&indexed, index_functions);
    return g_hash_table_lookup(by_name, name);
}

const Function *function_of(Operator op)
{
    pthread_once(&indexed, index_functions);
    return by_operator[op];
}

bool function_refuse(const char *name, Error *error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; aggregate_function_name(i); i++)
        g_ptr_array_add(names, (void *)aggregate_function_name(i));
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (const Function *function = tables[i]; function->name; function++)
            if (function_find(function->name))
                g_ptr_array_add(names, (void *)function->name);
    }
    if (!g_ascii_isalpha(*name))
        return error_set(error, ERROR_UNSUPPORTED, "the operator \"%s\" is not supported", name);
    error_set(error, ERROR_UNSUPPORTED, "the function \"%s\" is not supported", name);
    return error_suggest(error, name, (const char *const *)names->pdata, names->len);
}

const Expr *bind_fold(Binder *binder, const Expr *model)
{
    const Expr *call = expr_new(binder->arena, model);
    bool is_constant = true;
    for (size_t i = 0; i < call->arg_count; i++) {
        if (!call->function->lazy && expr_is_null(call->args[i]))
            return expr_null(binder->arena, call->type);
        is_constant = is_constant && expr_is_constant(call->args[i]);
    }
    if (!is_constant)
        return expr_check_size(call, binder->error) ? call : NULL;
    Vector result;
    if (!expr_evaluate(call, NULL, 1, binder->arena, &result, binder->error))
        return NULL;
    return expr_constant(binder->arena, vector_get(&result, 0));
}

static Type result_type(const Expr *call)
{
    switch (call->function->gives) {
    case 'b':
        return BOOL_TYPE;
    case 'i':
        return INT_TYPE;
    case 'f':
        return FLOAT_TYPE;
    case 's':
        return TEXT_TYPE;
    case 'd':
        return DATE_TYPE;
    case 't':
        return TIMESTAMP_TYPE;
    case '=':
        return call->args[0]->type;
    default:
        return call->type;
    }
}

const Expr *bind_call(Binder *binder, const Expr *model)
{
    const Function *function = model->function;
    /* With room for one more, which `bind` may add. */
    const Expr **args = ARENA_ARRAY(binder->arena, const Expr *, model->arg_count + 1);
    for (size_t i = 0; i < model->arg_count; i++) {
        args[i] = model->args[i];
        if (!args[i])
            return NULL;
    }
    if (!bind_operands(binder, function->name, function->takes, args, model->arg_count))
        return NULL;
    Expr call = *model;
    call.kind = EXPR_CALL;
    call.op = function->op;
    call.name = function->name;
    call.args = args;
    call.type = result_type(&call);
    const Expr *other = function->bind ? function->bind(binder, &call, args) : &call;
    return other == &call ? bind_fold(binder, &call) : other;
}

const Expr *expr_call(Arena *arena, Operator op, const Expr *const *args, size_t count, Error *error)
{
    Binder binder = {arena, NULL, error};
    return bind_call(&binder, &(Expr){.function = function_of(op), .args = args, .arg_count = count});
}

const Expr *expr_function(Arena *arena, const char *name, const Expr *const *args, size_t count, Error *error)
{
    Binder binder = {arena, NULL, error};
    Expr model = {.function = function_find(name), .args = args, .arg_count = count};
    return model.function || function_refuse(name, error) ? bind_call(&binder, &model) : NULL;
}
