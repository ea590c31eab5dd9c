/*
 * compat.h
 *		Every difference between the PostgreSQL versions that we support.
 */
#ifndef KS_BASE_COMPAT_H
#define KS_BASE_COMPAT_H

#include "fmgr.h"

#if PG_VERSION_NUM < 150000 || PG_VERSION_NUM >= 190000
#error "kafka_sink supports PostgreSQL 15 to 18"
#endif

/* The library is built with hidden symbols, which the server's macros allow for from 16 on. */
#if PG_VERSION_NUM < 160000
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))
#else
#include "varatt.h"
#endif

/* Before 16, PG_FUNCTION_INFO_V1 does not export the function itself. */
#define KS_SQL_FUNCTION(name) \
	extern PGDLLEXPORT Datum name(PG_FUNCTION_ARGS); \
	PG_FUNCTION_INFO_V1(name)

#if PG_VERSION_NUM < 160000
#define ks_wrapper_aclcheck(wrapper, role, mode) \
	pg_foreign_data_wrapper_aclcheck(wrapper, role, mode)
#define ks_server_aclcheck(server, role, mode) pg_foreign_server_aclcheck(server, role, mode)
#define ks_schema_aclcheck(schema, role, mode) pg_namespace_aclcheck(schema, role, mode)
#else
#define ks_wrapper_aclcheck(wrapper, role, mode) \
	object_aclcheck(ForeignDataWrapperRelationId, wrapper, role, mode)
#define ks_server_aclcheck(server, role, mode) \
	object_aclcheck(ForeignServerRelationId, server, role, mode)
#define ks_schema_aclcheck(schema, role, mode) \
	object_aclcheck(NamespaceRelationId, schema, role, mode)
#endif

#if PG_VERSION_NUM < 160000
#define ks_check_can_set_role(member, role) check_is_member_of_role(member, role)
#else
#define ks_check_can_set_role(member, role) check_can_set_role(member, role)
#endif

#if PG_VERSION_NUM < 170000
#define ks_lock_is_held(tag, mode) LockHeldByMe(tag, mode)
#else
#define ks_lock_is_held(tag, mode) LockHeldByMe(tag, mode, false)
#endif

/* From 15.9, 16.5 and 17.1 on, a lock keeps an update of pg_class apart from one in place. */
#if PG_VERSION_NUM < 150009 || (PG_VERSION_NUM >= 160000 && PG_VERSION_NUM < 160005) || \
	PG_VERSION_NUM == 170000
#define ks_class_copy_locked(relid) SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid))
#define ks_class_unlock(catalog, address) ((void) (address))
#else
#define ks_class_copy_locked(relid) SearchSysCacheLockedCopy1(RELOID, ObjectIdGetDatum(relid))
#define ks_class_unlock(catalog, address) UnlockTuple(catalog, address, InplaceUpdateTupleLock)
#endif

/*
 * The parameters of ExecutorCheckPerms_hook.  "checked" lists the relations whose privileges count:
 * each has the fields "relid", "requiredPerms" and "checkAsUser".
 */
#if PG_VERSION_NUM < 160000
#define KsCheckedRelation RangeTblEntry
#define KS_CHECK_PERMS_PARAMETERS List *checked, bool raises
#define KS_CHECK_PERMS_ARGUMENTS checked, raises
#else
#define KsCheckedRelation RTEPermissionInfo
#define KS_CHECK_PERMS_PARAMETERS List *range_table, List *checked, bool raises
#define KS_CHECK_PERMS_ARGUMENTS range_table, checked, raises
#endif

/* "which" is what an update says of the indexes, and KS_ALL_INDEXES after an insert. */
#if PG_VERSION_NUM < 160000
#define KsIndexesToUpdate bool
#define KS_ALL_INDEXES true
#define ks_insert_index_tuples(result, slot, estate, which) \
	((which) ? ExecInsertIndexTuples(result, slot, estate, false, false, NULL, NIL) : NIL)
#else
#define KsIndexesToUpdate TU_UpdateIndexes
#define KS_ALL_INDEXES TU_All
#define ks_insert_index_tuples(result, slot, estate, which) \
	((which) != TU_None ? ExecInsertIndexTuples(result, slot, estate, false, false, NULL, NIL, \
												(which) == TU_Summarizing) \
						: NIL)
