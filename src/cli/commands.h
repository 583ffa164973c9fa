/* The commands that work on a store with no mount. Each prints its own failure, and returns an exit status.
 * `arguments` are those of its row in main.c. */
#pragma once

int command_build(char **arguments);
int command_query(char **arguments);
int command_sql(char **arguments);
int command_check(char **arguments);
int command_import_kylin(char **arguments);
int command_spark_task(char **arguments);
