/*
 * listener.h
 *		Opens the sockets that clients connect to.
 */
#ifndef KB_LISTENER_H
#define KB_LISTENER_H

#include "nodes/pg_list.h"

/* A list of descriptors.  It is fatal if an address is not allowed, or a name yields no socket. */
extern List *kb_listen(void);

#endif