#endif

/* Could the tuple be inserted without a conflict in a unique index? */
#if PG_VERSION_NUM < 180000
#define ks_keys_are_free(result, slot, estate) \
	ExecCheckIndexConstraints(result, slot, estate, &(ItemPointerData){0}, NIL)
#else
#define ks_keys_are_free(result, slot, estate) \
	ExecCheckIndexConstraints(result, slot, estate, &(ItemPointerData){0}, &(ItemPointerData){0}, \
							  NIL)
#endif

#if PG_VERSION_NUM < 180000
#define ks_index_begin_bitmap_scan(index, snapshot, nkeys) \
	index_beginscan_bitmap(index, snapshot, nkeys)
#else
#define ks_index_begin_bitmap_scan(index, snapshot, nkeys) \
	index_beginscan_bitmap(index, snapshot, NULL, nkeys)
#endif

#if PG_VERSION_NUM < 170000
#define ks_wait_event_new(name) PG_WAIT_EXTENSION
#else
#define ks_wait_event_new(name) WaitEventExtensionNew(name)
#endif

#if PG_VERSION_NUM < 160000
#define ks_tuplesort_next_datum(sort, value, is_null) \
	tuplesort_getdatum(sort, true, value, is_null, NULL)
#else
#define ks_tuplesort_next_datum(sort, value, is_null) \
	tuplesort_getdatum(sort, true, true, value, is_null, NULL)
#endif

/* A relation's file, as a WAL record names it.  Its relation is invalid if none has it now. */
#if PG_VERSION_NUM < 160000
#include "utils/relfilenodemap.h"
#define KsFileLocator RelFileNode
#define ks_block_file(block) (&(block)->rnode)
#define ks_change_file(change) (&(change)->data.tp.relnode)
#define ks_file_database(file) ((file)->dbNode)
#define ks_file_number(file) ((file)->relNode)
#define ks_file_relation(file) RelidByRelfilenode((file)->spcNode, (file)->relNode)
#else
#include "utils/relfilenumbermap.h"
#define KsFileLocator RelFileLocator
#define ks_block_file(block) (&(block)->rlocator)
#define ks_change_file(change) (&(change)->data.tp.rlocator)
#define ks_file_database(file) ((file)->dbOid)
#define ks_file_number(file) ((file)->relNumber)
#define ks_file_relation(file) RelidByRelfilenumber((file)->spcOid, (file)->relNumber)
#endif

#if PG_VERSION_NUM < 160000
#define ks_relation_set_file(relation, tablespace, filenode) \
	((relation)->rd_node.spcNode = (tablespace), (relation)->rd_node.relNode = (filenode))
#else
#define ks_relation_set_file(relation, tablespace, filenode) \
	((relation)->rd_locator.spcOid = (tablespace), (relation)->rd_locator.relNumber = (filenode))
#endif

#if PG_VERSION_NUM < 160000
#define ks_snapbuild_snapshot(builder) SnapBuildGetOrBuildSnapshot(builder, InvalidTransactionId)
#define ks_pgstat_relid(status) ((status)->t_id)
#else
#define ks_snapbuild_snapshot(builder) SnapBuildGetOrBuildSnapshot(builder)
#define ks_pgstat_relid(status) ((status)->id)
#endif

#if PG_VERSION_NUM < 170000
#define ks_next_oid() (ShmemVariableCache->nextOid)
#else
#define ks_next_oid() (TransamVariables->nextOid)
#endif

/* Before 18, control files are only in the server's own directory. */
#if PG_VERSION_NUM < 180000
#define ks_extension_control_path() "$system"
#else
#define ks_extension_control_path() Extension_control_path
#endif

/* No column is virtual before 18. */
#if PG_VERSION_NUM < 180000
#define ATTRIBUTE_GENERATED_VIRTUAL 'v'
#define build_generation_expression(relation, attnum) build_column_default(relation, attnum)
#endif

