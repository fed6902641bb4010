#include "drivers/net/tls/credential.h"

#include <openssl/crypto.h>
#include <stdio.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define PLACES_MAX 300 /* bytes; of a longer list of addresses, the first are taken */

char *hex_format(const uint8_t *bytes, size_t length)
{
    struct buffer text = {0};
    for (size_t index = 0; index < length; index++)
        buffer_printf(&text, "%02x", bytes[index]);
    return buffer_text(&text);
}

bool hex_parse(const char *text, uint8_t *bytes, size_t length)
{
    size_t parsed = 0;
    return OPENSSL_hexstr2buf_ex(bytes, length, &parsed, text, '\0') == 1 && parsed == length;
}

char *credential_format(const struct tls_key *key, const char *appliance)
{
    char *identity = hex_format(key->identity, sizeof key->identity);
    char *secret = hex_format(key->secret, sizeof key->secret);
    size_t length = strlen(appliance);
    while (length > PLACES_MAX || (length > 0 && appliance[length] != '\0' && appliance[length] != ','))
        length--;
    char *text = text_format("tidemark1:%s:%s@%.*s", identity, secret, (int)length, appliance);
    free(identity);
    free(secret);
    return text;
}

bool credential_parse(const char *text, struct tls_key *key, char **appliance)
{
    char identity[2 * TLS_IDENTITY_SIZE + 1];
    char secret[2 * TLS_SECRET_SIZE + 1];
    char place[PLACES_MAX + 1];
    char excess = 0;
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    if (sscanf(text, " tidemark1:%16[^:]:%64[^@]@%300s %c", identity, secret, place, &excess) != 3 ||
        !hex_parse(identity, key->identity, sizeof key->identity) ||
        !hex_parse(secret, key->secret, sizeof key->secret))
        return false;
    *appliance = text_copy(place);
    return true;
}
