#include "tests/simulation/instance.h"

#include "tests/simulation/fake_source.h"
#include "tests/simulation/fake_target.h"
#include "tests/simulation/invariants.h"

static bool read_checkpoint(struct store *store, struct checkpoint *checkpoint, GError **error G_GNUC_UNUSED)
{
    const struct checkpoint *on_disk = &((struct instance *)store)->on_disk;
    *checkpoint = (struct checkpoint){position_ref(on_disk->position), json_incref(on_disk->targets)};
    return true;
}

static struct catalog *read_catalog(struct store *store)
{
    return catalog_ref(((struct instance *)store)->catalog_on_disk);
}

static bool has_catalog(struct store *store)
{
    return ((struct instance *)store)->catalog_on_disk;
}

static void save(struct store *store, struct checkpoint checkpoint, const struct catalog *catalog,
                 enum save_order order G_GNUC_UNUSED)
{
    struct instance *instance = (struct instance *)store;
    checkpoint_check(instance->world, &checkpoint);
    checkpoint_clear(&instance->in_flight);
    instance->in_flight = checkpoint;
    catalog_assign(&instance->catalog_in_flight, catalog);
    timer_within(instance->disk, world_latency_ms(instance->world));
}

static void disk_write(void *pointer)
{
    struct instance *instance = pointer;
    if (!instance->catalog_in_flight)
        return;
    checkpoint_clear(&instance->on_disk);
    instance->on_disk = instance->in_flight;
    instance->in_flight = (struct checkpoint){0};
    catalog_unref(instance->catalog_on_disk);
    instance->catalog_on_disk = g_steal_pointer(&instance->catalog_in_flight);
    instance->store.saved = instance->store.saved || instance->on_disk.position;
}

static void on_failed(void *instance, const GError *error)
{
    world_fail(((struct instance *)instance)->world, "the sidecar gave up: %s", error->message);
}

/* There is no log level to change. */
static void on_reloaded(void *instance G_GNUC_UNUSED, const struct settings *settings G_GNUC_UNUSED)
{
}

static void on_run_loop(void *instance)
{
    world_run(((struct instance *)instance)->world, 10);
}

void instance_start(struct instance *instance)
{
    static const struct sidecar_calls calls = {on_failed, on_reloaded, on_run_loop};
    struct world *world = instance->world;
    if (instance->sidecar)
        return;
    instance->store.saved = false;
    instance->source = fake_source_new(instance);
    instance->targets = fake_targets_new(world);
    struct environment environment = {world->clock, instance->source, instance->targets, &instance->store,
                                      .max_waiting_bytes = world->max_waiting_bytes};
    instance->sidecar = sidecar_new(&environment, world->rules, &calls, instance);
}

void instance_crash(struct instance *instance)
{
    g_clear_pointer(&instance->sidecar, sidecar_free);
    g_clear_pointer(&instance->targets, g_ptr_array_unref);
    g_clear_pointer(&instance->source, g_free);
    checkpoint_clear(&instance->in_flight);
    catalog_assign(&instance->catalog_in_flight, NULL);
}

void instance_stop(struct instance *instance)
{
    if (instance->sidecar)
        sidecar_stop(instance->sidecar);
    disk_write(instance);
    instance_crash(instance);
}

struct pipeline *instance_pipeline(const struct instance *instance)
{
    return instance->sidecar ? instance->sidecar->pipeline : NULL;
}

void instance_init(struct instance *instance, struct world *world, const char *id)
{
    *instance = (struct instance){.store = {id, read_checkpoint, read_catalog, has_catalog, .save = save},
                                  .world = world,
                                  .disk = timer_new(world->clock, disk_write, instance)};
}

void instance_clear(struct instance *instance)
{
    instance_crash(instance);
    checkpoint_clear(&instance->on_disk);
    catalog_unref(instance->catalog_on_disk);
    timer_free(instance->disk);
}
