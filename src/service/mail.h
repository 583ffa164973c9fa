/* Mail at the end of a job. */
#pragma once

#include "service/catalog.h"
#include "service/job_record.h"

/* Tells mail.admins and the cube's `notify` list, if mail is enabled. A shutdown waits only briefly for it. */
bool mail_job(Entry *entry, const JobRecord *record, Error *error);
