/*
 * admin.h
 *		Kafka's administrative calls: creating, describing and deleting topics.
 *
 * Each call is made once; the caller decides whether to try again.  Its result is
 * the error of the call as a whole.  A call that the cluster keeps ignoring ends as one that it
 * does not support.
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
	const rd_kafka_ConfigResource_t *config; /* only from ks_admin_describe() */
} KsAdminResult;

typedef void (*KsAdminCallback)(const KsAdminResult *result, void *context);

/* A call that is under way. */
typedef struct KsAdminCall KsAdminCall;

/* Ask for these topics.  Unless the whole call fails, the callback gets each topic's result. */
extern rd_kafka_resp_err_t ks_admin_create_topics(rd_kafka_NewTopic_t **topics, int count,
												  KsAdminCallback callback, void *context);

/* Ask for the settings of these topics or brokers.  The callback is called likewise. */
extern rd_kafka_resp_err_t ks_admin_describe(rd_kafka_ResourceType_t type, const char **names,
											 int count, KsAdminCallback callback, void *context);

/* For a service, which cannot wait: start asking for one setting of these topics. */
extern KsAdminCall *ks_admin_begin_describe(const char **topics, int count, const char *setting);

/* False if the answer has not come.  Otherwise ends as ks_admin_describe(), and frees the call. */
extern bool ks_admin_try_end_describe(KsAdminCall *call, KsAdminCallback callback, void *context,
									  rd_kafka_resp_err_t *code);

/* Delete a topic.  Returns the error of the call, or else that of the topic. */
extern rd_kafka_resp_err_t ks_admin_delete_topic(const char *name);

/*
 * Address a call to this broker; or, if the metadata does not list it, to the first that it does.
 * With none listed, librdkafka chooses.  A task may call this.
 */
extern void ks_admin_choose_broker(rd_kafka_AdminOptions_t *options,
								   const rd_kafka_metadata_t *metadata, int32_t id);

/* Does the code mean that the cluster lacks this call, or does not allow it to us? */
extern bool ks_admin_declined(rd_kafka_resp_err_t code);

/* The value of a described setting, or "fallback" if the broker did not give it. */
extern const char *ks_admin_setting(const KsAdminResult *result, const char *name,
									const char *fallback);

/* The same as a number. */
extern int64_t ks_admin_number(const KsAdminResult *result, const char *name, int64_t fallback);

#endif
