#include "tests/scenarios/catalogue.h"

#include "tests/scenarios/shop.h"

void catalogue_create(struct stack *s)
{
    numbers_create(s, 300);
    sql(s,
        "CREATE TABLE brands (id INT PRIMARY KEY, name VARCHAR(60), country VARCHAR(20));"
        "CREATE TABLE products (id INT PRIMARY KEY, sku VARCHAR(20) NOT NULL UNIQUE, name VARCHAR(60), price "
        "DECIMAL(8, 2),"
        "  stock INT, brand_id INT, FOREIGN KEY (brand_id) REFERENCES brands (id));"
        "CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(80) NOT NULL UNIQUE, name VARCHAR(60));"
        "INSERT INTO brands SELECT n, CONCAT('Brand ', LEFT(SHA2(n, 224), 6)), LEFT(SHA2(n, 256), 5) FROM numbers "
        "WHERE n <= 20;"
        "INSERT INTO products SELECT n, CONCAT(ELT(n %% 3 + 1, 'AB', 'SKU', 'X'), '-', n * 7), CONCAT('Thing ', "
        "LEFT(SHA2(-n, 256), 8)),"
        "  CRC32(n) %% 90000 / 100, CRC32(-n) %% 5000, CRC32(n * 3) %% 20 + 1 FROM numbers;"
        "INSERT INTO users SELECT n, CONCAT('User', n, '@example.com'), CONCAT('Person ', LEFT(SHA2(-n, 224), 7)) FROM "
        "numbers WHERE n <= 60");
}

void cache_query(struct stack *s, const char *query)
{
    MYSQL *session = session_open(s->mysql);
    session_sql(session, "USE shop; SET group_concat_max_len = 100000");
    if (mysql_query(session, query))
        rig_fail("%s: %s", query, mysql_error(session));
    MYSQL_RES *rows = mysql_store_result(session);
    for (MYSQL_ROW row; (row = mysql_fetch_row(rows));) {
        const unsigned long *sizes = mysql_fetch_lengths(rows);
        redis(s->redis, "SET %b %b", row[0], (size_t)sizes[0], row[1], (size_t)sizes[1]);
    }
    mysql_free_result(rows);
    mysql_close(session);
}

void sql_unlogged(struct stack *s, const char *statements)
{
    sql(s, "SET sql_log_bin = 0; %s; SET sql_log_bin = 1", statements);
}
