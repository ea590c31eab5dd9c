/*
 * settings.h
 *		The extension's configuration parameters.
 */
#ifndef KS_BASE_SETTINGS_H
#define KS_BASE_SETTINGS_H

#include "nodes/pg_list.h"

#define KS_PLUGINS_SETTING "output_plugin_libraries"

extern bool ks_enabled;			 /* kafka_sink.enabled */
extern bool ks_check_brokers;	 /* kafka_sink.check_brokers */
extern bool ks_debug_decode_all; /* kafka_sink.debug_decode_all */
extern int ks_max_sinks;		 /* kafka_sink.max_sinks */
extern int ks_queue_size_kb;	 /* kafka_sink.queue_size */

/* Only while the library is being preloaded.  Otherwise the parameters keep their defaults. */
extern void ks_settings_define(void);

/* The items of a setting that is a list of libraries, as strings. */
extern List *ks_settings_items(const char *setting);

/* Do the server's settings let it load our output plugin? */
extern bool ks_settings_allow_plugin(void);

#endif
