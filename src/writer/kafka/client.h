/*
 * client.h
 *		The writer's main librdkafka client, and what it knows of the cluster.
 */
#ifndef KS_KAFKA_CLIENT_H
#define KS_KAFKA_CLIENT_H

#include <librdkafka/rdkafka.h>
#include <stdbool.h>

/* Deals with an event that holds delivery reports. */
typedef void (*KsReportHandler)(rd_kafka_event_t *event);

/*
 * Make the main client, a sink's producer, from "conf", which this takes over.  It waits out any
 * outage, and shows that as the status's problem.
 */
extern void ks_client_open_for_sink(rd_kafka_conf_t *conf, KsReportHandler handler);

/*
 * Make the main client unless there is one.  From now on an outage makes us give up within seconds,
 * since someone is waiting for the answer.
 */
extern void ks_client_open_for_request(void);

/* The main client, once it is open.  Tasks may use it too. */
extern rd_kafka_t *ks_client(void);

/* Has ks_client_open_for_request() been called? */
extern bool ks_client_serves_request(void);

/* Return a handle for a topic.  From now on, all metadata includes that topic. */
extern rd_kafka_topic_t *ks_client_open_topic(const char *name, void *opaque);

/* Wait for metadata that was asked for after this call.  It is valid until the next wait. */
extern const rd_kafka_metadata_t *ks_client_refresh(void);

/* For a service, which cannot wait: take this number in place of calling ks_client_refresh(). */
extern uint64_t ks_client_probes_started(void);

/*
 * And then call this with it, each time the service runs, until it says that the metadata is there.
 */
extern bool ks_client_try_refresh(uint64_t stale_version);

/* The latest metadata, or NULL if none has come yet.  It is valid until the next wait. */
extern const rd_kafka_metadata_t *ks_client_metadata(void);

/* A number that grows whenever the metadata is replaced; 0 while there is none. */
extern uint64_t ks_client_metadata_version(void);

/* Has the cluster been answering ever since this time? */
extern bool ks_client_reachable_since(int64_t time_us);

/* Is it being shown as unreachable? */
extern bool ks_client_is_unreachable(void);

/*
 * Say whether messages are going unacknowledged.  If so, a failed connection matters even while
 * other brokers answer: it may be to the one that those messages wait for.
 */
extern void ks_client_set_stalled(bool is_stalled);

/* Have events on this queue end ks_loop_wait(). */
extern void ks_client_wake_on(rd_kafka_queue_t *queue);

/* Deal with all events on the main queue of this or another client.  Gives up at a fatal one. */
extern void ks_client_serve_queue(rd_kafka_t *owner, rd_kafka_queue_t *queue);

/*
 * Ask the leaders of these partitions for RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END, and put
 * each answer in the list.  This blocks for up to two seconds, so it is for a task.
 */
extern rd_kafka_resp_err_t ks_client_list_offsets(rd_kafka_t *owner,
												  rd_kafka_topic_partition_list_t *partitions,
												  int64_t which);

#endif
