/* Handing a mail to a server, through libcurl. */
#pragma once

#include "config/settings.h"
#include "service/service.h"

typedef struct {
    const char *sender;
    const char *const *recipients; /* ended by NULL */
    Slice text;                    /* headers and body, with CRLF */
} Letter;

bool smtp_send(const CuboidfsStore *store, const Settings *settings, const Letter *letter, Error *error);
