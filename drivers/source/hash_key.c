#include "drivers/source/hash_key.h"

#include <errno.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <sys/stat.h>

#include "drivers/system/log.h"

#define KEY_SIZE_MAX (64 * KIB)
#define STRONG_KEY_SIZE 16
#define DIGEST_SIZE (HASHED_LENGTH / 2)
#define MARKED_TEXT "the mark of a Tidemark hash key"
#define MAKE_ONE "make one with `head -c 32 /dev/urandom > FILE`"

struct value_hasher {
    EVP_MAC_CTX *context;
};

static bool is_text(const struct buffer *key)
{
    for (size_t index = 0; index < key->length; index++)
        if (key->data[index] >= 0x7f ||
            (key->data[index] < ' ' && key->data[index] != '\r' && key->data[index] != '\n'))
            return false;
    return true;
}

/* An editor adds such bytes unseen, and whoever hashes with the visible text then gets other values. */
static void warn_of_surprises(const struct buffer *key, const char *path, FILE *file)
{
    struct stat status;
    if (key->length > 3 && memcmp(key->data, "\xef\xbb\xbf", 3) == 0)
        log_warning("%s starts with a byte order mark, which counts as part of the hash key", path);
    else if (is_text(key) && key->data[key->length - 1] == '\n')
        log_warning("%s ends in a line break, which counts as part of the hash key", path);
    if (key->length < STRONG_KEY_SIZE)
        log_warning("the hash key has only %zu bytes, and could be guessed; " MAKE_ONE, key->length);
    if (fstat(fileno(file), &status) == 0 && (status.st_mode & S_IROTH) != 0)
        log_warning("every user can read the hash key; run `chmod 600 %s`", path);
}

bool hash_key_read(struct buffer *key, const char *path, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (file != NULL)
        key->length = fread(buffer_reserve(key, KEY_SIZE_MAX + 1), 1, KEY_SIZE_MAX + 1, file);
    bool is_read = file != NULL && !ferror(file);
    bool fits = key->length > 0 && key->length <= KEY_SIZE_MAX;
    if (!is_read)
        error_set(error, ERROR_USAGE, "cannot read the hash key file %s: %s", path, strerror(errno));
    else if (!fits)
        error_set(error, ERROR_USAGE, "the hash key file %s %s; " MAKE_ONE, path,
                  key->length == 0 ? "is empty" : "has more than 64 KiB");
    else
        warn_of_surprises(key, path, file);
    if (file != NULL)
        fclose(file);
    return is_read && fits;
}

void hash_key_free(struct buffer *key)
{
    if (key->length > 0)
        explicit_bzero(key->data, key->length);
    buffer_free(key);
}

struct value_hasher *value_hasher_create(struct slice key)
{
    struct value_hasher *self = NEW(struct value_hasher);
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    OSSL_PARAM parameters[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 0),
                               OSSL_PARAM_construct_end()};
    INVARIANT(hmac != NULL && key.length > 0);
    self->context = EVP_MAC_CTX_new(hmac);
    INVARIANT(self->context != NULL && EVP_MAC_init(self->context, key.data, key.length, parameters) == 1);
    EVP_MAC_free(hmac);
    return self;
}

void value_hasher_destroy(struct value_hasher *self)
{
    if (self != NULL)
        EVP_MAC_CTX_free(self->context);
    free(self);
}

static void compute(struct value_hasher *self, struct slice text, uint8_t digest[DIGEST_SIZE])
{
    size_t length = 0;
    INVARIANT(EVP_MAC_init(self->context, NULL, 0, NULL) == 1 &&
              EVP_MAC_update(self->context, text.data, text.length) == 1 &&
              EVP_MAC_final(self->context, digest, &length, DIGEST_SIZE) == 1);
}

void value_hasher_write(struct value_hasher *self, struct slice text, uint8_t hex[HASHED_LENGTH])
{
    uint8_t digest[DIGEST_SIZE] = {0};
    compute(self, text, digest);
    for (size_t index = 0; index < DIGEST_SIZE; index++) {
        hex[2 * index] = (uint8_t) "0123456789abcdef"[digest[index] >> 4];
        hex[2 * index + 1] = (uint8_t) "0123456789abcdef"[digest[index] & 0xf];
    }
}

uint64_t value_hasher_mark(struct value_hasher *self)
{
    uint8_t digest[DIGEST_SIZE] = {0};
    compute(self, slice_of(MARKED_TEXT, strlen(MARKED_TEXT)), digest);
    return load_le64(digest) | 1;
}
