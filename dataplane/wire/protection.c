#include "dataplane/wire/protection.h"

#define LABEL "tidemark packet"
#define GENERATIONS_KEPT 3 /* that of the newest packet, and one on each side */

struct generation {
    uint64_t number;
    struct cipher_key *key;
    uint8_t nonce_mask[CIPHER_NONCE_SIZE];
};

struct protection {
    uint8_t secret[SESSION_SECRET_SIZE];
    uint16_t core;
    enum packet_kind direction;
    unsigned generation_bits;
    struct generation generations[GENERATIONS_KEPT];
    uint64_t newest;                   /* the largest authentic packet number */
    uint64_t seen[REPLAY_WINDOW / 64]; /* circular, a bit for each number up to it */
};

struct protection *protection_create(const uint8_t secret[SESSION_SECRET_SIZE], uint16_t core,
                                     enum packet_kind direction, unsigned generation_bits)
{
    struct protection *self = NEW(struct protection);
    *self = (struct protection){.core = core, .direction = direction, .generation_bits = generation_bits};
    memcpy(self->secret, secret, sizeof self->secret);
    return self;
}

static void forget(struct generation *generation)
{
    if (generation->key != NULL)
        generation->key->destroy(generation->key);
}

void protection_destroy(struct protection *self)
{
    if (self == NULL)
        return;
    for (size_t index = 0; index < GENERATIONS_KEPT; index++)
        forget(&self->generations[index]);
    explicit_bzero(self, sizeof *self);
    free(self);
}

static void derive(const struct protection *self, struct generation *generation, uint64_t number)
{
    uint8_t label[sizeof LABEL + 11] = LABEL;
    label[sizeof LABEL] = (uint8_t)self->direction;
    store_le16(label + sizeof LABEL + 1, self->core);
    store_le64(label + sizeof LABEL + 3, number);
    uint8_t material[CIPHER_KEY_SIZE + CIPHER_NONCE_SIZE];
    cipher_derive(slice_of(self->secret, sizeof self->secret), slice_of(label, sizeof label), material,
                  sizeof material);
    forget(generation);
    generation->number = number;
    generation->key = cipher_key_fastest(material);
    memcpy(generation->nonce_mask, material + CIPHER_KEY_SIZE, CIPHER_NONCE_SIZE);
    explicit_bzero(material, sizeof material);
}

static struct cipher_key *key_for(struct protection *self, uint64_t packet_number, uint8_t *nonce)
{
    uint64_t number = packet_number >> self->generation_bits;
    struct generation *generation = &self->generations[number % GENERATIONS_KEPT];
    if (UNLIKELY(generation->key == NULL || generation->number != number))
        derive(self, generation, number);
    memcpy(nonce, generation->nonce_mask, CIPHER_NONCE_SIZE);
    store_le64(nonce, load_le64(nonce) ^ packet_number);
    return generation->key;
}

size_t protection_seal(struct protection *self, uint8_t *datagram, size_t length)
{
    if (self == NULL)
        return length;
    uint8_t nonce[CIPHER_NONCE_SIZE];
    struct cipher_key *key = key_for(self, load_le64(datagram + PACKET_NUMBER_OFFSET), nonce);
    key->seal(key, nonce, datagram, PACKET_HEADER_SIZE, length - PACKET_HEADER_SIZE);
    return length + CIPHER_TAG_SIZE;
}

static uint64_t *word_of(struct protection *self, uint64_t number)
{
    return &self->seen[number % REPLAY_WINDOW / 64];
}

static uint64_t bit_of(uint64_t number)
{
    return UINT64_C(1) << number % 64;
}

static bool note_first_sight(struct protection *self, uint64_t number)
{
    if (number > self->newest) {
        for (uint64_t back = 0; back < LESSER(number - self->newest, REPLAY_WINDOW); back++)
            *word_of(self, number - back) &= ~bit_of(number - back);
        self->newest = number;
    } else if (self->newest - number >= REPLAY_WINDOW || (*word_of(self, number) & bit_of(number)) != 0) {
        return false;
    }
    *word_of(self, number) |= bit_of(number);
    return true;
}

static enum opening unseal(struct protection *self, uint8_t *datagram, size_t length)
{
    uint64_t number = load_le64(datagram + PACKET_NUMBER_OFFSET);
    uint64_t generation = number >> self->generation_bits;
    uint64_t current = self->newest >> self->generation_bits;
    /* Only kept generations are tried, so that forged numbers cannot make a core derive key after key. */
    if (generation > current + 1)
        return OPENING_UNAUTHENTIC;
    if (generation + 1 < current)
        return OPENING_REPLAYED;
    uint8_t nonce[CIPHER_NONCE_SIZE];
    struct cipher_key *key = key_for(self, number, nonce);
    if (!key->open(key, nonce, datagram, PACKET_HEADER_SIZE, length - PACKET_HEADER_SIZE))
        return OPENING_UNAUTHENTIC;
    return note_first_sight(self, number) ? OPENING_DONE : OPENING_REPLAYED;
}

enum opening protection_open(struct protection *self, uint8_t *datagram, size_t length, struct packet *packet)
{
    if (self != NULL) {
        if (length < DATA_HEADER_SIZE + CIPHER_TAG_SIZE)
            return OPENING_MALFORMED;
        length -= CIPHER_TAG_SIZE;
        enum opening opening = unseal(self, datagram, length);
        if (opening != OPENING_DONE)
            return opening;
    }
    return packet_parse(packet, slice_of(datagram, length)) ? OPENING_DONE : OPENING_MALFORMED;
}
