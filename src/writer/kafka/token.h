/*
 * token.h
 *		Gives librdkafka the OAUTHBEARER token of "sasl.oauthbearer.token.file".
 */
#ifndef KS_KAFKA_TOKEN_H
#define KS_KAFKA_TOKEN_H

#include <librdkafka/rdkafka.h>

/* Call one before a client is made and one after.  They do nothing if the option is not set. */
extern void ks_token_configure(rd_kafka_conf_t *conf);
extern void ks_token_start(rd_kafka_t *client);

#endif
