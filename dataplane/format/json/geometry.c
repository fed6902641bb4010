#include "dataplane/format/json/geometry.h"

#include <inttypes.h>
#include <math.h>

#include "frontier/base/shortest.h"

#define HAS_Z 0x80000000U
#define HAS_M 0x40000000U
#define HAS_SRID 0x20000000U
#define DECIMALS_MAX 15
/* PostGIS writes an exponent outside these. */
#define FIXED_ABOVE 1e-8
#define FIXED_BELOW 1e15

enum wkb_type {
    WKB_POINT = 1,
    WKB_LINE,
    WKB_POLYGON,
    WKB_POINTS,
    WKB_LINES,
    WKB_POLYGONS,
    WKB_COLLECTION,
    WKB_TIN = 16,
    WKB_TRIANGLE,
};

static const char *const type_names[] = {
    [WKB_POINT] = "Point",
    [WKB_LINE] = "LineString",
    [WKB_POLYGON] = "Polygon",
    [WKB_POINTS] = "MultiPoint",
    [WKB_LINES] = "MultiLineString",
    [WKB_POLYGONS] = "MultiPolygon",
    [WKB_COLLECTION] = "GeometryCollection",
    [WKB_TIN] = "GeometryCollection",
    [WKB_TRIANGLE] = "Polygon",
};

struct reader {
    struct slice hex;
    struct buffer *json;
    bool failed;
    /* From the last header. */
    bool is_little_endian;
    uint32_t flags;
    int32_t srid;
};

static struct scientific without_zeros(struct scientific decimal)
{
    for (; decimal.digits != 0 && decimal.digits % 10 == 0; decimal.exponent++)
        decimal.digits /= 10;
    return decimal;
}

static uint64_t power_of_ten(int exponent)
{
    uint64_t power = 1;
    while (exponent-- > 0)
        power *= 10;
    return power;
}

/* PostGIS rounds the shortest digits, and not the value, half to even. */
static void append_fixed(struct buffer *json, struct scientific decimal)
{
    if (decimal.exponent < -DECIMALS_MAX) {
        uint64_t unit = power_of_ten(-DECIMALS_MAX - decimal.exponent);
        uint64_t kept = decimal.digits / unit;
        kept += 2 * (decimal.digits % unit) + kept % 2 > unit;
        decimal = without_zeros((struct scientific){kept, -DECIMALS_MAX});
    }
    uint64_t scale = power_of_ten(abs(decimal.exponent));
    if (decimal.exponent >= 0)
        buffer_printf(json, "%" PRIu64, decimal.digits * scale);
    else
        buffer_printf(json, "%" PRIu64 ".%0*" PRIu64, decimal.digits / scale, -decimal.exponent,
                      decimal.digits % scale);
}

static void append_number(struct buffer *json, double value)
{
    double size = fabs(value);
    if (size == 0) {
        buffer_append_byte(json, '0');
        return;
    }
    if (value < 0)
        buffer_append_byte(json, '-');
    struct scientific decimal = shortest_of_double(size);
    if (size > FIXED_ABOVE && size < FIXED_BELOW) {
        append_fixed(json, decimal);
        return;
    }
    int decimals = 0;
    while (decimal.digits >= power_of_ten(decimals + 1))
        decimals++;
    append_fixed(json, (struct scientific){decimal.digits, -decimals});
    buffer_printf(json, "e%+d", decimal.exponent + decimals);
}

static uint64_t read_nibble(struct reader *self, uint8_t digit)
{
    bool is_letter = digit >= 'A' && digit <= 'F';
    self->failed |= !is_letter && (digit < '0' || digit > '9');
    return (digit + (is_letter ? 9U : 0U)) & 0xf;
}

static uint64_t read_integer(struct reader *self, size_t size)
{
    self->failed |= self->hex.length < 2 * size;
    if (self->failed)
        return 0;
    uint64_t value = 0;
    for (size_t index = 0; index < size; index++) {
        const uint8_t *pair = self->hex.data + 2 * (self->is_little_endian ? size - 1 - index : index);
        uint64_t high = read_nibble(self, pair[0]);
        value = value << 8 | high << 4 | read_nibble(self, pair[1]);
    }
    self->hex = slice_after(self->hex, 2 * size);
    return value;
}

