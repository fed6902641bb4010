#include <isa-l/crc.h>
#include <zstd.h>

#include <fstream>
#include <functional>
#include <sstream>

#include "tests/unit/mysql_support.h"

extern "C" {
#include "drivers/source/mysql/binlog/header.h"
#include "drivers/source/mysql/binlog/reader.h"
}

namespace
{

using Lines = std::vector<std::string>;
using Visitor = std::function<void(const binlog_event &, bool is_mariadb)>;

/* As a real server wrote it; see tests/mysql/sample_logs.py. */
std::string sample(const std::string &name)
{
    std::ostringstream bytes;
    bytes << std::ifstream("tests/mysql/logs/" + name + ".binlog").rdbuf();
    EXPECT_FALSE(bytes.str().empty()) << "run it from the repository's root";
    return bytes.str();
}

std::string integer(uint64_t value, size_t size)
{
    return std::string(reinterpret_cast<const char *>(&value), size);
}

std::string event_of(uint8_t type, const std::string &body, uint16_t flags = 0, bool has_checksum = true)
{
    std::string bytes = joined({integer(7, 4), integer(type, 1), integer(1, 4),
                                integer(HEADER_SIZE + body.size() + (has_checksum ? CHECKSUM_SIZE : 0), 4),
                                integer(900, 4), integer(flags, 2), body});
    return has_checksum ? bytes + integer(crc32_gzip_refl(0, bytes_of(bytes).data, bytes.size()), 4) : bytes;
}

std::string payload_of(const std::string &events, size_t cut = 0)
{
    std::string packed(ZSTD_compressBound(events.size()), '\0');
    packed.resize(ZSTD_compress(packed.data(), packed.size(), events.data(), events.size(), 1) - cut);
    return event_of(LOG_PAYLOAD,
                    joined({from_hex("020100 0309fe"), integer(events.size(), 8), from_hex("0109fe"),
                            integer(packed.size(), 8), integer(0, 1), packed}));
}

/* Gives the error's text, or none. */
std::string read(const std::string &log, const Visitor &visit, size_t piece = SIZE_MAX,
                 binlog_spool *spool = nullptr)
{
    binlog_reader *reader = binlog_reader_create(true, spool);
    error failure = {};
    binlog_event event;
    for (size_t done = 0; done < log.size() && failure.kind == ERROR_NONE;
         done += std::min(piece, log.size())) {
        std::string bytes = log.substr(done, piece);
        binlog_reader_feed(reader, bytes_of(bytes));
        while (binlog_reader_next(reader, &event, &failure) == BINLOG_GAVE_EVENT)
            visit(event, binlog_reader_is_mariadb(reader));
    }
    if (failure.kind != ERROR_NONE) {
        EXPECT_EQ(failure.kind, ERROR_UNREADABLE);
        EXPECT_EQ(binlog_reader_next(reader, &event, &failure), BINLOG_FAILED);
    }
    binlog_reader_destroy(reader);
    return failure.text;
}

std::string error_of(const std::string &log)
{
    return read(log, [](const binlog_event &, bool) {});
}

void each(const std::string &log, binlog_kind kind, size_t count,
          const std::function<void(const binlog_event &)> &check)
{
    size_t found = 0;
    EXPECT_EQ(read(log,
                   [&](const binlog_event &event, bool) {
                       if (event.kind == kind && ++found == count)
                           check(event);
                   }),
              "");
    EXPECT_EQ(found, count);
}

row_decoder *decoder_of(slice description, bool is_mariadb, const Charsets &sets)
{
    error failure = {};
    table_map map;
    mysql_columns columns = {};
    EXPECT_TRUE(table_map_parse(description, is_mariadb, &map, &failure) &&
                mysql_columns_from_map(&map, sets.get(), &columns, &failure))
        << failure.text;
    row_decoder *decoder = row_decoder_create(&columns, sets.get(), &failure);
    mysql_columns_free(&columns);
    table_map_free(&map);
    return decoder;
}

/* The row that each change leaves, or deletes. */
Lines rows_of(const std::string &name, size_t piece = SIZE_MAX)
{
    Charsets sets;
    row_decoder *decoder = nullptr;
    Lines lines;
    auto visit = [&](const binlog_event &event, bool is_mariadb) {
        if (event.kind == BINLOG_TABLE_MAP) {
            row_decoder_destroy(decoder);
            decoder = decoder_of(event.map.description, is_mariadb, sets);
        }
        for (binlog_rows rows = event.kind == BINLOG_ROWS ? event.rows : binlog_rows{};
             rows.images.length > 0;) {
            error failure = {};
            buffer old_row = {}, new_row = {};
            ASSERT_TRUE(row_decoder_take(decoder, &rows, &old_row, &new_row, &failure)) << failure.text;
            std::string before = take_tuple(&old_row), after = take_tuple(&new_row);
            lines.push_back(after.empty() ? before : after);
        }
    };
    EXPECT_EQ(read(sample(name), visit, piece), "");
    row_decoder_destroy(decoder);
    return lines;
}

const char *const NUMBERS = "1|2030|18446744073709551615|-2|-1234567890123.4500000000|0.1|1e300|513";
const char *const FLAVOURS[] = {"mysql", "mariadb"};

struct MemorySpool : binlog_spool {
    std::string bytes;

