/*
 * letters.h
 *		Moves dead letters from the writer's files into their table.
 */
#ifndef KS_LETTERS_H
#define KS_LETTERS_H

#include "server/position.h"

/* The directory of the files. */
extern char *ks_letters_directory(void);

/* Kafka has confirmed this epoch, which has letters. */
extern void ks_letters_expect(uint64 epoch);
extern bool ks_letters_are_pending(void);

/* These two are for between source transactions. */
extern void ks_letters_store(void);

/* Deal with the files that earlier attempts left, before the first batch is sent. */
extern void ks_letters_recover(const KsPosition *resume);

#endif
