/*
 * foreign_server.h
 *		The event triggers for foreign servers and user mappings.
 */
#ifndef KS_DDL_FOREIGN_SERVER_H
#define KS_DDL_FOREIGN_SERVER_H

#include "nodes/nodes.h"

/* At ddl_command_start: have the sinks whose server is about to change remember their brokers. */
extern void ks_foreign_server_before_change(const Node *statement);

/* At ddl_command_end: restart the sinks that the statement concerns, and follow a rename. */
extern void ks_foreign_server_after_change(const Node *statement);

/* At sql_drop: raise an error if a sink uses a server that is being dropped. */
extern void ks_foreign_server_after_drop(void);

#endif
