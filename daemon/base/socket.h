/* Unix sockets named by a folder and a file, however long the folder's path is. */
#pragma once

#include "base/memory.h"

/* Both give a descriptor or a negative errno. `type` is as for socket(2). */
int socket_connect(const char *folder, const char *name, int type);
int socket_listen_private(const char *folder, const char *name, int type);
