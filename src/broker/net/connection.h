/*
 * connection.h
 *		A client's connection, and its calls: the requests that it has not had answered.
 *
 * The protocol answers in order, so only a connection's first call can be
 * answered.  Closing only marks a connection; it stays valid until the next
 * kb_network_wait(), and its calls until that or kb_network_shed().
 */
#ifndef KB_CONNECTION_H
#define KB_CONNECTION_H

#include <netinet/in.h>

#include "lib/ilist.h"

#include "broker/codec/request.h"
#include "broker/net/tls.h"

typedef struct KbCall
{
	dlist_node node;
	struct KbConnection *connection;
	MemoryContext context; /* holds the call and all that it points to */
	KbRequest request;
	char *frame;
	size_t frame_bytes;
	bool bare; /* a SASL token with no header, and so is its answer */
	int64 arrived_ms;

	int64 due_ms;  /* it is not served again before this, unless it is watching */
	bool watching; /* for messages in its topics after "mark" */
	uint64 mark;
	struct KbCall **holder; /* who keeps it for later; set to NULL there when it goes */
} KbCall;

typedef struct KbConnection
{
	dlist_node node;
	uint64 id; /* never used again */
	int socket;
	KbTls *tls;
	char peer[INET6_ADDRSTRLEN];
	uint32 events; /* that the network waits for */
	int64 opened_ms;
	int64 progress_ms; /* when a byte last moved */
	bool input_ended;
	bool closed;

	char length[4];
	KbCall *arriving;
	size_t received_bytes; /* of the length, or else of the arriving call */
	dlist_head calls;
	int call_count;
	size_t call_bytes; /* with the arriving one's */

	KsBuffer out;
	size_t sent_bytes;

	bool logged_in;
	bool bare_tokens;
	Oid role;			   /* invalid unless it has authenticated */
	struct KbLogin *login; /* in login_context */
	MemoryContext login_context;
} KbConnection;

/* NULL, with the socket closed, if that fails. */
extern KbConnection *kb_connection_open(int socket, const char *peer);
extern void kb_connection_free(KbConnection *connection);

/* A reason is logged. */
extern void kb_connection_close(KbConnection *connection, const char *reason);

/* Free the calls and the output of a closed connection early. */
extern void kb_connection_release(KbConnection *connection);

/* Move what bytes can be moved without waiting. */
extern void kb_connection_receive(KbConnection *connection);
extern void kb_connection_send(KbConnection *connection);

extern bool kb_connection_takes_input(const KbConnection *connection);

static inline bool
kb_connection_has_output(const KbConnection *connection)
{
	return connection->out.length > 0;
}

/* The memory of its calls and its output. */
static inline size_t
kb_connection_bytes(const KbConnection *connection)
{
	return connection->call_bytes + connection->out.length;
}

/* The same for all connections. */
extern size_t kb_buffered_bytes(void);

/* The call to answer next.  There is none while the client has not taken the last answer. */
extern KbCall *kb_connection_first_call(KbConnection *connection);
extern KbCall *kb_call_next(KbCall *call);

/* A producer with acks=0 gets none. */
static inline bool
kb_call_wants_answer(const KbCall *call)
{
	return call->request.api != KB_PRODUCE || call->request.acks != 0;
}

/* Send the answer that its request holds, and free the call. */
extern void kb_call_answer(KbCall *call);
extern void kb_call_refuse(KbCall *call, KbError error);

#endif
