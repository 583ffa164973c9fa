/* The spark-submit process that runs driver.py. */
#pragma once

#include "build/context.h"

typedef struct Application Application;

/* `folder` is where the driver looks for rounds. Freeing the build's arena stops it, as does this thread's death. */
Application *application_start(const Build *build, const char *folder, Error *error);

/* Copies its new warnings and errors to the build's log. Fails if it has ended. */
bool application_check(Application *application, Error *error);
