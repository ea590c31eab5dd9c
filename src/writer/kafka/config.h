/*
 * config.h
 *		Makes librdkafka clients from the sink's options.
 */
#ifndef KS_KAFKA_CONFIG_H
#define KS_KAFKA_CONFIG_H

#include <librdkafka/rdkafka.h>
#include <stdbool.h>

/* How long the sink's producer lingers: enough for partition_queue.c to hand it a whole batch. */
#define KS_HANDOVER_MS 3

/* The most that librdkafka allows for "message.max.bytes", and our default. */
#define KS_LARGEST_MESSAGE_BYTES 1000000000

typedef enum KsClientRole
{
	KS_ROLE_PRODUCER,			  /* a sink's main client */
	KS_ROLE_RECORDER,			  /* writes the progress records of an at-least-once sink */
	KS_ROLE_INSPECTOR,			  /* a request's main client */
	KS_ROLE_CONSUMER,			  /* reads committed records, in no group */
	KS_ROLE_UNCOMMITTED_CONSUMER, /* the same, but reads all records */
	KS_ROLE_AUTO_CREATOR, /* the only one that lets a broker create the topics it asks about */
} KsClientRole;

/* The configuration for a client in this role.  Gives up if librdkafka refuses an option. */
extern rd_kafka_conf_t *ks_config_make(KsClientRole role);

/*
 * Make a client from such a configuration, which this takes over, or give up.  It starts to
 * connect, and its log lines and errors come as events on its main queue.
 */
extern rd_kafka_t *ks_config_make_client(rd_kafka_type_t type, rd_kafka_conf_t *conf);

/*
 * Give up, blaming the user's input, if librdkafka refuses the options of the sink's producer.
 * Only making a client checks them against each other and loads keys; that client gets no brokers.
 */
extern void ks_config_check(bool makes_client);

#endif
