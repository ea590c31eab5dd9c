/*
 * client.h
 *		The writer's main librdkafka client, and what it knows of the cluster.
 */
#ifndef KS_KAFKA_CLIENT_H
#define KS_KAFKA_CLIENT_H

#include "writer/kafka/config.h"

typedef void (*KsReportHandler)(rd_kafka_event_t *event);

/*
 * Make the client, unless there is one.  A sink waits out any outage, and passes delivery
 * reports to its handler; a request gives up within seconds.
 */
extern void ks_client_open_for_sink(KsReportHandler handler);
extern void ks_client_open_for_request(void);

extern rd_kafka_t *ks_client(void);
extern bool ks_client_serves_request(void);

/* A handle for a topic, which all metadata will include from now on. */
extern rd_kafka_topic_t *ks_client_watch_topic(const char *name, void *opaque);

/* Wait for metadata that was asked for after this call.  It is valid until the next wait. */
extern const rd_kafka_metadata_t *ks_client_refresh(void);

/* The latest metadata, or NULL; and a number that changes with it. */
extern const rd_kafka_metadata_t *ks_client_metadata(void);
extern uint64_t ks_client_metadata_version(void);

/* Has the cluster been answering ever since this time? */
extern bool ks_client_reachable_since(int64_t time_us);

/* Say whether messages are waiting in vain, which may be for a broker that we cannot reach. */
extern void ks_client_set_stalled(bool is_stalled);
extern bool ks_client_is_stalled(void);

/* Have events on this queue end ks_loop_wait(). */
extern void ks_client_wake_on(rd_kafka_queue_t *queue);

/* Deal with the logs and errors on a client's main queue. */
extern void ks_client_serve_queue(rd_kafka_t *owner, rd_kafka_queue_t *queue);

#endif
