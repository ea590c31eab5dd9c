/*
 * wakeup.h
 *		Tells fetches that wait when their topics have new messages.
 */
#ifndef KB_WAKEUP_H
#define KB_WAKEUP_H

extern void kb_wakeup_install(void);

/* Make this process the one to wake. */
extern void kb_wakeup_listen(void);

/* Call once the messages are visible.  Cannot fail, so it may follow a commit. */
extern void kb_wakeup_announce(int32 topic_id);

/* Take this before the snapshot, and later ask whether anything was announced since. */
extern uint64 kb_wakeup_mark(void);
extern bool kb_wakeup_since(int32 topic_id, uint64 mark);

#endif
