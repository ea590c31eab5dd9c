/*
 * settings.h
 *		The kafka_sink_broker.* settings.
 */
#ifndef KB_SETTINGS_H
#define KB_SETTINGS_H

typedef enum KbAuth
{
	KB_AUTH_NONE,
	KB_AUTH_SCRAM,
} KbAuth;

typedef struct KbSettings
{
	char *database;
	char *listen_addresses;
	int port;
	char *advertised_host;
	int advertised_port;
	int auth;
	char *role;
	bool ssl;
	bool auto_create_topics;
	int max_connections;
	int max_request_bytes;
	int max_decompressed_bytes;
	int max_buffer_bytes;
} KbSettings;

/* Where the library is not preloaded, only those that SQL functions read have their defaults. */
extern KbSettings kb_settings;

extern void kb_settings_define(void);

#endif