    MemorySpool() : binlog_spool{put, get}
    {
    }

    static bool put(binlog_spool *self, uint64_t offset, slice piece, error *)
    {
        static_cast<MemorySpool *>(self)->bytes.replace(offset, piece.length, text_of(piece));
        return true;
    }

    static bool get(binlog_spool *self, uint64_t offset, uint8_t *out, size_t length, error *)
    {
        return static_cast<MemorySpool *>(self)->bytes.copy(reinterpret_cast<char *>(out), length, offset) ==
               length;
    }
};

} // namespace

TEST(Binlog, RowsOfBothFlavoursInPiecesOfAnySize)
{
    for (std::string flavour : FLAVOURS)
        for (size_t piece : {size_t{1}, size_t{19}, size_t{100}, SIZE_MAX}) {
            EXPECT_EQ(rows_of(flavour + "-numbers", piece), Lines{NUMBERS});
            EXPECT_EQ(rows_of(flavour + "-compressed", piece), Lines{NUMBERS});
            EXPECT_EQ(rows_of(flavour + "-times", piece),
                      Lines{"2030-01-31|-00:00:01.25|2030-01-31 12:00:00.5|0000-00-00 00:00:00"});
            EXPECT_EQ(rows_of(flavour + "-strings", piece),
                      Lines{"\\x000000000101000000000000000000f03f0000000000000040|é|\\x610000|😀|t|b|x,y"});
        }
}

TEST(Binlog, WhatOnlyOneFlavourHas)
{
    std::string pad = R"("pad": ")" + std::string(200, 'p') + '"', repeated;
    EXPECT_EQ(rows_of("mysql-json"),
              Lines{R"(1|{"a": [1, 70000, 1.0, null, "x\n", 1.50], "at": "-01:02:03.500000", )" + pad +
                    R"(, "raw": "base64:type15:AQ=="})"});
    EXPECT_EQ(rows_of("mysql-partial"),
              Lines{R"(1|{"a": [70000, 1.0, null, "x\n", 2], "at": "-01:02:03.500000", "b c": true, )" + pad +
                    "}"});
    EXPECT_EQ(rows_of("mysql-vector"), Lines{"{1.5,-2}"});
    for (int count = 0; count < 50; count++)
        repeated += "long";
    EXPECT_EQ(rows_of("mariadb-columns"), Lines{"short|" + repeated});
    each(sample("mariadb-compressed"), BINLOG_QUERY, 1, [](const binlog_event &event) {
        EXPECT_EQ(event.type, LOG_COMPRESSED_QUERY);
        EXPECT_TRUE(contains(text_of(event.query.text), "DROP TABLE IF EXISTS `missing`"));
    });
}

