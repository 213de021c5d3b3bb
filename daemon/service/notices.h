/* What people see without asking: the status line of `systemctl status`, and a line at login. */
#pragma once

#include "output/report.h"

/* units/mitaudit.tmpfiles links this file into /run/motd.d. */
#define NOTICE_FILE "motd"

char *notice_for_systemctl(const Report *report);

/* NULL unless `check` is CRITICAL or the next boot is weaker. */
char *notice_for_login(const Report *report);

/* A line of NULL empties the file. */
int notice_write(const char *folder, const char *line, Error *error);
