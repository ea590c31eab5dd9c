/*
 * figures.h
 *		Reports each topic's figures, for monitoring.
 */
#ifndef KS_KAFKA_FIGURES_H
#define KS_KAFKA_FIGURES_H

/* From now on, send TOPIC_FIGURES every few seconds if they have changed. */
extern void ks_figures_start(void);

#endif