/* In SQL: does publication "p" leave out column "a", and refuse updates if the identity has it? */
#if PG_VERSION_NUM < 180000
#define KS_IS_UNPUBLISHED_GENERATED "false"
#else
#define KS_IS_UNPUBLISHED_GENERATED \
	"(a.attgenerated = 'v' OR a.attgenerated = 's' AND p.pubgencols <> 's')"
#endif

#if PG_VERSION_NUM < 160000
#define ks_slot_data_invalidated(data) ((data)->invalidated_at != InvalidXLogRecPtr)
#define ks_slot_data_clear_invalidation(data) ((data)->invalidated_at = InvalidXLogRecPtr)
#else
#define ks_slot_data_invalidated(data) ((data)->invalidated != RS_INVAL_NONE)
#define ks_slot_data_clear_invalidation(data) ((data)->invalidated = RS_INVAL_NONE)
#endif

/* From 17 on, a slot can follow a failover, and must then not get ahead of the standby. */
#if PG_VERSION_NUM < 170000
#define ks_replication_slot_create(name, kind) ReplicationSlotCreate(name, true, kind, false)
#define ks_physical_slot_create(name) ReplicationSlotCreate(name, false, RS_PERSISTENT, false)
#define ks_slot_data_synced(data) false
#define ks_slot_data_set_failover(data) ((void) 0)
#define ks_slot_forget_inactivity(slot) ((void) 0)
#define ks_standby_slots_have(lsn) true
#define ks_sets_expression(command) false
#define ks_save_dirty_slots() CheckPointReplicationSlots()
#define ks_change_tuple(buffer) ((buffer) ? &(buffer)->tuple : NULL)
#else
#define ks_replication_slot_create(name, kind) \
	ReplicationSlotCreate(name, true, kind, false, true, false)
#define ks_physical_slot_create(name) \
	ReplicationSlotCreate(name, false, RS_PERSISTENT, false, false, false)
#define ks_slot_data_synced(data) ((data)->synced != 0)
#define ks_slot_data_set_failover(data) ((data)->failover = true, (data)->synced = false)
#define ks_slot_forget_inactivity(slot) ((slot)->inactive_since = 0)
#define ks_standby_slots_have(lsn) StandbySlotsHaveCaughtup(lsn, DEBUG1)
#define ks_save_dirty_slots() CheckPointReplicationSlots(false)
#define ks_sets_expression(command) ((command)->subtype == AT_SetExpression)
#define ks_change_tuple(buffer) (buffer)
#endif

/* Before 17, old_snapshot_threshold lets vacuum remove rows that snapshots before a time see. */
#if PG_VERSION_NUM < 170000
#define ks_old_snapshot_threshold_minutes() old_snapshot_threshold
#define ks_old_snapshots_end_at() GetOldSnapshotThresholdTimestamp()
#else
#define ks_old_snapshot_threshold_minutes() (-1)
#define ks_old_snapshots_end_at() DT_NOBEGIN
#endif

#if PG_VERSION_NUM < 180000
#define ks_replication_slot_acquire(name) ReplicationSlotAcquire(name, true)
#else
#define ks_replication_slot_acquire(name) ReplicationSlotAcquire(name, true, false)
#endif

/* The records of RM_HEAP2_ID that remove tuples, or pointers to them. */
#if PG_VERSION_NUM < 170000
#define KS_HEAP2_FIRST_PRUNE XLOG_HEAP2_PRUNE
#define KS_HEAP2_LAST_PRUNE XLOG_HEAP2_VACUUM
#else
#define KS_HEAP2_FIRST_PRUNE XLOG_HEAP2_PRUNE_ON_ACCESS
#define KS_HEAP2_LAST_PRUNE XLOG_HEAP2_PRUNE_VACUUM_CLEANUP
#endif

#if PG_VERSION_NUM < 160000
#define ks_walrcv_connect_physical(conninfo, name, problem) \
	walrcv_connect(conninfo, false, name, problem)
#elif PG_VERSION_NUM < 170000
#define ks_walrcv_connect_physical(conninfo, name, problem) \
	walrcv_connect(conninfo, false, false, name, problem)
#else
#define ks_walrcv_connect_physical(conninfo, name, problem) \
	walrcv_connect(conninfo, true, false, false, name, problem)
#endif

#endif
