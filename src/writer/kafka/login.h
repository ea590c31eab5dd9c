/*
 * login.h
 *		Recognizes a broker's refusal to let us in.
 */
#ifndef KS_KAFKA_LOGIN_H
#define KS_KAFKA_LOGIN_H

#include <librdkafka/rdkafka.h>

/* Give up, naming the cause and its fix, if a client's error is such a refusal. */
extern void ks_login_check(rd_kafka_resp_err_t code, const char *reason);

#endif
