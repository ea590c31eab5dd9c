/*
 * parcels.h
 *		Carries out the parcels in a batch: messages with no table, offsets and repairs.
 */
#ifndef KS_PARCELS_H
#define KS_PARCELS_H

#include "common/batch.h"

/* Gives up, or makes a dead letter, if it cannot be sent. */
extern void ks_parcels_send(const KsBatch *batch, const KsChange *change);

#endif