static uint32_t read_header(struct reader *self)
{
    self->is_little_endian = read_integer(self, 1) != 0;
    self->flags = (uint32_t)read_integer(self, 4);
    self->srid = (self->flags & HAS_SRID) != 0 ? (int32_t)read_integer(self, 4) : 0;
    return self->flags & ~(HAS_Z | HAS_M | HAS_SRID);
}

/* WKB writes an empty point as NaNs. GeoJSON has no measure. */
static void append_position(struct reader *self, bool may_be_empty)
{
    size_t shown = (self->flags & HAS_Z) != 0 ? 3 : 2;
    size_t count = shown + ((self->flags & HAS_M) != 0);
    double values[4] = {0};
    for (size_t index = 0; index < count; index++) {
        uint64_t bits = read_integer(self, sizeof bits);
        memcpy(&values[index], &bits, sizeof bits);
    }
    if (may_be_empty && isnan(values[0]) && isnan(values[1]))
        count = 0;
    buffer_append_byte(self->json, '[');
    for (size_t index = 0; index < count; index++) {
        self->failed |= !isfinite(values[index]);
        if (self->failed || index >= shown)
            break;
        if (index > 0)
            buffer_append_byte(self->json, ',');
        append_number(self->json, values[index]);
    }
    buffer_append_byte(self->json, ']');
}

static void append_object(struct reader *self, const struct srid_runs *names);

static void append_contents(struct reader *self, uint32_t type)
{
    if (type == WKB_POINT) {
        append_position(self, true);
        return;
    }
    uint64_t count = read_integer(self, 4);
    buffer_append_byte(self->json, '[');
    if (type == WKB_TRIANGLE && count == 0)
        buffer_append_text(self->json, "[]");
    for (uint64_t index = 0; index < count && !self->failed; index++) {
        if (index > 0)
            buffer_append_byte(self->json, ',');
        if (type == WKB_LINE)
            append_position(self, false);
        else if (type == WKB_POLYGON || type == WKB_TRIANGLE)
            append_contents(self, WKB_LINE);
        else if (type == WKB_COLLECTION || type == WKB_TIN)
            append_object(self, NULL);
        else if (read_header(self) == type - WKB_POINTS + WKB_POINT)
            append_contents(self, type - WKB_POINTS + WKB_POINT);
        else
            self->failed = true;
    }
    buffer_append_byte(self->json, ']');
}

static int compare_with_run(const void *srid, const void *item)
{
    const struct srid_run *run = item;
    return (*(const int32_t *)srid > run->last) - (*(const int32_t *)srid < run->first);
}

static void append_crs(struct reader *self, const struct srid_runs *names)
{
    const struct srid_run *run =
        self->srid != 0 && names->count > 0
            ? bsearch(&self->srid, names->items, names->count, sizeof *run, compare_with_run)
            : NULL;
    if (run != NULL)
        buffer_printf(self->json, "\"crs\":{\"type\":\"name\",\"properties\":{\"name\":%.*s:%" PRId64 "\"}},",
                      (int)run->authority.length, (const char *)run->authority.data,
                      (int64_t)self->srid + run->offset);
}

/* A collection's member has no `names`. */
static void append_object(struct reader *self, const struct srid_runs *names)
{
    uint32_t type = read_header(self);
    bool is_collection = type == WKB_COLLECTION || type == WKB_TIN;
    self->failed |=
        type >= COUNT_OF(type_names) || type_names[type] == NULL || (is_collection && names == NULL);
    if (self->failed)
        return;
    buffer_printf(self->json, "{\"type\":\"%s\",", type_names[type]);
    if (names != NULL)
        append_crs(self, names);
    buffer_append_text(self->json, is_collection ? "\"geometries\":" : "\"coordinates\":");
    append_contents(self, type);
    buffer_append_byte(self->json, '}');
}

bool geometry_append(struct buffer *json, struct slice hex, const struct srid_runs *names)
{
    struct reader reader = {.hex = hex, .json = json};
    append_object(&reader, names);
    return !reader.failed && reader.hex.length == 0;
}
