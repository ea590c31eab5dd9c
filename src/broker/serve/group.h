/*
 * group.h
 *		Consumer groups, under Kafka's classic protocol.
 *
 * Groups live in the worker's memory, so that keeping a membership needs no
 * lock.  After a restart the members are told that they are unknown, and join
 * again.  The members choose the assignment among themselves, so every
 * assignor works.
 */
#ifndef KB_GROUP_H
#define KB_GROUP_H

#include "nodes/parsenodes.h"

#include "broker/net/connection.h"

/* On kafka.consumer_offsets, to join a group or to commit for one. */
#define KB_MEMBER_PRIVILEGES (ACL_INSERT | ACL_UPDATE)

typedef enum KbGroupState
{
	KB_GROUP_JOINING, /* waits for every member's JoinGroup */
	KB_GROUP_SYNCING, /* waits for the leader's assignment */
	KB_GROUP_STABLE,
} KbGroupState;

typedef struct KbMember
{
	MemoryContext context;
	KsBytes id;
	char *client_id;
	char *client_host;
	Oid role;
	uint64 connection_id; /* on which it last spoke */
	bool knows_its_id;

	int32 session_timeout_ms;
	int32 rebalance_timeout_ms;
	int64 expires_ms;

	KbPair *protocols; /* the favorite first */
	int protocol_count;
	KsBytes assignment;

	KbCall *joining;
	KbCall *syncing;
} KbMember;

typedef struct KbGroup
{
	MemoryContext context;
	KsBytes id;
	KbGroupState state;
	int32 generation;
	KsBytes protocol_type;
	KsBytes protocol;
	List *members; /* the oldest first, and it is the leader */
	int64 deadline_ms;
	bool changed; /* since kafka.group_members was written */
} KbGroup;

/* groups.c: which groups there are. */
extern bool kb_group_id_is_valid(KsBytes id);
extern const List *kb_groups(void);
extern KbGroup *kb_group_find(KsBytes id);
extern KbGroup *kb_group_create(KsBytes id);
extern bool kb_groups_have_room(size_t bytes);

/* End the sessions that are over.  Call it when no heartbeat is left unread. */
extern void kb_groups_expire(void);

/* Bring kafka.group_members up to date.  Returns when to call these two again. */
extern int64 kb_groups_publish(void);

/* member.c */
extern KbMember *kb_member_create(KbGroup *group, const KbCall *call);
extern KbMember *kb_member_find(const KbGroup *group, KsBytes id);
extern void kb_member_heard(KbMember *member, const KbCall *call);
extern bool kb_member_has_protocols(const KbMember *member, const KbRequest *request);
extern void kb_member_set_protocols(KbMember *member, const KbRequest *request);
extern const KbPair *kb_member_protocol(const KbMember *member, KsBytes name);
extern bool kb_others_have_protocol(const KbGroup *group, const KbMember *member, KsBytes name);

/* Put a copy of "bytes" in the place of what "*kept" owns. */
extern void kb_keep_bytes(MemoryContext context, KsBytes *kept, KsBytes bytes);

/* The start of a client's string in ASCII, which is text in any encoding. */
extern char *kb_printable(KsBytes name);

/* rebalance.c: the states of a group.  Each of these may answer any member's call. */
extern void kb_group_join(KbGroup *group, KbMember *member, KbCall *call, bool rebalance);
extern void kb_group_sync(KbGroup *group, KbMember *member, KbCall *call);
extern void kb_group_leave(KbGroup *group, KbMember *member);
extern void kb_group_expire(KbGroup *group, int64 now_ms);

/* membership.c: whether an OffsetCommit comes from whoever holds the group's partitions. */
extern KbError kb_group_check_commit(const KbCall *call);

#endif
