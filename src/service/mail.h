/* Mail at the end of a job. */
#pragma once

#include "service/catalog.h"
#include "service/job_record.h"

/* Tells mail.admins and the cube's `notify` list, if mail is enabled. A shutdown waits only briefly for it.
 * A failure goes to the job's log and to errors.log. */
void mail_job(Entry *entry, const JobRecord *record);
/* The same on a thread of its own. */
void mail_job_soon(Entry *entry, const JobRecord *record);
