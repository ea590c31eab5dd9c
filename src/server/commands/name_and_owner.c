/*
 * name_and_owner.c
 *		Renames a sink, and gives it to another role.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "server/base/compat.h"
#include "server/base/text.h"
#include "server/catalog/access.h"
#include "server/catalog/edit.h"
#include "server/catalog/history.h"
#include "server/catalog/table.h"
#include "server/commands/create_sink.h"
#include "server/commands/name_and_owner.h"
#include "server/control/lifecycle.h"
#include "server/control/privileges.h"
#include "server/rows/table_check.h"
#include "server/tables/arrival.h"

/* Do topics or messages hold the sink's name, as the default of "topic.prefix"? */
static bool
shows_name(const KsSinkDef *sink)
{
	bool has_prefix = ks_envelope_of(&sink->options.table_defaults)->names_topics_as_debezium;
	ListCell *cell;

	foreach(cell, sink->tables)
		has_prefix |=
			ks_envelope_of(&((KsTableDef *) lfirst(cell))->options)->names_topics_as_debezium;
	return has_prefix && ks_option_list_get(&sink->own_list, "topic.prefix") == NULL;
}

void
ks_name_and_owner_rename(const char *name, const char *new_name)
{
	KsSinkDef *sink;

	PreventCommandIfReadOnly("rename_sink()");
	ks_error_raise(ks_catalog_check_version());
	ks_create_sink_require_valid_name(new_name);
	sink = ks_privileges_lock_sink(ks_privileges_part_to_manage(name, NIL));
	if (!ks_edit_rename_sink(&sink->id, new_name))
		ereport(ERROR,
				(errcode(ERRCODE_DUPLICATE_OBJECT), errmsg("sink \"%s\" already exists", new_name),
				 errhint("Choose another name.")));

	if (shows_name(sink))
	{
		ks_option_list_set(&sink->own_list, "topic.prefix", ks_to_utf8(sink->name));
		ks_edit_set_options(&sink->id, &sink->own_list);
		ereport(NOTICE,
				(errmsg("option \"topic.prefix\" of sink \"%s\" is set to %s", new_name,
						quote_literal_cstr(sink->name)),
				 errdetail("Its default is the sink's name, and topics and messages hold it."),
				 errhint("If you keep the sink's definition as code, add the option there.")));
	}
	ks_history_add(&sink->id, KS_HISTORY_ACTION, "renamed from %s by %s",
				   quote_identifier(sink->name), GetUserNameFromId(GetUserId(), false));

	/* The worker has the name in its log lines, and in the hints that it leaves. */
	ks_lifecycle_restart(sink, false);
}

void
ks_name_and_owner_give(const char *name, Oid new_owner)
{
	KsSinkDef *sink = ks_privileges_part_to_manage(name, NIL);
	const char *role = GetUserNameFromId(new_owner, true);
	ListCell *cell;

	PreventCommandIfReadOnly("set_owner()");
	ks_error_raise(ks_catalog_check_version());
	if (role == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("role with OID %u does not exist", new_owner)));
	ks_check_can_set_role(GetUserId(), new_owner);
	sink = ks_privileges_lock_sink(sink);
	if (sink->owner == new_owner)
		return;

	/* No table is locked: one that changes hands meanwhile stops, as it would a moment later. */
	foreach(cell, ks_table_relids(sink))
	{
		const KsError *refusal = ks_table_check_access(lfirst_oid(cell), new_owner);

		if (refusal != NULL)
			ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
							errmsg("role \"%s\" may not send table %s", role,
								   ks_table_name(lfirst_oid(cell))),
							errdetail_internal("%s", ks_error_detail(refusal)),
							errhint("Give it the sink's tables first, in the same transaction.")));
	}

	/* The new owner brings its own user mapping. */
	ks_edit_set_owner(&sink->id, new_owner);
	sink = ks_definition_load(&sink->id);
	ks_error_raise(ks_definition_check_connection(sink));

	/* What stopped it may have been a right that the former owner lacked. */
	ks_lifecycle_follow_owner(sink, true);
	ks_arrival_catch_up(&sink->id);
}
