/*
 * advice.h
 *		Explains why an option's name is refused.
 */
#ifndef KS_OPTIONS_ADVICE_H
#define KS_OPTIONS_ADVICE_H

#include "common/base/error.h"

/*
 * For a name that is neither an option nor a property: say what to write instead.  Returns false.
 */
extern bool ks_option_fail_unknown(const char *name, KsError *err);

#endif
