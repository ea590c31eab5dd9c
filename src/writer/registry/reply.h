/*
 * reply.h
 *		Makes sense of what a schema registry sends.  Does no I/O and keeps no globals.
 */
#ifndef KS_REGISTRY_REPLY_H
#define KS_REGISTRY_REPLY_H

#include "writer/format/format.h"

/* What a successful reply must hold. */
typedef enum KsReplyShape
{
	KS_REPLY_LIST,	  /* any array */
	KS_REPLY_ID,	  /* "id" */
	KS_REPLY_SCHEMA,  /* "schema" and "format" */
	KS_REPLY_VERSION, /* those two, and "version" */
	KS_REPLY_VERDICT, /* "is_compatible" */
	KS_REPLY_LEVEL,	  /* "compatibility" */
} KsReplyShape;

#define KS_REPLY_SHAPES (KS_REPLY_LEVEL + 1)

/* Servers differ in their error codes and words, so the HTTP status alone decides this. */
typedef enum KsAnswer
{
	KS_ANSWER_OK,
	KS_ANSWER_MALFORMED, /* claims success, but lacks what was asked for */
	KS_ANSWER_UNAVAILABLE,
	KS_ANSWER_REDIRECT,
	KS_ANSWER_UNAUTHENTICATED,
	KS_ANSWER_FORBIDDEN,
	KS_ANSWER_NOT_FOUND,
	KS_ANSWER_CONFLICT,
	KS_ANSWER_REFUSED, /* for any other reason */
} KsAnswer;

typedef struct KsRegistryReply
{
	KsAnswer answer;
	int status;
	const char *flaw; /* of a malformed reply, as a sentence */
	char *words;	  /* the registry's own about an error, on one line; may be NULL */

	uint32_t id;
	uint32_t version;
	bool is_compatible;
	KsCompatibility compatibility;
	char *schema;
	KsFormatId format; /* KS_FORMAT_JSON for all but Avro and Protobuf */
} KsRegistryReply;

/* Takes any bytes.  The reply's texts are its own, and are UTF-8. */
extern KsRegistryReply ks_registry_parse_reply(KsReplyShape shape, int status, KsBytes body);
extern void ks_registry_reply_free(KsRegistryReply *reply);

#endif
