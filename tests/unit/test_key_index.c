/* The parts of the key index that do no I/O. */
#include "tests/unit/unit.h"

#include "invalidator/target/redis/index/key_set.h"
#include "invalidator/target/redis/index/shapes.h"

static struct bytes bytes_in(GBytes *key)
{
    return bytes_of(g_bytes_get_data(key, NULL), g_bytes_get_size(key));
}

/* From a small alphabet, so that keys repeat and begin with each other. A few are longer than a block. */
static GBytes *key_random(GRand *random)
{
    static const char alphabet[] = {0, 'a', ':', (char)0xff};
    int size = g_rand_int_range(random, 0, 7);
    GString *key = g_string_new(NULL);
    while (size--)
        text_add_char(key, alphabet[g_rand_int_range(random, 0, sizeof alphabet)]);
    static const size_t paddings[] = {250, 251, 252, 253, 254, 255, 3000};
    if (!g_rand_int_range(random, 0, 20))
        text_pad(key, 0, paddings[g_rand_int_range(random, 0, G_N_ELEMENTS(paddings))], 'a');
    return g_string_free_to_bytes(key);
}

static int model_compare(const void *a, const void *b, void *data G_GNUC_UNUSED)
{
    return g_bytes_compare(a, b);
}

static void walks_compare(const struct key_set *set, GTree *model, GBytes *from, unsigned steps)
{
    struct key_walk walk = key_set_walk(set, bytes_in(from));
    struct bytes key;
    GTreeNode *node = g_tree_lower_bound(model, from);
    for (; node && steps; node = g_tree_node_next(node), steps--) {
        assert_true(key_walk_next(&walk, &key));
        assert_true(bytes_equal(key, bytes_in(g_tree_node_key(node))));
    }
    assert_int_equal(key_walk_next(&walk, &key), node != NULL);
}

TEST(test_a_set_agrees_with_a_tree)
{
    for (guint32 seed = 0; seed < 8; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GTree) model = g_tree_new_full(model_compare, NULL, (GDestroyNotify)g_bytes_unref, NULL);
        g_autoptr(GBytes) start = g_bytes_new_static("", 0);
        struct key_set set;
        key_set_init(&set);
        for (int step = 0; step < 30000; step++) {
            g_autoptr(GBytes) key = key_random(random);
            assert_int_equal(key_set_has(&set, bytes_in(key)), g_tree_lookup_node(model, key) != NULL);
            if (g_rand_int_range(random, 0, 10) < (step / 7500 % 2 ? 1 : 8)) { /* it grows and shrinks in turn */
                key_set_add(&set, bytes_in(key));
                g_tree_insert(model, g_bytes_ref(key), NULL);
            } else {
                key_set_remove(&set, bytes_in(key));
                g_tree_remove(model, key);
            }
            assert_int_equal(set.count, g_tree_nnodes(model));
            walks_compare(&set, model, step % 1000 ? key : start, step % 1000 ? 3 : G_MAXUINT);
        }
        for (GTreeNode *node = g_tree_node_first(model); node; node = g_tree_node_next(node))
            key_set_remove(&set, bytes_in(g_tree_node_key(node)));
        assert_int_equal(set.bytes, 0);
        key_set_clear(&set);
    }
}

TEST(test_a_set_takes_at_most_twice_its_keys_also_after_most_have_gone)
{
    enum { COUNT = 100000, STRIDE = 7919 };
    struct key_set set;
    key_set_init(&set);
    size_t bytes = 0;
    char key[32];
    for (int i = 0; i < COUNT; i++) {
        bytes += (size_t)g_snprintf(key, sizeof key, "l:%d", i * STRIDE % COUNT);
        key_set_add(&set, bytes_of_string(key));
    }
    assert_in_range(set.bytes, bytes, 2 * bytes);
    for (int i = 0; i < COUNT - COUNT / 100; i++) {
        bytes -= (size_t)g_snprintf(key, sizeof key, "l:%d", i * STRIDE % COUNT);
        key_set_remove(&set, bytes_of_string(key));
    }
    assert_in_range(set.bytes, bytes, 2 * bytes);
    key_set_clear(&set);
}

TEST(test_shapes_take_the_keys_of_patterns_and_track_no_prefix_twice)
{
    g_autoptr(Ruleset) rules = rules_of("", "- {table: d.t, delete: 'plain:<id>', delete_matching: ['user:<id>:list:*',"
                                            " 'user:all:*', 'set:[<id>]*', '<id>:any:*']}");
    g_autoptr(GPtrArray) shapes = index_shapes_new(rules, 0), prefixes = index_shapes_prefixes(shapes);
    assert_int_equal(prefixes->len, 2);
    assert_string_equal(prefixes->pdata[0], "set:");
    assert_string_equal(prefixes->pdata[1], "user:");
    assert_true(index_shapes_take(shapes, BYTES("user:1\0:list:")));
    assert_true(index_shapes_take(shapes, BYTES("user:all:2")));
    assert_true(index_shapes_take(shapes, BYTES("set:[1]a")));
    assert_false(index_shapes_take(shapes, BYTES("user:1")));
    assert_false(index_shapes_take(shapes, BYTES("plain:1")));
    struct sweep sweep = {OP_MATCHING, BYTES("1:any:*"), .title = BYTES("*:any:*"), .action.kind = OP_DELETE};
    assert_false(index_shapes_cover(shapes, &sweep));
    sweep.glob = sweep.title = BYTES("user:all:*");
    assert_true(index_shapes_cover(shapes, &sweep));
    sweep.glob = sweep.title = BYTES("user:*");
    assert_false(index_shapes_cover(shapes, &sweep));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_set_agrees_with_a_tree),
        cmocka_unit_test(test_a_set_takes_at_most_twice_its_keys_also_after_most_have_gone),
        cmocka_unit_test(test_shapes_take_the_keys_of_patterns_and_track_no_prefix_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
