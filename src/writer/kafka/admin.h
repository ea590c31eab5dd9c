/*
 * admin.h
 *		Kafka's administrative calls.  Each is made once; whether to try again is the caller's say.
 */
#ifndef KS_KAFKA_ADMIN_H
#define KS_KAFKA_ADMIN_H

#include <librdkafka/rdkafka.h>
#include <stdbool.h>

/* What became of one topic or broker.  The texts are valid during the callback only. */
typedef struct KsAdminResult
{
	const char *name;
	rd_kafka_resp_err_t code;
	const char *reason;
	const rd_kafka_ConfigResource_t *config; /* after describing it */
} KsAdminResult;

typedef void (*KsAdminCallback)(const KsAdminResult *result, void *context);

/*
 * These return the fate of the call as a whole.  If that is no error, the callback has had each
 * result.  A call that the cluster keeps ignoring ends as one that it does not support.
 */
extern rd_kafka_resp_err_t ks_admin_create_topics(rd_kafka_NewTopic_t **topics, int count,
												  KsAdminCallback callback, void *context);
extern rd_kafka_resp_err_t ks_admin_describe(rd_kafka_ResourceType_t type, const char **names,
											 int count, KsAdminCallback callback, void *context);

/* Returns the fate of the call, or else of the topic. */
extern rd_kafka_resp_err_t ks_admin_delete_topic(const char *name);

/* Does the code mean that the cluster will not take this call from us? */
extern bool ks_admin_declined(rd_kafka_resp_err_t code);

/* A described setting, or the fallback if the broker did not give it. */
extern const char *ks_admin_setting(const KsAdminResult *result, const char *name,
									const char *fallback);
extern int64_t ks_admin_number(const KsAdminResult *result, const char *name, int64_t fallback);

#endif