TEST(Binlog, GroupsHaveTheirGtidsAndTimes)
{
    for (const char *name : {"mysql-numbers", "mysql-tagged", "mariadb-numbers"})
        each(sample(name), BINLOG_GTID, 1, [](const binlog_event &event) {
            EXPECT_NEAR(static_cast<double>(event.group.commit_us) / 1e6, event.seconds, 2);
            EXPECT_EQ(event.group.original_commit_us, event.group.commit_us);
            EXPECT_FALSE(event.group.may_have_statements || event.group.is_standalone);
        });
    each(sample("mysql-tagged"), BINLOG_GTID, 1, [](const binlog_event &event) {
        EXPECT_EQ(text_of(slice_of(event.group.gtid.uuid, 16)),
                  from_hex("aaaaaaaa bbbb cccc dddd eeeeeeeeeeee"));
        EXPECT_STREQ(event.group.gtid.tag, "blue");
        EXPECT_EQ(event.group.gtid.number, 300U);
    });
    each(sample("mysql-vector"), BINLOG_EARLIER_GTIDS, 1, [](const binlog_event &event) {
        ASSERT_EQ(event.ranges.count, 2U);
        const binlog_gtid_range &tagged = event.ranges.items[event.ranges.items[0].first.tag[0] == '\0'];
        EXPECT_STREQ(tagged.first.tag, "blue");
        EXPECT_EQ(std::make_pair(tagged.first.number, tagged.last), std::make_pair(300UL, 300UL));
    });
    each(sample("mariadb-compressed"), BINLOG_GTID, 2, [](const binlog_event &event) {
        EXPECT_EQ(std::make_pair(event.group.gtid.domain, event.group.gtid.number), std::make_pair(3U, 2UL));
        EXPECT_TRUE(event.group.is_standalone && event.group.is_ddl);
    });
}

TEST(Binlog, StatementsXaAndImagesThatLackColumns)
{
    for (std::string flavour : FLAVOURS) {
        each(sample(flavour + "-xa"), BINLOG_XA_PREPARE, 1, [](const binlog_event &event) {
            EXPECT_EQ(text_of(event.prepare.xa.global) + text_of(event.prepare.xa.branch), "gb");
            EXPECT_EQ(event.prepare.xa.format, 7U);
        });
        each(sample(flavour + "-minimal"), BINLOG_ROWS, 1,
             [](const binlog_event &event) { EXPECT_TRUE(event.rows.lacks_columns); });
        each(sample(flavour + "-statement"), BINLOG_QUERY, flavour == "mysql" ? 2 : 1,
             [](const binlog_event &event) {
                 EXPECT_EQ(text_of(event.query.database) + ": " + text_of(event.query.text),
                           "shop: DELETE FROM t");
                 EXPECT_EQ(event.query.sql_mode, 4U);
                 EXPECT_EQ(event.query.client_collation, 8U);
             });
    }
    each(sample("mariadb-xa"), BINLOG_GTID, 2, [](const binlog_event &event) {
        EXPECT_TRUE(event.group.completes_xa && text_of(event.group.xa.global) == "g");
    });
}

TEST(Binlog, HeartbeatsAndIncidents)
{
    each(event_of(LOG_HEARTBEAT, "log.7"), BINLOG_HEARTBEAT, 1, [](const binlog_event &event) {
        EXPECT_EQ(text_of(event.file.name) + ":" + std::to_string(event.file.offset), "log.7:900");
    });
    each(event_of(LOG_HEARTBEAT_V2, from_hex("010161 0209fe 0000000001000000 00")), BINLOG_HEARTBEAT, 1,
         [](const binlog_event &event) {
             EXPECT_EQ(text_of(event.file.name) + ":" + std::to_string(event.file.offset), "a:4294967296");
         });
    each(event_of(LOG_INCIDENT, from_hex("0100 04") + "lost"), BINLOG_INCIDENT, 1,
         [](const binlog_event &event) { EXPECT_EQ(text_of(event.message), "lost"); });
}

