/* The commands of `control`. */
#pragma once

#include "service/service.h"

void control_print_help(GString *text, bool of_cube);
