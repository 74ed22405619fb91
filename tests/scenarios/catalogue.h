/* A shop's tables with varied rows, and a cache made of them by SQL, for the audit and for init. */
#pragma once

#include "tests/rig/findings.h"
#include "tests/rig/scenario.h"

/* 20 brands (id, name, country); 300 products (id, sku, name, price, stock, brand_id); 60 users (id, email, name). */
void catalogue_create(struct stack *s);
/* Stores each row of a query as a key and its value. */
void cache_query(struct stack *s, const char *query);
/* Changes rows behind the binlog's back. */
void sql_unlogged(struct stack *s, const char *statements);

#define PRODUCT_JSON "JSON_OBJECT('sku', p.sku, 'name', p.name, 'price', p.price, 'stock', p.stock)"
#define PRODUCTS_CACHED "SELECT CONCAT('product:', id), " PRODUCT_JSON " FROM products p"
#define BRANDED_PRODUCTS_CACHED                                                                                        \
    "SELECT CONCAT('product:', p.id), JSON_OBJECT('name', p.name, 'brand', b.name) FROM products p JOIN brands b ON "  \
    "b.id = brand_id"
#define PRODUCT_RULE "[{table: shop.products, delete: 'product:<id>'}]"
