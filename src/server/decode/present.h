/*
 * present.h
 *		A look at the present while decoding the past.
 */
#ifndef KS_PRESENT_H
#define KS_PRESENT_H

/*
 * Is the file that the catalog caches show for this relation still its file?  If not, it must not
 * be read.  The caller holds a lock on the relation.
 */
extern bool ks_present_has_same_file(Oid relid);

#endif
