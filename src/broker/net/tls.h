/*
 * tls.h
 *		TLS for the broker's connections, with the server's certificate and settings.
 */
#ifndef KB_TLS_H
#define KB_TLS_H

typedef struct ssl_st KbTls;

/* Failure is fatal at the start.  At a reload it is logged, and the old certificate stays. */
extern void kb_tls_load(bool starting);

/* NULL if out of memory.  The handshake happens within the first reads. */
extern KbTls *kb_tls_open(int socket);
extern void kb_tls_close(KbTls *tls);

/* As recv() and send() on a socket that does not block. */
extern ssize_t kb_tls_receive(KbTls *tls, void *data, size_t bytes);
extern ssize_t kb_tls_send(KbTls *tls, const void *data, size_t bytes);

/* Whether there are bytes to read that the socket no longer shows. */
extern bool kb_tls_has_input(const KbTls *tls);

/* Whether a read can go on only once the socket takes more. */
extern bool kb_tls_wants_to_send(const KbTls *tls);

#endif
