/*
 * topic_report.h
 *		Passes the writer's figures for its topics on to any backend.
 */
#ifndef KS_TOPIC_REPORT_H
#define KS_TOPIC_REPORT_H

#include "common/buffer.h"

/* For the worker.  The payload is that of a TOPIC_FIGURES message; false if it is malformed. */
extern bool ks_topic_report_store(const char *slot_name, KsBytes payload);
extern void ks_topic_report_remove(const char *slot_name);

/* The latest payload; empty if there is none. */
extern KsBytes ks_topic_report_load(const char *slot_name);

#endif
