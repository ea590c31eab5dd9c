/*
 * event_id.c
 *		Event ids, and the UUIDs that are made of them.
 *
 *		a change		commit LSN - ordinal in its transaction - number of the message
 *		a scanned row	the snapshot's LSN, "s", the scan's number - the row's address
 *
 * Each part is hexadecimal and of a fixed width, so that changes sort as text.  Consumers store
 * ids and compare them with later ones: neither form, nor the namespace, may ever change.
 */
#include "writer/envelope/event_id.h"

#include <endian.h>

#define LSN_DIGITS 16
#define ORDINAL_DIGITS 12
#define NUMBER_DIGITS 5
#define SCAN_DIGITS 8

#define UUID_BYTES 16
#define SHA1_BLOCK_BYTES 64
#define SHA1_ROUNDS 80

/* 3f0e8a52-6c1d-4b7e-9a35-d2c47b81e690 */
static const uint8_t event_namespace[UUID_BYTES] = {0x3f, 0x0e, 0x8a, 0x52, 0x6c, 0x1d, 0x4b, 0x7e,
													0x9a, 0x35, 0xd2, 0xc4, 0x7b, 0x81, 0xe6, 0x90};

_Static_assert(UUID_BYTES + KS_EVENT_ID_BYTES + 1 + sizeof(uint64_t) <= SHA1_BLOCK_BYTES,
			   "a namespace, an id and SHA-1's padding must fit in one block");

KsBytes
ks_event_id(char text[KS_EVENT_ID_BYTES], const KsTransaction *transaction, const KsChange *change,
			uint32_t number)
{
	bool is_scanned = transaction->scan_number != 0;
	char *at = ks_print_hex(text, transaction->commit_lsn, LSN_DIGITS);

	*at++ = is_scanned ? 's' : '-';
	if (is_scanned)
	{
		at = ks_print_hex(at, transaction->scan_number, SCAN_DIGITS);
		*at++ = '-';
	}
	at = ks_print_hex(at, change->ordinal, ORDINAL_DIGITS);
	if (!is_scanned)
	{
		*at++ = '-';
		at = ks_print_hex(at, number, NUMBER_DIGITS);
	}
	return (KsBytes){text, at - text};
}

/*
 * The LSN of a scan's snapshot would not do: a transaction that the snapshot does not see can have
 * its commit record before that.  But a scan never sends a row after a newer change of it, so the
 * row sorts where it was sent, before the first change of any commit that follows.
 */
KsBytes
ks_event_sequence(char text[KS_EVENT_ID_BYTES], const KsTransaction *transaction,
				  const KsChange *change, uint32_t number)
{
	if (transaction->scan_number == 0)
		return ks_event_id(text, transaction, change, number);
	return ks_event_id(text, &(KsTransaction){.commit_lsn = transaction->streamed_lsn},
					   &(KsChange){.ordinal = 0},
					   transaction->scan_number % (1U << 4 * NUMBER_DIGITS));
}

static inline uint32_t
rotate(uint32_t word, int bits)
{
	return word << bits | word >> (32 - bits);
}

/* The function and the constant of each quarter of the rounds, added up. */
static inline uint32_t
sha1_mix(int round, uint32_t b, uint32_t c, uint32_t d)
{
	if (round < 20)
		return ((b & c) | (~b & d)) + 0x5A827999;
	if (round < 40)
		return (b ^ c ^ d) + 0x6ED9EBA1;
	if (round < 60)
		return ((b & c) | (b & d) | (c & d)) + 0x8F1BBCDC;
	return (b ^ c ^ d) + 0xCA62C1D6;
}

/* The first 16 bytes of the SHA-1 of a message that is one block, with its padding. */
static void
sha1_of_block(const uint8_t block[SHA1_BLOCK_BYTES], uint8_t digest[UUID_BYTES])
{
	static const uint32_t initial[5] = {0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476, 0xC3D2E1F0};
	uint32_t h[5] = {initial[0], initial[1], initial[2], initial[3], initial[4]};
	uint32_t w[16];

	memcpy(w, block, sizeof(w));
#pragma GCC unroll 80
	for (int i = 0; i < SHA1_ROUNDS; i++)
	{
		uint32_t word =
			i < 16 ? be32toh(w[i])
				   : rotate(w[(i - 3) % 16] ^ w[(i - 8) % 16] ^ w[(i - 14) % 16] ^ w[i % 16], 1);
		uint32_t next = rotate(h[0], 5) + sha1_mix(i, h[1], h[2], h[3]) + h[4] + word;

		w[i % 16] = word;
		h[4] = h[3];
		h[3] = h[2];
		h[2] = rotate(h[1], 30);
		h[1] = h[0];
		h[0] = next;
	}
	for (int i = 0; i < 4; i++)
		h[i] = htobe32(h[i] + initial[i]);
	memcpy(digest, h, UUID_BYTES);
}

KsBytes
ks_event_uuid(char text[KS_PRINT_BYTES], KsBytes event_id)
{
	uint8_t uuid[UUID_BYTES];
	uint8_t block[SHA1_BLOCK_BYTES] = {0};
	size_t length = UUID_BYTES + event_id.length;
	uint64_t bits = htobe64(8 * length);

	KS_ASSERT(event_id.length <= KS_EVENT_ID_BYTES);
	memcpy(block, event_namespace, UUID_BYTES);
	memcpy(block + UUID_BYTES, event_id.data, event_id.length);
	block[length] = 0x80;
	memcpy(block + SHA1_BLOCK_BYTES - sizeof(bits), &bits, sizeof(bits));
	sha1_of_block(block, uuid);
	uuid[6] = (uuid[6] & 0x0F) | 0x50; /* the version */
	uuid[8] = (uuid[8] & 0x3F) | 0x80; /* the variant */
	return (KsBytes){text, ks_print_uuid(text, uuid) - text};
}