TEST(Binlog, AMapSaysItsKeyOrThatItLacksNames)
{
    error failure;
    table_map map;
    ASSERT_TRUE(table_map_parse(bytes_of(from_hex("01 03 00 00 010100")), false, &map, &failure));
    EXPECT_TRUE(map.lacks_names);
    table_map_free(&map);
    EXPECT_FALSE(table_map_parse(bytes_of(from_hex("01 63 00 00")), false, &map, &failure));
    EXPECT_TRUE(contains(failure.text, "column 1 of a Table_map event has type 99"));
    table_map_free(&map);
    each(sample("mysql-strings"), BINLOG_TABLE_MAP, 1, [&](const binlog_event &event) {
        ASSERT_TRUE(table_map_parse(event.map.description, false, &map, &failure));
        EXPECT_EQ(std::vector<uint32_t>(map.key.items, map.key.items + map.key.count),
                  (std::vector<uint32_t>{4, 1}));
        table_map_free(&map);
    });
}

TEST(Binlog, ErrorsNameTheEventAndItsPlace)
{
    std::string start = event_of(LOG_ROTATE, integer(4, 8) + "log.7");
    std::string damaged = event_of(LOG_XID, integer(1, 8));
    damaged[HEADER_SIZE] ^= 2;
    EXPECT_EQ(error_of(start + damaged),
              "the Xid event (type 16) that ends at byte 900 of log.7 has a bad checksum");
    EXPECT_TRUE(contains(error_of(event_of(LOG_XID, "short")),
                         "Xid event (type 16) that ends at byte 900 of the binary log is cut short"));
    EXPECT_TRUE(contains(error_of(event_of(99, "rows")), "unknown event (type 99)"));
    EXPECT_TRUE(contains(error_of(payload_of(event_of(99, "rows", 0, false))), "could hold rows"));
    EXPECT_EQ(error_of(event_of(99, "no rows", FLAG_IGNORABLE)), "");
    EXPECT_TRUE(contains(error_of(std::string(HEADER_SIZE, '\0')), "has a length that no event can have"));
    std::string commit = event_of(LOG_XID, integer(1, 8), 0, false);
    EXPECT_TRUE(contains(error_of(payload_of(commit, 1)), "Transaction_payload event"));
    EXPECT_TRUE(
        contains(error_of(payload_of(commit.substr(0, commit.size() - 1))), "Transaction_payload event"));
}

TEST(Binlog, NoFlippedBitAfterTheFormatGivesAnotherEvent)
{
    std::string log = sample("mysql-compressed");
    auto bodies = [](const std::string &bytes) {
        std::string all;
        read(bytes,
             [&](const binlog_event &event, bool) { all += integer(event.type, 1) + text_of(event.body); });
        return all;
    };
    std::string whole = bodies(log);
    for (size_t index = load_le32(&log[HEADER_LENGTH]); index < log.size(); index++) {
        std::string damaged = log;
        damaged[index] = static_cast<char>(damaged[index] ^ 1 << index % 8);
        std::string given = bodies(damaged);
        ASSERT_TRUE(given.size() < whole.size() && whole.compare(0, given.size(), given) == 0) << index;
    }
}

TEST(Binlog, ALargeCompressedTransactionIsCheckedInTheSpoolFirst)
{
    Random random(1);
    std::string noise, events;
    while (noise.size() < BINLOG_HELD_MAX + MIB)
        noise += integer(random.next(), 8);
    for (size_t done = 0; done < noise.size(); done += 9000)
        events += event_of(LOG_ROWS_QUERY, noise.substr(done, 9000), 0, false);
    std::string payload = payload_of(events);
    for (size_t piece : {size_t{65536}, payload.size() - 2}) {
        MemorySpool spool;
        std::string given;
        auto collect = [&](const binlog_event &event, bool) { given += text_of(event.body); };
        EXPECT_EQ(
            read(payload + payload_of(event_of(LOG_ROWS_QUERY, "end", 0, false)), collect, piece, &spool),
            "");
        EXPECT_TRUE(given == noise + "end");
        EXPECT_GT(spool.bytes.size(), BINLOG_HELD_MAX);
        std::string damaged = payload;
        damaged[damaged.size() - 100] ^= 1;
        given.clear();
        EXPECT_TRUE(contains(read(damaged, collect, piece, &spool), "has a bad checksum"));
        EXPECT_TRUE(given.empty());
    }
}
