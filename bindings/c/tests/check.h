// What the C tests share.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(holds) ((holds) ? (void)0 : failed(#holds, __FILE__, __LINE__))
#define COUNT(array) (sizeof(array) / sizeof *(array))

static void failed(const char *claim, const char *file, int line) {
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, claim);
    exit(1);
}

// The CRC-32 of zlib.
static uint32_t crc32(const void *data, size_t len) {
    uint32_t table[256], crc = UINT32_MAX;
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++) {
            table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xedb88320 : 0);
        }
    }
    for (const uint8_t *byte = data; len > 0; len--) {
        crc = table[(crc ^ *byte++) & 0xff] ^ crc >> 8;
    }
    return ~crc;
}
