/*
 * network.h
 *		All of the worker's sockets.
 */
#ifndef KB_NETWORK_H
#define KB_NETWORK_H

#include "nodes/pg_list.h"

#include "broker/net/connection.h"

extern void kb_network_start(void);

/*
 * Free the connections that have ended, wait until "until_ms" for a socket or
 * the latch, and move what bytes can be moved.
 */
extern void kb_network_wait(int64 until_ms);

/* The connections that have calls, those that were served longest ago first. */
extern List *kb_network_callers(void);

/* Send a connection to the back of that order. */
extern void kb_network_served(KbConnection *connection);

/* Whether the connection with this id is waiting for us. */
extern bool kb_network_owes_answer(uint64 connection_id);

/* Close the most sluggish connections until the rest fit in max_buffer_size. */
extern void kb_network_shed(void);

#endif
